package keyed

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/ot"
)

func TestAKeyGetsARecipeThatFits(t *testing.T) {
	t.Parallel()
	w := newWorld(1, 16, true)
	for _, c := range []struct {
		device  device
		recipes []keymap.Recipe
		most    float64
	}{
		{w.device(0, 0, 0), []keymap.Recipe{keymap.Identity, keymap.Shared}, 1e-9},
		{w.device(0, 0.4, 0), []keymap.Recipe{keymap.Offsets, keymap.Gains}, 0.08},
		{w.device(0.3, 0.4, 0), []keymap.Recipe{keymap.Gains}, 0.1},
		{w.device(0.7, 3, 0), []keymap.Recipe{keymap.Gains, keymap.Transport}, 0.15},
		{w.device(0.2, 0.4, 0.1), []keymap.Recipe{keymap.Transport}, 0.2},
	} {
		name := fmt.Sprint(c.most)
		got, k := w.errorOn(name, c.device, w.usual(1500)), w.table.Get(name)
		if got > c.most || !slices.Contains(c.recipes, k.Map().Recipe) || k.Held() {
			t.Errorf("want %v within %g: got %s, %.3f off, held %v", c.recipes, c.most, k.Map().Recipe, got, k.Held())
		}
	}
}

func TestAnyNumberOfFeaturesIsLearned(t *testing.T) {
	t.Parallel()
	for _, d := range []int{1, 3, maxDense + 1} {
		w := newWorld(2, d, false)
		off := w.device(0.2, 0, 0)
		off.offset = ones(d)
		if got := w.errorOn("a", off, w.usual(800)); got > 0.25 {
			t.Errorf("%d features are %.2f off", d, got)
		}
	}
}

func TestAKeyKeepsItsMapThroughALeak(t *testing.T) {
	eachShape(t, 3, func(t *testing.T, w *world) {
		for class := range classes {
			name, off := strconv.Itoa(class), w.device(0.2, 0.4, 0)
			before := w.errorOn(name, off, w.usual(768))
			if got := w.errorOn(name, off, w.surge(1536, class, 1)); got > before+0.05 || !w.table.Get(name).Held() {
				t.Errorf("class %d is %.2f off, and usual rows were %.2f; held: %v", class, got, before, w.table.Get(name).Held())
			}
			if got := w.errorOn(name, w.device(0.2, 0.4, 0), w.usual(768)); got > 0.2 || w.table.Get(name).Held() {
				t.Errorf("a drift after class %d leaves %.2f", class, got)
			}
		}
	})
}

func TestDriftDuringALeakIsFollowed(t *testing.T) {
	eachShape(t, 4, func(t *testing.T, w *world) {
		off, step, got := w.device(0.2, 0.4, 0), w.normals(0.03), 0.0
		w.errorOn("a", off, w.usual(768))
		for range 20 {
			off.offset = vec.Plus(off.offset, step)
			got = w.errorOn("a", off, w.surge(200, 1, 1))
		}
		if got > 0.25 {
			t.Errorf("%.2f is left of a drift of about 0.6", got)
		}
	})
}

func TestANewClassIsNotPulledOntoAKnownOne(t *testing.T) {
	eachShape(t, 5, func(t *testing.T, w *world) {
		for _, share := range []float64{0.4, 1} {
			for i := range 3 {
				name, off := fmt.Sprint(share, i), w.device(0.2, 0.4, 0)
				w.errorOn(name, off, w.usual(768))
				if got := w.errorOn(name, off, w.surge(1024, classes, share)); got > 0.17 {
					t.Errorf("as %g of the rows, it leaves them %.2f off", share, got)
				}
			}
		}
	})
}

func TestAChangeThatNoMapUndoesIsStillFollowed(t *testing.T) {
	t.Parallel()
	w := newWorld(6, 16, true)
	w.errorOn("a", w.device(0.2, 0.4, 0), w.usual(768))
	truth := w.usual(1024)
	noisy := mat.DenseCopyOf(truth.X)
	noisy.Apply(func(_, _ int, v float64) float64 { return v + 0.25*w.rng.NormFloat64() }, noisy)
	truth.X = noisy
	if got := w.errorOn("a", w.device(0.1, 2, 0), truth); got > 0.3 || w.table.Get("a").Held() {
		t.Errorf("rows are %.2f off; held: %v", got, w.table.Get("a").Held())
	}
}

