package keyed

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/response"
	"github.com/otstream/otstream/internal/testkit/seasons"
	"github.com/otstream/otstream/minibatch"
)

func seasonalWorld(seed uint64) (*world, *seasons.World) {
	w, outside, s := bareWorld(seed, seasons.Features, false), seasons.New(seed), minibatch.Defaults()
	s.Response = true
	reference := minibatch.NewReference(s, w.d)
	x, labels := outside.Draw(4000)
	reference.Add(minibatch.Rows{X: x, Labels: labels})
	w.target = NewTarget(reference, Settings{Learn: s})
	return w, outside
}

func (w *world) rmse(x *mat.Dense, labels []string, from int) float64 {
	return math.Sqrt(mean(w.target.response.Losses(x, response.Numbers(labels))[from:]))
}

func TestWithAResponseOnlyAKeysFaultIsCorrected(t *testing.T) {
	t.Parallel()
	w, outside := seasonalWorld(1)
	outside.Shift = 0.5
	x, _ := outside.Draw(1000)
	if mapped := w.send("another site", x); !mat.Equal(mapped, x) {
		t.Errorf("a sound key is moved by %.2f", seasons.Off(mapped, x, 0))
	}
	if off := seasons.Off(w.send("faulty", seasons.Read(x, 1, 2, 4)), x, 16); off > 0.08 {
		t.Errorf("a faulty key is %.2f off", off)
	}
}

func TestAKeysResponsesSteerItsMapInlineOrLate(t *testing.T) {
	t.Parallel()
	w, outside := seasonalWorld(2)
	x, labels := outside.Draw(400)
	read := seasons.Read(x, 1.4, 0)
	w.send("inline", part(read, 0, 70), labels[:70]...)
	w.send("late", part(read, 0, 70))
	for i := range 70 {
		w.table.Label(w.target, "late", strconv.Itoa(i), read.RawRowView(i), "7")
		w.table.Label(w.target, "late", strconv.Itoa(i), read.RawRowView(i), labels[i])
	}
	w.table.Changed()
	if w.table.Label(w.target, "late", "0", read.RawRowView(0), labels[0]); len(w.table.Changed()) > 0 || w.table.Get("late").labelled.len() != 70 {
		t.Errorf("a repeat changed the key, or its %d labels are not one for each row", w.table.Get("late").labelled.len())
	}
	for _, key := range []string{"inline", "late"} {
		mapped := w.send(key, part(read, 70, 400))
		best, before, after := w.rmse(x, labels, 71), w.rmse(read, labels, 71), w.rmse(mapped, labels[70:], 1)
		if after > best+(before-best)/2 {
			t.Errorf("%s: RMSE goes from %.2f to %.2f, and is %.2f with sound sensors", key, before, after, best)
		}
		stored := w.table.Get(key).Encode()
		if k, err := DecodeKey(key, stored, w.d); err != nil || !k.replaced || k.own.Recipe != keymap.Steered || !bytes.Equal(k.Encode(), stored) {
			t.Errorf("%s does not open as it was stored: %v", key, err)
		}
	}
}

func TestAKeyWhoseLabelsShowHarmIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(3, 16, false)
	rows := w.usual(64)
	k := NewKey("a", w.target.stepped(w.target.identity, slices.Repeat([]float64{3}, 16)))
	for i, label := range rows.Labels {
		k.labelled.addLabelled(rows.X.RawRowView(i), w.target.mean, label, 0, 0)
	}
	f := w.table.newFitter(w.target, w.shared, k, rows.X)
	if m, _ := f.replacement(); m != w.target.identity {
		t.Error("a harmful map stays")
	}
	k.own = w.target.stepped(w.target.identity, slices.Repeat([]float64{0.05}, 16))
	if _, replaced := f.replacement(); replaced {
		t.Error("a harmless map is replaced")
	}
}

func TestRowsOfAKeyWithEqualValuesKeepTheirOwnLateLabels(t *testing.T) {
	t.Parallel()
	w, _ := seasonalWorld(3)
	for _, label := range [][2]string{{"a", "1"}, {"b", "2"}, {"a", "3"}} {
		w.table.Label(w.target, "key", label[0], ones(w.d), label[1])
		k, err := DecodeKey("key", w.table.Get("key").Encode(), w.d)
		if err != nil {
			t.Fatal(err)
		}
		w.table.Put(k)
	}
	if labels := w.table.Get("key").labelled.labels; !slices.Equal(labels, []string{"2", "3"}) {
		t.Errorf("labels %v", labels)
	}
}

// No steering can undo a map that leaves nothing of the readings.
func TestAKeyWhoseResponsesShowHarmIsLeftAlone(t *testing.T) {
	t.Parallel()
	w, outside := seasonalWorld(4)
	x, labels := outside.Draw(128)
	flat := &keymap.Map{Recipe: keymap.Gains, Centre: w.target.mean, Offset: w.target.mean, Gains: make([]float64, w.d)}
	k := NewKey("a", flat)
	for i, label := range labels {
		k.labelled.addLabelled(x.RawRowView(i), w.target.mean, label, 0, 0)
	}
	if m, _ := w.table.newFitter(w.target, w.shared, k, x).replacement(); m != w.target.identity {
		t.Errorf("the replacement is %+v", m)
	}
}
