package keyed

import (
	"bytes"
	"flag"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/format/tagged"
	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/minibatch"
)

var update = flag.Bool("update", false, "rewrite testdata/key-1.bin, which only a new format version may do")

// mixed returns rows of three devices and of no key, in a random order, with a few labels.
func (w *world) mixed(n int) Batch {
	rows, devices := w.usual(n), []device{w.device(0, 0, 0), w.device(0.2, 0.4, 0), w.device(0.2, 0.4, 0.15), w.device(0, 1, 0)}
	b := Batch{X: rows.X, Keys: make([]string, n), Labels: make([]string, n)}
	for i := range n {
		k := w.rng.IntN(len(devices))
		b.X.SetRow(i, devices[k].read(part(rows.X, i, i+1)).RawRowView(0))
		if b.Keys[i] = []string{"a", "b", "c", ""}[k]; k == 1 && i < 200 {
			b.Labels[i] = rows.Labels[i]
		}
	}
	return b
}

func TestHowRowsAreCutAndStoredChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(30, 6, true)
	all := w.mixed(3000)
	whole := mat.DenseCopyOf(all.X)
	w.table.Advance(w.target, w.shared, all, whole)
	table, cut := NewTable(w.d, NewBudget(10, 1<<30)), mat.DenseCopyOf(all.X)
	for from := 0; from < 3000; {
		to := min(3000, from+1+w.rng.IntN(90))
		b := Batch{X: part(all.X, from, to), Keys: all.Keys[from:to], Labels: all.Labels[from:to], Offset: int64(from)}
		table.Advance(w.target, w.shared, b, cut.Slice(from, to, 0, w.d).(*mat.Dense))
		restored := NewTable(w.d, NewBudget(10, 1<<30))
		if err := restored.SetPopulation(table.Population()); err != nil {
			t.Fatal(err)
		}
		for k := range table.All() {
			read, err := DecodeKey(k.Name(), k.Encode(), w.d)
			if err != nil || read.Bytes() != k.Bytes() {
				t.Fatalf("a key of %d bytes is read as %+v: %v", k.Bytes(), read, err)
			}
			restored.Put(read)
		}
		table, from = restored, to
	}
	if !mat.Equal(whole, cut) || mat.Equal(whole, all.X) {
		t.Errorf("the rows differ by %g, and were moved by %g", distance(whole, cut), distance(whole, all.X))
	}
	null := vec.Where(3000, func(i int) bool { return all.Keys[i] == "" })
	if !mat.Equal(vec.PickRows(whole, null), vec.PickRows(all.X, null)) {
		t.Error("rows with no key do not keep the shared map")
	}
}

func TestAKeyLearnsFromNoMessageTwice(t *testing.T) {
	t.Parallel()
	w := newWorld(31, 2, false)
	b := Batch{X: w.usual(3).X, Keys: []string{"a", "b", "a"}, Imputed: []bool{false, true, false}}
	for _, b.Offset = range []int64{5, 5, 4, 6} {
		w.table.Advance(w.target, w.shared, b, nil)
	}
	if a, b := w.table.Get("a").Rows(), w.table.Get("b").Rows(); a != 4 || b != 0 {
		t.Errorf("the keys have learned %d and %d rows", a, b)
	}
	w.table.Restart("a")
	w.table.Advance(w.target, w.shared, b, nil)
	if changed := w.table.Changed(); w.table.Get("a").Rows() != 0 || len(changed) != 2 || w.table.Changed() != nil {
		t.Errorf("after a restart the key has %d rows, and %d keys have changed", w.table.Get("a").Rows(), len(changed))
	}
}

func TestKeysPastTheLimitsGetTheSharedMap(t *testing.T) {
	t.Parallel()
	w := newWorld(32, 2, false)
	for _, budget := range []*Budget{NewBudget(2, 1<<20), NewBudget(100, 2600)} {
		table := NewTable(w.d, budget)
		keys := []string{strings.Repeat("k", MaxKeyBytes+1), "", "a", strings.Repeat("k", MaxKeyBytes), "c", "c"}
		if c := table.Advance(w.target, w.shared, Batch{X: w.usual(6).X, Keys: keys}, nil); c.Refused != 3 || table.Len() != 2 {
			t.Errorf("%d rows are refused, and %d keys kept", c.Refused, table.Len())
		}
		table.Close()
		if keys, bytes := budget.Used(); keys != 0 || bytes != 0 || budget.rowBytes.Load() != 0 {
			t.Errorf("%d keys and %d bytes are not given back", keys, bytes)
		}
	}
}

func TestKeysTakeTurnsWhenMemoryIsShort(t *testing.T) {
	t.Parallel()
	const keys, memory = 40, 120 << 10
	w := newWorld(33, 8, false)
	w.table = NewTable(w.d, NewBudget(keys, memory))
	var devices []device
	for range keys {
		devices = append(devices, w.device(0.2, 1, 0))
	}
	worst := 0.0
	for round := range 100 {
		for k, off := range devices {
			if got := w.errorOn(strconv.Itoa(k), off, w.usual(32)); round == 99 {
				worst = max(worst, got)
			}
			if _, bytes := w.table.budget.Used(); bytes > memory {
				t.Fatalf("the keys take %d bytes", bytes)
			}
		}
	}
	if worst > 0.3 {
		t.Errorf("a key is still %.2f off", worst)
	}
}