func TestErrorCodesDoNotSpoilAKeysMap(t *testing.T) {
	eachShape(t, 7, func(t *testing.T, w *world) {
		for _, share := range []float64{0.05, 0.5, 0.9, 1} {
			truth := w.usual(2048).X
			x := w.device(0.2, 1, 0).read(truth)
			for i := range count(x) {
				if w.rng.Float64() < share {
					x.Set(i, 3, -9999)
				}
			}
			mapped := w.send(fmt.Sprint(share), x)
			scored := vec.Where(count(x), func(i int) bool { return i > 1536 && (share == 1 || x.At(i, 3) != -9999) })
			if share == 1 && mapped.At(2047, 3) > -1000 {
				t.Errorf("a stuck code comes out as %g", mapped.At(2047, 3))
			}
			most := 0.15
			if share == 1 {
				mapped.SetCol(3, mat.Col(nil, 3, truth))
				most = 0.3
			}
			if got := distance(vec.PickRows(mapped, scored), vec.PickRows(truth, scored)); got > most {
				t.Errorf("with codes in %g of the rows, the readings are %.2f off", share, got)
			}
		}
	})
}

func TestRunsOfOneClassAreLearnedTogether(t *testing.T) {
	eachShape(t, 8, func(t *testing.T, w *world) {
		class := 0
		runs := w.rows(8192, func(i int) int {
			if i%100 == 0 {
				class = w.rng.IntN(classes)
			}
			return class
		})
		if got := w.errorOn("a", w.device(0.4, 0.8, 0), runs); got > 0.2 {
			t.Errorf("rows are %.2f off", got)
		}
	})
}

func TestASlowSteadyStreamIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := bareWorld(9, 16, false)
	target := w.usual(1500)
	target.X.Apply(func(int, int, float64) float64 { return w.rng.NormFloat64() }, target.X)
	target.Labels = nil
	w.aim(target, true)
	x, state := mat.NewDense(12000, w.d, nil), w.normals(1)
	for i := range count(x) {
		floats.AddScaledTo(state, w.normals(math.Sqrt(1-0.99*0.99)), 0.99, state)
		x.SetRow(i, state)
	}
	if got := distance(w.send("a", x), x); got > 0.05 {
		t.Errorf("rows move by %.2f", got)
	}
}

// The devices share a miscalibration, and differ from each other in two directions and a little in all.
func TestANewKeyBorrowsFromTheOthers(t *testing.T) {
	eachShape(t, 10, func(t *testing.T, w *world) {
		common, u, v := w.device(0.2, 0.4, 0), w.normals(0.3), w.normals(0.3)
		next := func() device {
			offset := vec.Plus(common.offset, w.normals(0.05))
			floats.AddScaled(offset, w.rng.NormFloat64(), u)
			floats.AddScaled(offset, w.rng.NormFloat64(), v)
			return device{common.matrix, offset}
		}
		for i := range 200 {
			w.send(strconv.Itoa(i), next().read(w.usual(confirmingRows).X))
		}
		// rowsNeeded is how many rows new devices take, on average, to be within 0.2.
		rowsNeeded := func(table func() *Table) int {
			const devices = 8
			errors := make([]float64, 8)
			for i := range devices {
				w.table = table()
				truth := w.usual(512).X
				mapped := w.send(fmt.Sprint("new ", i), next().read(truth))
				for k := range errors {
					errors[k] += distance(part(mapped, 2<<k, 4<<k), part(truth, 2<<k, 4<<k)) / devices
				}
			}
			return 2 << slices.IndexFunc(append(errors, 0), func(e float64) bool { return e < 0.2 })
		}
		fleet := w.table
		joined := rowsNeeded(func() *Table { return fleet })
		alone := rowsNeeded(func() *Table { return NewTable(w.d, fleet.budget) })
		if t.Logf("%d rows among 200 others, and %d alone", joined, alone); 2*joined >= alone {
			t.Error("that is not under half")
		}
	})
}

