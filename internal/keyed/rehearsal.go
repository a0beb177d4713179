package keyed

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/kmeans"
	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/ot"
)

// A rehearsal is what came of holding out some of the target's devices, and mapping them as if they were live.
type rehearsal struct {
	// recipe is Identity if keys that are like the target's own are best left alone, Barycentric if
	// they are best mapped onto the classes, and otherwise Transport, which stands for every affine recipe.
	recipe keymap.Recipe
	// These are the greatest median gap, distance of the mean, and mean log gain of those held out.
	gap, level, scale float64
	// held says what was held out, and is empty if nothing could be.
	held     string
	accuracy map[keymap.Recipe]accuracies
}

// accuracies are those of each device, by the nearest neighbour and by a linear discriminant.
type accuracies [2][]float64

// beat reports whether a is clearly above b for the linear classifier, and no lower for the other.
// The nearest neighbour alone would reward any map that smooths noise away.
func (a accuracies) beat(b accuracies) bool {
	return mean(a[0]) >= mean(b[0]) && zScore(vec.Minus(a[1], b[1])) > significantZ
}

// harm reports whether a is under b for both classifiers, and clearly so for one.
func (a accuracies) harm(b accuracies) bool {
	first, second := zScore(vec.Minus(a[0], b[0])), zScore(vec.Minus(a[1], b[1]))
	return max(first, second) < 0 && min(first, second) < -significantZ
}

func (t *Target) rehearse(all sample, devices [][]int) rehearsal {
	r, kind, held := rehearsal{recipe: keymap.Transport, accuracy: map[keymap.Recipe]accuracies{}}, "devices", devices
	n := count(all.z)
	tooFewLabels := func(rows []int) bool {
		return len(vec.Where(len(rows), func(i int) bool { return all.class[rows[i]] >= 0 })) < minDeviceRows
	}
	if held = slices.DeleteFunc(slices.Clone(held), tooFewLabels); len(held) < minDevices {
		kind, held = "periods", slices.Collect(slices.Chunk(vec.Where(n, func(int) bool { return true }), (n+periods-1)/periods))
		held = slices.DeleteFunc(held, tooFewLabels)
	}
	if len(held) < minDevices || len(t.classes) < 2 {
		return r
	}
	held = held[:min(len(held), maxDevices)]
	for fold := range folds {
		t.rehearseFold(&r, all, devices, vec.Pick(held, vec.Where(len(held), func(i int) bool { return i%folds == fold })))
	}
	r.held = fmt.Sprintf("%d %s", len(held), kind)
	asIs, affine, barycentric := r.accuracy[keymap.Identity], r.accuracy[keymap.Transport], r.accuracy[keymap.Barycentric]
	switch {
	case len(barycentric[0]) == len(held) && barycentric.beat(asIs) && barycentric.beat(affine):
		r.recipe = keymap.Barycentric
	case affine.harm(asIs), kind == "devices" && !affine.beat(asIs):
		r.recipe = keymap.Identity
	}
	return r
}

// rehearseFold streams each of some devices onto the rest of the target, under each recipe.
func (t *Target) rehearseFold(r *rehearsal, all sample, devices, held [][]int) {
	n, d := all.z.Dims()
	place := make([]int, n)
	for _, i := range slices.Concat(held...) {
		place[i] = -1
	}
	kept := vec.Where(n, func(i int) bool { return place[i] == 0 })
	for at, i := range kept {
		place[i] = at
	}
	var others [][]int
	for _, rows := range devices {
		if rows = slices.DeleteFunc(vec.Pick(place, rows), func(at int) bool { return at < 0 }); len(rows) >= minDeviceRows {
			others = append(others, rows)
		}
	}
	rest, judge := *t, newJudge(all.pick(kept), len(t.classes))
	rest.describe(all.pick(kept), others)
	identity, _ := ot.NewCompactMap(nil, slices.Repeat([]float64{1}, d), nil, nil, nil) // finite, and of shapes that fit
	for _, rows := range held {
		device := all.pick(rows[:min(len(rows), rehearsalRows)])
		profile := rest.profileOf(device.z)
		r.gap, r.level, r.scale = max(r.gap, rest.medianGap(device.z)), max(r.level, floats.Norm(profile.level, 2)), max(r.scale, math.Abs(mean(profile.scale)))
		for _, recipe := range []keymap.Recipe{keymap.Identity, keymap.Transport, keymap.Barycentric} {
			if recipe == keymap.Barycentric && rest.classPrior == nil {
				continue
			}
			mapped := t.raw(device.z)
			if rest.rehearsal.recipe = recipe; recipe != keymap.Identity {
				table := NewTable(d, NewBudget(1, math.MaxInt))
				table.shared = identity // so that no copy is made of it
				table.Advance(&rest, identity, Batch{X: t.raw(device.z), Keys: slices.Repeat([]string{"held out"}, count(mapped))}, mapped)
			}
			r.accuracy[recipe] = judge.add(r.accuracy[recipe], sample{t.standardise(mapped), device.class})
		}
	}
}

