package recording

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

// wander returns features that each keep the given share of their last value.
func wander(n, d int, memory float64, rng *rand.Rand) *mat.Dense {
	last := make([]float64, d)
	return standardised(build(n, d, func(_ int, row []float64) {
		for f := range last {
			last[f] = memory*last[f] + rng.NormFloat64()
		}
		copy(row, last)
	}))
}

// device records a run from one share of its length to another, with a clock
// that ticks every step rows, and loses one reading in ten.
type device struct{ from, to, step, noise float64 }

// record returns the readings, and the row of the run that is nearest to each.
func (v device) record(run *mat.Dense, rng *rand.Rand) (*mat.Dense, []int) {
	var values []float64
	var times []int
	for at := math.Floor(v.from * float64(rows(run))); at < v.to*float64(rows(run)-1); at += v.step {
		if rng.Float64() < 0.1 {
			continue
		}
		i, share := int(at), at-math.Floor(at)
		for f := range features(run) {
			values = append(values, (1-share)*run.At(i, f)+share*run.At(i+1, f)+v.noise*rng.NormFloat64())
		}
		times = append(times, int(math.Round(at)))
	}
	return mat.NewDense(len(times), features(run), values), times
}

// mixed reverses the first feature, and leaks each feature into the others.
func mixed(run *mat.Dense, leak float64, rng *rand.Rand) *mat.Dense {
	d := features(run)
	return product(run, build(d, d, func(f int, row []float64) {
		for k := range row {
			row[k] = leak * rng.NormFloat64() / math.Sqrt(float64(d))
		}
		row[f] += math.Copysign(1, float64(f)-0.5)
	}))
}

func mapError(t ot.Map, x, want *mat.Dense) float64 {
	got := mat.NewDense(rows(want), features(want), nil)
	t.ApplyTo(got, x)
	got.Sub(got, want)
	return mat.Norm(got, 2) / math.Sqrt(float64(rows(want)*features(want)))
}

func mustFit(t *testing.T, source, target *mat.Dense, o Options) Result {
	t.Helper()
	result, err := Fit(t.Context(), source, target, o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestFitRecoversTheMapAndThePairs(t *testing.T) {
	for name, c := range map[string]struct {
		n, d         int
		memory, leak float64
		device
	}{
		"a lag":               {300, 4, 0.9, 0.2, device{0.05, 1, 1, 0.02}},
		"long":                {12000, 3, 0.9, 0.2, device{0.03, 1, 1, 0.02}},
		"one feature":         {900, 1, 0.9, 0, device{0.05, 1, 1, 0.02}},
		"many features":       {900, 40, 0.9, 0.2, device{0.05, 1, 1, 0.02}},
		"no memory":           {900, 4, 0, 0.2, device{0.05, 1, 1, 0.02}},
		"features mixed up":   {900, 5, 0.9, 3, device{0.1, 0.95, 1, 0.001}},
		"a part of the run":   {900, 4, 0.9, 0.2, device{0.4, 0.7, 1, 0.02}},
		"a clock that drifts": {900, 4, 0.98, 0.2, device{0, 1, 1.013, 0.02}},
		"a slow clock":        {900, 4, 0.98, 0.2, device{0.03, 1, 2.3, 0.02}},
		"a fast clock":        {600, 4, 0.98, 0.2, device{0.03, 1, 0.4, 0.02}},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && c.n > 300 {
				t.Skip("slow under the race detector")
			}
			rng := rand.New(rand.NewPCG(1, 1))
			run := wander(c.n, c.d, c.memory, rng)
			seen := mixed(run, c.leak, rng)
			source, times := c.record(seen, rng)
			result, right := mustFit(t, source, run, Options{}), 0
			for _, p := range result.Pairs {
				if times[p.Source] == p.Target {
					right++
				}
			}
			if miss := mapError(result.Map, seen, run); miss > 0.03 || right < min(len(times), c.n)*8/10 || result.Explained < 0.98 || result.EvidenceRatio < ClearEvidenceRatio {
				t.Errorf("error %.3f, %d right pairs for %d readings, explained %.3f, evidence ratio %.1f", miss, right, len(times), result.Explained, result.EvidenceRatio)
			}
		})
	}
}