func TestANewKeyBorrowsFromTheTargetsDevices(t *testing.T) {
	t.Parallel()
	w := bareWorld(11, 16, false)
	direction, target := w.normals(0.5), w.usual(2048)
	along := func(by float64) device {
		return device{diagonal(ones(w.d)), vec.Each(direction, func(v float64) float64 { return by * v })}
	}
	for k := range 16 {
		target.X.Slice(128*k, 128*k+128, 0, w.d).(*mat.Dense).Copy(along(float64(k)/8 - 1).read(part(target.X, 128*k, 128*k+128)))
		target.Keys = append(target.Keys, slices.Repeat([]string{strconv.Itoa(k)}, 128)...)
	}
	target.Labels = nil
	w.aim(target, true)
	f := &fitter{t: w.target, population: &w.table.population}
	p := f.borrowed()
	_, spread := p.level.prior(p.keys, priorSpread, w.d)
	floats.Div(direction, w.target.unit)
	if seen, unseen := spread.factor().distance(direction), spread.factor().distance(w.normals(0.5)); seen > unseen/10 {
		t.Errorf("an offset like theirs is at %.1f, and another at %.1f", seen, unseen)
	}
}

func TestABrokenKeyMovesNoOther(t *testing.T) {
	eachShape(t, 12, func(t *testing.T, w *world) {
		// The shared map suits the first device, and the identity does not.
		devices := []device{w.device(0, 1, 0), w.device(0.2, 0.4, 0)}
		w.shared, _ = ot.NewLinearMap(devices[0].offset, diagonal(ones(w.d)), nil)
		probe := w.usual(16).X
		var before []*mat.Dense
		for i, off := range devices {
			w.errorOn(strconv.Itoa(i), off, w.usual(150))
			before = append(before, w.send(strconv.Itoa(i), off.read(probe)))
		}
		for i := range 8 {
			w.errorOn(fmt.Sprint("sound ", i), w.device(0.1, 0.2, 0), w.usual(confirmingRows))
		}
		level := slices.Clone(w.table.population.level.mean)
		w.errorOn("broken", w.device(1, 500, 0), w.usual(1024))
		// It takes the shared map with it, too.
		w.shared, _ = ot.NewLinearMap(nil, diagonal(ones(w.d)), w.normals(2))
		for i, off := range devices {
			if !mat.Equal(w.send(strconv.Itoa(i), off.read(probe)), before[i]) {
				t.Errorf("the map of key %d has moved", i)
			}
		}
		if moved := floats.Distance(level, w.table.population.level.mean, math.Inf(1)); moved > 0.3 {
			t.Errorf("a new key starts %.2f further off", moved)
		}
	})
}

func TestFitUsesAllOfAKeysRows(t *testing.T) {
	t.Parallel()
	w := newWorld(13, 16, true)
	// The first rows are of one class, and the others cycle.
	truth := w.rows(5120, func(i int) int { return min(i/64, 1) * i % classes })
	rows := truth
	rows.X, rows.Labels, rows.Keys = w.device(0.2, 0.4, 0.05).read(truth.X), nil, slices.Repeat([]string{"a"}, 5120)
	table, _ := Fit(w.target, w.shared, rows, w.table.budget)
	k := table.Get("a")
	for i := range 5120 {
		k.Map().Apply(rows.X.RawRowView(i), rows.X.RawRowView(i))
	}
	if got := distance(rows.X, truth.X); got > 0.15 || k.Rows() != 5120 {
		t.Errorf("%d rows are %.2f off", k.Rows(), got)
	}
}

func TestClassesThatComeInACycleAllGetAnchors(t *testing.T) {
	t.Parallel()
	w := bareWorld(14, 4, false)
	w.aim(w.rows(800, func(i int) int { return i % 4 }), true)
	if got := slices.Compact(slices.Clone(w.target.anchors.class)); len(got) != 4 {
		t.Errorf("the anchors are of the classes %v", got)
	}
}