// leavesAlone reports whether the rehearsal speaks against mapping rows such as these. Shrunken
// rows lie near the target too, and only many rows show that.
func (f *fitter) leavesAlone(asIs *candidate) bool {
	r, z := f.t.rehearsal, asIs.images.z
	profile, noise := f.t.profileOf(z), math.Sqrt(floats.Sum(f.t.variance)/f.effective)
	level, scale := floats.Norm(profile.level, 2) <= r.level+noise, count(z) < confirmingRows || math.Abs(mean(profile.scale)) <= 2*r.scale
	alike := asIs.gap <= r.gap+landedGap && level && scale
	// Very few rows may all be of one sparse class.
	return r.recipe == keymap.Identity && (alike || count(z) < judgedRows && asIs.gap <= r.gap+1)
}

func (t *Target) medianGap(z *mat.Dense) float64 {
	nearest, logs := t.anchors.nearest(sample{z, slices.Repeat([]int{-1}, count(z))})
	return median(vec.Minus(logs, vec.Pick(t.anchors.usual, nearest)))
}

// A judge is two classifiers that are frozen on some of the target.
type judge struct {
	rows   sample
	linear *classFit
}

func newJudge(all sample, classes int) judge {
	const mostRows = 1024
	labelled := vec.Where(count(all.z), func(i int) bool { return all.class[i] >= 0 })
	stride := (len(labelled) + mostRows - 1) / mostRows
	j := judge{rows: all.pick(vec.Pick(labelled, vec.Where(len(labelled), func(i int) bool { return i%stride == 0 })))}
	all = all.pick(labelled)
	// A class with no row stays out of reach.
	means := mat.NewDense(classes, all.z.RawMatrix().Cols, nil)
	for c := range classes {
		if rows := vec.Where(count(all.z), func(i int) bool { return all.class[i] == c }); rows != nil {
			means.SetRow(c, columnMeans(vec.PickRows(all.z, rows)))
		} else {
			means.Set(c, 0, math.MaxInt32)
		}
	}
	j.linear = &classFit{means: means, within: secondMoments(addScaled(all.z, -1, vec.PickRows(means, all.class))).floored()}
	return j
}

// add appends the accuracies on one device's rows.
func (j judge) add(to accuracies, device sample) accuracies {
	labelled := vec.Where(count(device.z), func(i int) bool { return device.class[i] >= 0 })
	for c, guesses := range [][]int{vec.Pick(j.rows.class, kmeans.Assign(device.z, j.rows.z)), j.linear.likeliest(device.z)} {
		right := vec.Where(len(guesses), func(i int) bool { return guesses[i] == device.class[i] })
		to[c] = append(to[c], 100*float64(len(right))/float64(max(1, len(labelled))))
	}
	return to
}

// Notes returns what a model's notes say of the keys' recipes and of the rehearsal.
func (t *Target) Notes() map[string]string {
	r := t.rehearsal
	notes := map[string]string{"keys.rehearsal": "none, as the target has too few labelled rows", "keys.recipe": map[keymap.Recipe]string{
		keymap.Transport:   "offsets, gains or transport, as each key's rows show",
		keymap.Identity:    "the identity, since mapping did not help the target's own; a key is corrected only if it lies further off than they do",
		keymap.Barycentric: "barycentric: a row goes to the medians of its likely classes, which costs the detail within a class (keys.barycentric=false forbids it)",
	}[r.recipe]}
	if t.response != nil {
		if notes["keys.rehearsal"] = t.response.Rehearsal().String(); t.response.Rehearsal().Cautious {
			notes["keys.recipe"] = "the identity, unless a key's features have left their relations"
		}
		notes["keys.recipe"] += "; a key's own responses steer its map"
	}
	if r.recipe != keymap.Barycentric && t.classPrior != nil {
		notes["keys.recipe"] += "; a key whose own labels favour it gets the barycentric map, which costs the detail within a class"
	}
	if r.held == "" {
		return notes
	}
	text := "accuracy on " + r.held + " of the target, each held out, by the nearest neighbour and a linear model:"
	for _, tried := range []struct {
		recipe keymap.Recipe
		name   string
	}{{keymap.Identity, " unmapped"}, {keymap.Transport, "; affine"}, {keymap.Barycentric, "; barycentric"}} {
		if a := r.accuracy[tried.recipe]; a[0] != nil {
			text += fmt.Sprintf("%s %.1f%% and %.1f%%", tried.name, mean(a[0]), mean(a[1]))
		}
	}
	notes["keys.rehearsal"] = text
	return notes
}
