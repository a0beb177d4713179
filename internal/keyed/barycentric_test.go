package keyed

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/minibatch"
)

// A person has an offset for each class, the new one too, so that no affine map undoes them.
type person struct{ offsets [][]float64 }

func (w *world) person(deviation float64) (p person) {
	for range classes + 1 {
		p.offsets = append(p.offsets, w.normals(deviation))
	}
	return p
}

func (p person) read(rows minibatch.Rows) *mat.Dense {
	x := mat.DenseCopyOf(rows.X)
	for i, label := range rows.Labels {
		class, _ := strconv.Atoi(label)
		floats.Add(x.RawRowView(i), p.offsets[class])
	}
	return x
}

// people returns a target of so many, each with 100 rows.
func (w *world) people(n int, deviation float64) minibatch.Rows {
	target := minibatch.Rows{X: mat.NewDense(100*n, w.d, nil)}
	for k := range n {
		rows := w.usual(100)
		target.X.Slice(100*k, 100*k+100, 0, w.d).(*mat.Dense).Copy(w.person(deviation).read(rows))
		target.Labels, target.Keys = append(target.Labels, rows.Labels...), append(target.Keys, slices.Repeat([]string{strconv.Itoa(k)}, 100)...)
	}
	return target
}

// peopleWorld has classes that lie about as far apart as people differ.
func peopleWorld(seed uint64) *world {
	w := bareWorld(seed, 12, false)
	w.centres.Scale(0.7, w.centres)
	return w
}

func TestTheRehearsalChoosesTheBarycentricMapOnEvidence(t *testing.T) {
	t.Parallel()
	w := peopleWorld(20)
	target := w.people(20, 0.6)
	w.aim(target, true)
	notes := w.target.Notes()
	if !strings.Contains(notes["keys.recipe"], "costs the detail") || !strings.Contains(notes["keys.rehearsal"], "20 devices") {
		t.Fatalf("the notes are %v", notes)
	}
	gain := 0.0
	for i := range 10 {
		rows := w.usual(600)
		x := w.person(0.6).read(rows)
		gain += (w.accuracy(part(w.send(strconv.Itoa(i), x), 300, 600), rows.Labels[300:]) - w.accuracy(part(x, 300, 600), rows.Labels[300:])) / 10
	}
	if gain < 0.04 {
		t.Errorf("accuracy gains %.3f", gain)
	}

	p := w.person(0.2)
	w.send("p", p.read(w.usual(600)))
	leak := w.surge(1024, 2, 1)
	if got := w.accuracy(w.send("p", p.read(leak)), leak.Labels); got < 0.9 || !w.table.Get("p").Held() {
		t.Errorf("recall in a leak is %.2f", got)
	}
	p.offsets[classes] = w.normals(3)
	x := p.read(w.surge(512, classes, 0.4))
	far := w.surge(50, classes, 1)
	w.send("p", x)
	if got := distance(w.send("p", p.read(far)), p.read(far)); got > 0.4 {
		t.Errorf("rows far from every class are moved by %.2f", got)
	}

	w.aim(target, false)
	if w.send("forbidden", w.person(0.6).read(w.usual(300)), w.usual(300).Labels...); w.table.Get("forbidden").Map() != nil && w.table.Get("forbidden").Map().Classes != nil {
		t.Error("the setting does not forbid it")
	}
}

func TestTheRehearsalLeavesAloneKeysLikeTheTargetsOwn(t *testing.T) {
	t.Parallel()
	w := bareWorld(21, 12, false)
	if w.aim(w.people(12, 0.15), true); !strings.HasPrefix(w.target.Notes()["keys.recipe"], "the identity") {
		t.Fatalf("the notes are %v", w.target.Notes())
	}
	if x := w.person(0.15).read(w.usual(600)); !mat.Equal(w.send("alike", x), x) {
		t.Error("a key like theirs is moved")
	}
	shrunken := device{diagonal(slices.Repeat([]float64{0.6}, w.d)), make([]float64, w.d)}
	for name, off := range map[string]device{"a little off": w.device(0, 0.3, 0), "shrunken": shrunken} {
		if got := w.errorOn(name, off, w.usual(800)); got > 0.2 {
			t.Errorf("a key that is %s stays %.2f off", name, got)
		}
	}
}

func TestWithNoEvidenceTheMapsAreAffine(t *testing.T) {
	t.Parallel()
	w := peopleWorld(22)
	target := w.usual(1000)
	for _, want := range []string{"8 periods", "too few labelled rows"} {
		if w.aim(target, true); w.target.rehearsal.recipe != keymap.Transport || !strings.Contains(w.target.Notes()["keys.rehearsal"], want) {
			t.Errorf("the notes are %v", w.target.Notes())
		}
		target.Labels = nil
	}
}

func TestAKeysLabelsAreKeptAndCanChooseTheBarycentricMap(t *testing.T) {
	t.Parallel()
	w := newWorld(23, 3, false)
	// Two classes have changed places.
	p := w.person(0)
	p.offsets[0] = vec.Minus(w.centres.RawRowView(1), w.centres.RawRowView(0))
	p.offsets[1] = vec.Minus(w.centres.RawRowView(0), w.centres.RawRowView(1))
	labelled, later := w.usual(120), w.usual(1000)
	w.send("a", p.read(labelled), labelled.Labels...)
	got, want := w.accuracy(w.send("a", p.read(later)), later.Labels), w.accuracy(later.X, later.Labels)
	if k := w.table.Get("a"); got < want-0.08 || k.Map().Recipe != keymap.Barycentric {
		t.Errorf("accuracy is %.2f by %s, and %.2f on a sound device", got, k.Map().Recipe, want)
	}
	w.send("sound", labelled.X, labelled.Labels...)
	if m := w.table.Get("sound").Map(); m != nil && m.Classes != nil {
		t.Error("a sound device gets the barycentric map")
	}
}