func TestASteadyKeySettlesAndWakesOnAStep(t *testing.T) {
	eachShape(t, 34, func(t *testing.T, w *world) {
		off := w.device(0.2, 0.4, 0)
		w.errorOn("a", off, w.usual(1024))
		b := Batch{X: off.read(w.usual(8192).X), Keys: slices.Repeat([]string{"a"}, 8192), Offset: 2}
		if c := w.table.Advance(w.target, w.shared, b, nil); c.Refits > 4 || w.table.Get("a").Bytes() > 2000 {
			t.Errorf("it takes %d refits and %d bytes", c.Refits, w.table.Get("a").Bytes())
		}
		w.offset, off.offset[2] = 2, off.offset[2]+2
		if got := w.errorOn("a", off, w.usual(256)); got > 0.2 {
			t.Errorf("a step leaves %.2f", got)
		}
	})
}

func TestOddTargetsAndValuesGiveFiniteRows(t *testing.T) {
	t.Parallel()
	w := bareWorld(35, 3, false)
	for _, target := range []minibatch.Rows{w.usual(1), w.usual(5), {X: mat.NewDense(300, 3, nil)}, w.usual(600)} {
		w.aim(target, true)
		for _, scale := range []float64{0, 1e-30, 1, 1e30, 1e150} {
			rows := w.usual(300)
			rows.X.Scale(scale, rows.X)
			w.table.Close()
			if sum := mat.Sum(w.send("a", rows.X, rows.Labels...)); math.IsNaN(sum) || math.IsInf(sum, 0) {
				t.Errorf("rows of size %g on a target of %d sum to %g", scale, count(target.X), sum)
			}
			if _, err := DecodeKey("a", w.table.Get("a").Encode(), w.d); err != nil {
				t.Error(err)
			}
			if err := w.table.SetPopulation(w.table.Population()); err != nil {
				t.Error(err)
			}
		}
	}
}

const fixture = "testdata/key-1.bin"

func TestAStoredKeyOpens(t *testing.T) {
	if *update {
		w := newWorld(36, 3, true)
		rows := w.usual(140)
		w.send("a", w.device(0.2, 1, 0).read(rows.X), slices.Concat(rows.Labels[:10], make([]string, 130))...)
		if err := os.WriteFile(fixture, w.table.Get("a").Encode(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	data, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	later := tagged.Writer(slices.Clone(data))
	later.Bytes(31, []byte("a later release's"))
	k, err := DecodeKey("a", later, 3)
	if err != nil || k.Rows() != 140 || k.recent.len() != 140 || len(k.labelled.labels) != 10 || k.Map() == nil || !bytes.Equal(k.Encode(), data) {
		t.Fatalf("got %+v, %v", k, err)
	}
	if _, err := DecodeKey("a", data, 4); err == nil || !strings.Contains(err.Error(), "4 features") {
		t.Errorf("with other features: %v", err)
	}
}

func FuzzDecodeKey(f *testing.F) {
	data, _ := os.ReadFile(fixture)
	f.Add(data)
	w := newWorld(36, 3, true)
	x := w.usual(130).X
	w.send("settled", w.usual(1024).X)
	f.Add(w.table.Get("settled").Encode())
	f.Add(w.table.Population())
	f.Fuzz(func(_ *testing.T, data []byte) {
		w.table = NewTable(w.d, NewBudget(1, 1<<20))
		_ = w.table.SetPopulation(data)
		if k, err := DecodeKey("a", data, w.d); err == nil {
			w.table.Put(k)
		}
		w.send("a", x)
	})
}

func TestAWideKeyIsStoredInAMegabyteWithItsNewestRows(t *testing.T) {
	t.Parallel()
	const d = 4096
	k, origin := NewKey("a", nil), make([]float64, d)
	for i := range windowRows - 1 {
		row := slices.Repeat([]float64{float64(i)}, d)
		if k.recent.add(row, origin); i < maxLabelled {
			k.labelled.addLabelled(row, origin, "label", int64(i), 0)
		}
	}
	data := k.Encode()
	stored, err := DecodeKey("a", data, d)
	if err != nil || len(data) > 1_000_000 || k.recent.len() != windowRows-1 {
		t.Fatalf("%d bytes, and %d rows are left in memory: %v", len(data), k.recent.len(), err)
	}
	if rows, times := stored.recent.values, stored.labelled.times; stored.recent.len() < 16 || rows[len(rows)-1] != windowRows-2 || times[len(times)-1] != maxLabelled-1 {
		t.Errorf("it keeps %d rows, and labels from the times %v", stored.recent.len(), times)
	}
}
