package keyed

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// chooseBarycentric gives the key a map onto the target's classes, or holds the one that it has.
// It reports whether that changes the class of more than a few rows. It does
// neither if the rows are enough to show that they are not of all the classes.
func (f *fitter) chooseBarycentric() (changed, done bool) {
	k, p := f.k, f.t.classPrior
	has, enough := k.own != nil && k.own.Classes != nil, count(f.x) >= confirmingRows*7/8
	if has && k.confirmed && (!enough || f.showsEvent()) {
		k.held = k.held || enough
		return false, true
	}
	power := 0.0 // a few rows may be of a few classes
	if enough {
		power = relaxation
	}
	fit := p.fit(f.rows, power)
	if k.held = enough && !(fit.separation > minSeparation*p.separation); k.held {
		return false, has && k.confirmed
	}
	changed = !has || !f.sameClasses(fit)
	next := f.t.barycentricMap(fit)
	if next.Check(len(f.t.mean)) != nil {
		return false, has
	}
	if k.own = next; enough {
		f.confirm()
	}
	return changed, true
}

// placed returns, under the key's barycentric map, each row's likeliest class and whether it is near it.
func (f *fitter) placed() (classes []int, near []bool) {
	for i := range count(f.x) {
		class, within := f.k.own.Locate(f.x.RawRowView(i))
		classes, near = append(classes, class), append(near, within)
	}
	return classes, near
}

// showsEvent reports whether the key's map explains the rows as a change of the world: they lie near
// their classes but in another mix, or some lie as near as ever and others near none.
func (f *fitter) showsEvent() bool {
	classes, near := f.placed()
	// An event that has just begun is in the newest rows alone.
	first := max(0, len(near)-confirmingRows)
	classes, near = classes[first:], near[first:]
	n, p := float64(len(near)), f.t.classPrior
	shares, far, imbalance := make([]float64, len(f.k.own.Classes.LogShares)), 0.0, 0.0
	for i, class := range classes {
		if shares[class] += 1 / n; !near[i] {
			far += 1 / n
		}
	}
	for c, share := range shares[:min(len(shares), len(p.shares))] {
		imbalance += math.Pow(math.Sqrt(share)-math.Sqrt(p.shares[c]), 2) / 2
	}
	return far < 1-mixedShare && (far > mixedShare || imbalance > soundImbalance/2)
}

// sameClasses reports whether a fit would put nearly every row where the key's map does.
func (f *fitter) sameClasses(fit *classFit) bool {
	classes, near := f.placed()
	now := fit.likeliest(f.rows.z)
	return float64(len(vec.Where(len(now), func(i int) bool { return now[i] == classes[i] && near[i] }))) >= nearShare*float64(len(now))
}

// barycentricMap returns a fit as a map. A row far from every class is only moved by the key's offset.
func (t *Target) barycentricMap(fit *classFit) *keymap.Map {
	p, whiten := t.classPrior, fit.within.factor().whitener()
	m := t.diagonalMap(keymap.Barycentric, fit.offset, ones(len(t.mean)))
	m.Classes = &keymap.Classes{
		Whiten:    product(diagonal(t.perUnit), whiten).RawMatrix().Data,
		Means:     product(shifted(fit.means, -1, fit.offset), whiten).RawMatrix().Data,
		Anchors:   t.raw(p.medians).RawMatrix().Data,
		LogShares: vec.Each(p.shares, math.Log),
		Reach:     p.reach,
	}
	return m
}

// labelsFavourClasses reports whether the key's labelled rows land in their classes clearly more
// often under a barycentric map than under an affine one, be it judged by the anchors or by a
// linear discriminant. Each half of them is scored by a fit to the other.
func (f *fitter) labelsFavourClasses(affine *candidate) bool {
	labelled := vec.Where(count(f.x), func(i int) bool { return f.rows.class[i] >= 0 })
	if f.t.classPrior == nil || len(labelled) < judgedRows {
		return false
	}
	p := f.t.classPrior
	guessed := make([]int, count(f.x))
	for half := range 2 {
		hidden := vec.Pick(labelled, vec.Where(len(labelled), func(i int) bool { return i%2 == half }))
		rows := sample{f.rows.z, slices.Clone(f.rows.class)}
		for _, i := range hidden {
			rows.class[i] = -1
		}
		for j, class := range p.fit(rows, 0).likeliest(vec.PickRows(f.rows.z, hidden)) {
			guessed[hidden[j]] = class
		}
	}
	beats := func(landed []int) bool {
		var gains []float64
		for _, i := range labelled {
			gains = append(gains, hit(guessed[i] == f.rows.class[i])-hit(landed[i] == f.rows.class[i]))
		}
		return zScore(gains) > significantZ
	}
	linear := &classFit{means: p.means, within: p.within}
	return beats(f.t.anchors.classesOf(affine.images.z)) && beats(linear.likeliest(affine.images.z))
}

func hit(right bool) float64 {
	if right {
		return 1
	}
	return 0
}

// zScore returns the mean of some gains in its standard errors, or 0 if they are all 0.
func zScore(gains []float64) float64 {
	centre, n := mean(gains), float64(len(gains))
	_, variance := columnMoments(mat.NewDense(len(gains), 1, gains))
	return centre / math.Sqrt(floats.Sum(variance)/(n-1)+minVariance)
}