func TestFitTakesAwkwardFeatures(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	run := wander(300, 3, 0.9, rng)
	awkward := func(gain float64) *mat.Dense {
		return build(300, 5, func(i int, row []float64) {
			copy(row, []float64{1e9 + gain*run.At(i, 0), 1e6 * run.At(i, 1), 1e-6 * gain * run.At(i, 2), 0.1 * gain, 1e6 * run.At(i, 1)})
		})
	}
	seen, target := awkward(-2), awkward(1)
	source, _ := device{0.05, 1, 1, 0}.record(seen, rng)
	mustFit(t, source, target, Options{}).Map.ApplyTo(seen, seen)
	if s := scaleOf(target); !mat.EqualApprox(s.apply(seen), s.apply(target), 1e-4) {
		t.Errorf("the first row is mapped to %v, want %v", seen.RawRowView(0), target.RawRowView(0))
	}
}

func TestKernelUndoesABend(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	run, seen := wander(500, 2, 0.8, rng), new(mat.Dense)
	seen.Apply(func(_, _ int, v float64) float64 { return math.Exp(0.4 * v) }, run)
	source, _ := device{0.04, 1, 1, 0.001}.record(seen, rng)
	linear, kernel := mapError(mustFit(t, source, run, Options{}).Map, seen, run), mapError(mustFit(t, source, run, Options{Landmarks: 64}).Map, seen, run)
	if kernel > linear/4 {
		t.Errorf("the kernel map's error is %.3f, and the linear map's %.3f", kernel, linear)
	}
}

func TestOptionsBindTheMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	run := wander(200, 3, 0.9, rng)
	source, _ := device{0.05, 1, 1, 0.02}.record(mixed(run, 0.3, rng), rng)
	origin := mat.NewDense(1, 3, nil)
	if miss := mapError(mustFit(t, source, run, Options{NoBias: true}).Map, origin, origin); miss != 0 {
		t.Errorf("without a bias the origin moves by %v", miss)
	}
	if l := mustFit(t, source, run, Options{Pull: math.Inf(1)}).Map.(*ot.LinearMap).Matrix(); math.Abs(l.At(0, 1)) > 1e-9 || l.At(0, 0) > -0.5 {
		t.Errorf("the strongest pull gave %v, want one gain per feature, the first negative", mat.Formatted(l))
	}
}

func TestBandBoundsTheLag(t *testing.T) {
	run := wander(1300, 4, 0.5, rand.New(rand.NewPCG(5, 5)))
	source, target := run.Slice(300, 1300, 0, 4).(*mat.Dense), run.Slice(0, 1000, 0, 4).(*mat.Dense)
	if pairs := mustFit(t, source, target, Options{Band: 300}).Pairs; len(pairs) != 700 || pairs[0].Target != 300 {
		t.Errorf("got %d pairs, the first %v", len(pairs), pairs[0])
	}
	if _, err := Fit(t.Context(), source, target, Options{Band: 280}); !errors.Is(err, ErrUnrelated) {
		t.Errorf("a band narrower than the lag gave %v", err)
	}
}

func TestARunThatIsTheSameBackwardsPasses(t *testing.T) {
	run := build(200, 2, func(i int, row []float64) {
		row[0] = math.Abs(float64(i)-99.5) / 100
		row[1] = math.Sin(5 * row[0])
	})
	rng := rand.New(rand.NewPCG(6, 6))
	seen := mixed(run, 0.1, rng)
	source, _ := device{0.02, 1, 1, 0.002}.record(seen, rng)
	if miss := mapError(mustFit(t, source, run, Options{}).Map, seen, run); miss > 0.01 {
		t.Errorf("the error is %.3f", miss)
	}
}

func TestFitRefuses(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	run := wander(400, 4, 0.9, rng)
	order := rng.Perm(400)
	for name, c := range map[string]struct {
		source *mat.Dense
		want   string
	}{
		"another run":   {wander(400, 4, 0.9, rng), "played backwards"},
		"shuffled rows": {build(400, 4, func(i int, row []float64) { copy(row, run.RawRowView(order[i])) }), "time order"},
		"newest first":  {reversed(run), "time order"},
		"a dead device": {mat.NewDense(400, 4, nil), "ever changes"},
		"too few rows":  {wander(31, 4, 0.9, rng), "needs at least 32"},
	} {
		if _, err := Fit(t.Context(), c.source, run, Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Fit(ended, run, run, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context gave %v", err)
	}
}
