package minibatch_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/otstream/otstream/minibatch"
)

var steadyRows = flag.Int("steady-rows", 50_000, "the rows of each steady stream")

func TestAFeatureThatMovesIsNamed(t *testing.T) {
	heavy(t)
	const block, feature, rampRows = 512, 5, 4096
	for kind, starts := range map[string][]int{"step": {2048, 2048 + 100, 2048 + 256, 2048 + 470}, "ramp": {2048, 2048 + 130, 2048 + 256, 2048 + 470}} {
		for i, start := range starts {
			s := shapes[(i+i/2)%2]
			t.Run(fmt.Sprint(s, "/", kind, "/", start), func(t *testing.T) {
				a := newArray(s, 16, uint64(300+i))
				// Half of the streams start with sound sensors, and half of them move down.
				f, off := a.fleet(1), a.miscalibration(0.3*float64(i%2), float64(i%2))
				sign, passes := float64(1-i/2*2), start
				if kind == "ramp" {
					passes += rampRows / 2
				}
				feed(t, f, bare(a.read(off, changed(a.usual((passes+1024)/block*block), func(i, f int, v float64) float64 {
					switch {
					case f != feature || i < start:
						return v
					case kind == "step":
						return v + sign*2.5*a.deviation[f]
					}
					return v + sign*5*a.deviation[f]*float64(i-start)/rampRows
				}))))
				first := slices.IndexFunc(f.Reports, func(r minibatch.Report) bool { return len(r.Shifts) > 0 })
				if first < 0 {
					t.Fatalf("nothing is named: %+v", latest(f))
				}
				if shift := f.Reports[first].Shifts[0]; shift.Sudden != (kind == "step") {
					t.Errorf("it is first named as %+v", shift)
				}
				for _, r := range f.Reports[first:] {
					if len(r.Shifts) != 1 || r.Shifts[0].Feature != feature || sign*r.Shifts[0].Size < 1.2 {
						t.Fatalf("the shifts are %+v", r.Shifts)
					}
				}
				if size := sign * latest(f).Shifts[0].Size; size < 2 || size > 3.8 {
					t.Errorf("its size is %.2f", size)
				}
			})
		}
	}
}

func TestANamedFeatureIsDroppedOnceItsNewLevelIsSteady(t *testing.T) {
	heavy(t)
	a := newArray(gaussian, 6, 310)
	f, off := a.settled(t)
	off.offset[1] += 3 * math.Exp(off.logGain[1])
	for _, c := range []struct{ halfLives, named int }{{12, 1}, {8, 0}} {
		if feed(t, f, bare(a.read(off, a.usual(c.halfLives*f.Settings.HalfLife)))); len(latest(f).Shifts) != c.named {
			t.Errorf("%d half-lives on, the shifts are %+v", c.halfLives, latest(f).Shifts)
		}
	}
}

func TestSteadyRowsAreLeftAlone(t *testing.T) {
	heavy(t)
	for _, s := range shapes {
		for _, kind := range []string{"independent", "autocorrelated", "seasonal"} {
			if s == rays && kind != "seasonal" {
				continue
			}
			t.Run(string(s)+"/"+kind, func(t *testing.T) {
				a := newArray(s, 16, 311)
				fed, draw := 0, a.usual
				switch kind {
				case "autocorrelated":
					const rho = 0.99
					noise := normals(a.features, 1, a.rng)
					a.setTarget(changed(a.target, func(int, int, float64) float64 { return a.rng.NormFloat64() }))
					draw = func(n int) minibatch.Rows {
						return changed(a.usual(n), func(_, f int, _ float64) float64 {
							noise[f] = rho*noise[f] + math.Sqrt(1-rho*rho)*a.rng.NormFloat64()
							return noise[f]
						})
					}
				case "seasonal":
					// Each class in turn rises to three fifths of the rows, and falls back.
					const season = 16384
					draw = func(n int) minibatch.Rows {
						return a.surge(n, fed/season%knownClasses, (1-math.Cos(2*math.Pi*float64(fed)/season))/4)
					}
				}
				f, squares := a.fleet(1), 0.0
				f.Target = bare(f.Target)
				for ; fed < *steadyRows; fed += 1024 {
					rows := bare(draw(1024))
					squares += 1024 * math.Pow(a.distance(minibatch.Rows{X: feed(t, f, rows)}, rows), 2)
				}
				if moved := math.Sqrt(squares / float64(fed)); moved >= 0.05 {
					t.Errorf("rows move by %.3f deviations: %v", moved, f.Model().Notes())
				}
				if i := slices.IndexFunc(f.Reports, func(r minibatch.Report) bool { return len(r.Shifts) > 0 || hasMarkers(r) }); i >= 0 {
					t.Errorf("refit %d names a feature: %+v", i, f.Reports[i])
				}
			})
		}
	}
}

func TestARepairedSensorIsNoLongerNamed(t *testing.T) {
	t.Parallel()
	a := newArray(gaussian, 8, 330)
	f, off := a.settled(t)
	for _, step := range []float64{3, -3} {
		off.offset[3] += step
		feed(t, f, bare(a.read(off, a.usual(1024))))
		if named := len(latest(f).Shifts) > 0; named != (step > 0) {
			t.Errorf("after a step of %v the shifts are %+v", step, latest(f).Shifts)
		}
	}
}
