package steady

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// A source draws a row's value for each feature in turn.
type source func(rng *rand.Rand, row []float64)

func gaussian(rng *rand.Rand, row []float64) {
	common := rng.NormFloat64()
	for f := range row {
		row[f] = 1e9 + 0.7*common + 0.7*rng.NormFloat64()
	}
}

func (s source) draw(rng *rand.Rand, n, d int) *mat.Dense {
	x := mat.NewDense(n, d, nil)
	for i := range n {
		s(rng, x.RawRowView(i))
	}
	return x
}

// rowsToAlarm returns how many later rows it takes to see a change, or -1.
func rowsToAlarm(seed uint64, most int, earlier, later source) int {
	const d = 16
	rng, w := rand.New(rand.NewPCG(seed, 0)), Watch{}
	w.Remember(earlier.draw(rng, recentRows, d))
	w.Start(d, nil)
	for rows := 0; rows < most; rows += 100 {
		if seen, changed := w.Add(later.draw(rng, 100, d)); changed || w.Changed() {
			return rows + seen
		}
	}
	return -1
}

func each(value func(rng *rand.Rand) float64) source {
	return func(rng *rand.Rand, row []float64) {
		for f := range row {
			row[f] = value(rng)
		}
	}
}

// inRuns repeats each row so many times.
func inRuns(length int) source {
	var last []float64
	count := 0
	return func(rng *rand.Rand, row []float64) {
		if count%length == 0 {
			last = make([]float64, len(row))
			gaussian(rng, last)
		}
		count++
		copy(row, last)
	}
}

func TestSteadyRowsOfAnyShapePass(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]source{
		"gaussian":     gaussian,
		"heavy tails":  each(func(rng *rand.Rand) float64 { return rng.NormFloat64() / rng.NormFloat64() }),
		"skewed":       each(func(rng *rand.Rand) float64 { return math.Exp(2 * rng.NormFloat64()) }),
		"seldom lit":   each(func(rng *rand.Rand) float64 { return float64(rng.IntN(100) / 99) }),
		"constant":     each(func(*rand.Rand) float64 { return 7 }),
		"runs of some": inRuns(6),
	} {
		alarms := 0
		for seed := range uint64(8) {
			if rowsToAlarm(seed, 50_000, s, s) >= 0 {
				alarms++
			}
		}
		if alarms > 1 {
			t.Errorf("%s: %d of 8 streams raise an alarm", name, alarms)
		}
	}
}

func TestEachKindOfChangeIsSeenInTime(t *testing.T) {
	t.Parallel()
	changed := func(change func(rng *rand.Rand, v float64) float64) source {
		return func(rng *rand.Rand, row []float64) {
			gaussian(rng, row)
			row[15] = 1e9 + change(rng, row[15]-1e9)
		}
	}
	for name, c := range map[string]struct {
		later  source
		within int
	}{
		"a step of two deviations": {changed(func(_ *rand.Rand, v float64) float64 { return v + 2 }), 64},
		"of one":                   {changed(func(_ *rand.Rand, v float64) float64 { return v + 1 }), 192},
		"of a quarter":             {changed(func(_ *rand.Rand, v float64) float64 { return v + 0.25 }), 4000},
		"a gain of 1.3":            {changed(func(_ *rand.Rand, v float64) float64 { return 1.3 * v }), 4000},
		"a changed sign":           {changed(func(_ *rand.Rand, v float64) float64 { return -v }), 512},
		"a stuck sensor":           {changed(func(*rand.Rand, float64) float64 { return 0 }), 192},
		"a code in 2% of rows":     {changed(func(rng *rand.Rand, v float64) float64 { return v - 9999*float64(rng.IntN(50)/49) }), 2000},
	} {
		for seed := range uint64(4) {
			if rows := rowsToAlarm(seed, c.within, gaussian, c.later); rows < 0 || rows > c.within {
				t.Errorf("%s, seed %d: seen after %d rows", name, seed, rows)
			}
		}
	}
}

func TestRowsInLongRunsAreNotSteady(t *testing.T) {
	if s := inRuns(64); rowsToAlarm(1, 4000, s, s) < 0 {
		t.Error("they pass")
	}
}

func TestWideRowsRaiseNoMoreAlarms(t *testing.T) {
	t.Parallel()
	rng, w := rand.New(rand.NewPCG(1, 0)), Watch{}
	w.Remember(source(gaussian).draw(rng, 300, 2048))
	if w.Start(2048, func() *Baseline { return NewBaseline(source(gaussian).draw(rng, 512, 2048)) }); w.Own || len(w.Recent) > 0 {
		t.Errorf("the watch remembers %d values", len(w.Recent))
	}
	if _, changed := w.Add(source(gaussian).draw(rng, 4096, 2048)); changed {
		t.Error("an alarm")
	}
}

func TestAWatchUsesItsOwnRowsUntilTheyFail(t *testing.T) {
	rng, w := rand.New(rand.NewPCG(2, 0)), Watch{}
	own := each(func(rng *rand.Rand) float64 { return rng.NormFloat64() })
	passes := func(s source) bool {
		w.Start(3, func() *Baseline { return NewBaseline(source(gaussian).draw(rng, 1024, 3)) })
		_, changed := w.Add(s.draw(rng, 500, 3))
		return !changed
	}
	if w.Remember(own.draw(rng, LeastRows-1, 3)); passes(own) || !passes(gaussian) {
		t.Error("too few rows of its own do not leave it with the learner's")
	}
	if w.Remember(own.draw(rng, 1, 3)); !passes(own) || passes(gaussian) {
		t.Error("enough rows of its own are not used")
	}
	if !passes(gaussian) {
		t.Error("rows that have failed are used again")
	}
	w.Start(3, func() *Baseline { return NewBaseline(own.draw(rng, LeastRows-1, 3)) })
	if _, changed := w.Add(own.draw(rng, 1, 3)); !changed {
		t.Error("a row passes with no baseline")
	}
}

func BenchmarkWatch(b *testing.B) {
	rng, w := rand.New(rand.NewPCG(1, 0)), Watch{}
	x := source(gaussian).draw(rng, 1024, 128)
	w.Remember(x)
	w.Start(128, nil)
	b.SetBytes(8 * 1024 * 128)
	for b.Loop() {
		w.Add(x)
	}
}

func TestABrokenRelationIsSeenWhateverTheOrderOfTheFeatures(t *testing.T) {
	interleaved := func(broken bool) source {
		return func(rng *rand.Rand, row []float64) {
			causes := []float64{rng.NormFloat64(), rng.NormFloat64()}
			for f := range row {
				row[f] = 0.8*causes[f%2] + 0.6*rng.NormFloat64()
			}
			if broken {
				row[4] = rng.NormFloat64()
			}
		}
	}
	if rows := rowsToAlarm(1, 1000, interleaved(false), interleaved(true)); rows < 0 {
		t.Error("a sensor that gives only noise passes")
	}
}
