package minibatch_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
)

// coded replaces a share of one feature's values by a code.
func (a *array) coded(rows minibatch.Rows, feature int, code, share float64) minibatch.Rows {
	return changed(rows, func(_, f int, v float64) float64 {
		if f == feature && a.rng.Float64() < share {
			return code
		}
		return v
	})
}

func namesMarker(reports []minibatch.Report, feature int, code, share float64) bool {
	return slices.ContainsFunc(reports, func(r minibatch.Report) bool {
		return slices.ContainsFunc(r.Markers, func(m minibatch.Marker) bool {
			return m.Feature == feature && m.Value == code && math.Abs(m.Share-share) < 0.1
		})
	})
}

func hasMarkers(r minibatch.Report) bool { return len(r.Markers) > 0 }

// below returns a round number the given deviations under the mean of a miscalibrated feature.
func (a *array) below(c calibration, f int, deviations float64) float64 {
	return math.Floor(10*(a.mean[f]+a.deviation[f]*(c.offset[f]-deviations*math.Exp(c.logGain[f])))) / 10
}

func TestACodeInOneSensorOfATableIsNamedAndIgnored(t *testing.T) {
	t.Parallel()
	a := newArray(rays, 5, 200)
	off := a.miscalibration(0.3, 1)
	model, report := fit(t, minibatch.Defaults(), bare(a.coded(a.read(off, a.usual(1600)), 2, -9999, 0.12)), a.target)
	probe := a.usual(500)
	if got, want := a.accuracyUnder(model, a.read(off, probe)), a.accuracy(probe); got < want-2 {
		t.Errorf("accuracy is %.1f, and %.1f on sound sensors", got, want)
	}
	if len(report.Markers) != 1 || !namesMarker([]minibatch.Report{report}, 2, -9999, 0.12) {
		t.Errorf("the markers are %+v", report.Markers)
	}
}

func TestACodeIsShutOutAtAnyShare(t *testing.T) {
	heavy(t)
	shares := []float64{0.01, 0.12, 0.5, 0.9}
	for _, c := range []struct {
		place       string
		deviations  float64
		least, most float64 // of the shares
	}{
		{"source", 6, 0.01, 0.9},
		{"source", 5000, 0.01, 0.9},
		{"mid-stream", 6, 0.12, 0.9},
		{"mid-stream", 5000, 0.01, 0.9},
		{"target", 6, 0.01, 0.12},
		{"target", 5000, 0.01, 0.5},
	} {
		place, deviations := c.place, c.deviations
		for i, share := range shares {
			if share < c.least || share > c.most {
				continue
			}
			t.Run(fmt.Sprint(place, "/", deviations, "/", share), func(t *testing.T) {
				a := newArray(shapes[i%2], 6, uint64(201+i))
				f, off := a.fleet(1), a.miscalibration(0.3, 1)
				code, source := a.below(off, 2, deviations), a.read(off, a.usual(3072))
				switch place {
				case "target":
					f.Target = a.coded(a.usual(2000), 2, a.below(a.miscalibration(0, 0), 2, deviations), share)
				case "mid-stream":
					feed(t, f, bare(a.read(off, a.usual(2048))))
					fallthrough
				default:
					source = a.coded(source, 2, code, share)
				}
				feed(t, f, bare(source))
				if got := a.residual(f, off); got > 0.3 {
					t.Errorf("sound rows are %.2f deviations off: %+v", got, latest(f))
				}
				if place != "target" && !namesMarker(f.Reports, 2, code, share) {
					t.Errorf("%v is not named: %+v", code, latest(f).Markers)
				}
			})
		}
	}
}

func TestCodesInSeveralFeaturesAreEachNamed(t *testing.T) {
	t.Parallel()
	a := newArray(gaussian, 8, 210)
	f, off := a.fleet(2), a.miscalibration(0.3, 1)
	rows, codes := a.read(off, a.usual(3072)), map[int]float64{0: -9999, 3: 65535, 7: -200}
	for _, feature := range []int{0, 3, 7} {
		rows = a.coded(rows, feature, codes[feature], 0.3)
	}
	feed(t, f, bare(rows))
	for feature, code := range codes {
		if !namesMarker([]minibatch.Report{latest(f)}, feature, code, 0.3) {
			t.Errorf("%v in feature %d is not among %+v", code, feature, latest(f).Markers)
		}
	}
	if got := a.residual(f, off); got > 0.25 || len(latest(f).Markers) != len(codes) {
		t.Errorf("sound rows are %.2f deviations off: %+v", got, latest(f))
	}
}

func TestASensorThatGivesOnlyACodeComesBack(t *testing.T) {
	heavy(t)
	// The outage starts with a block, or some rows into one.
	for s, before := range map[shape]int{gaussian: 0, rays: 200} {
		t.Run(fmt.Sprint(s, "/", before), func(t *testing.T) {
			a := newArray(s, 8, 211)
			f, off := a.settled(t)
			outage := changed(a.read(off, a.usual(4096)), func(i, f int, v float64) float64 {
				if f == 2 && i >= before {
					return -9999
				}
				return v
			})
			feed(t, f, bare(outage))
			if r := latest(f); !slices.Contains(r.Stuck, 2) && !namesMarker([]minibatch.Report{r}, 2, -9999, 1) {
				t.Errorf("the sensor is not named: %+v", r)
			}
			truth := a.usual(200)
			errors := a.errors(rehearsal.Mapped(f.Model().Map(), a.coded(a.read(off, truth), 2, -9999, 1)), truth)
			if slices.Max(slices.Delete(errors, 2, 3)) > 0.25 {
				t.Errorf("during the outage the other features are off by %.2f", errors[:7])
			}
			feed(t, f, bare(a.read(off, a.usual(2048))))
			if got, r := a.residual(f, off), latest(f); got > 0.25 || r.Held || hasMarkers(r) || len(r.Stuck) > 0 {
				t.Errorf("afterwards rows are %.2f deviations off: %+v", got, r)
			}
		})
	}
}

// gained is the error on new rows after a fleet has learned that every feature reads half as much again.
func (a *array) gained(t *testing.T, draw func(n int) minibatch.Rows, spoil func(x *mat.Dense)) (*rehearsal.Fleet, float64) {
	t.Helper()
	read := func(rows minibatch.Rows) minibatch.Rows {
		return changed(rows, func(_, _ int, v float64) float64 { return 1.5 * v })
	}
	a.setTarget(draw(1000))
	f, source := a.fleet(1), read(draw(3072))
	spoil(source.X)
	feed(t, f, bare(source))
	truth := draw(300)
	return f, slices.Max(a.errors(rehearsal.Mapped(f.Model().Map(), read(truth)), truth))
}

// sparse makes feature 1 zero in a share of the rows, and about level in the others.
func (a *array) sparse(share, level float64) func(n int) minibatch.Rows {
	return func(n int) minibatch.Rows {
		return a.coded(changed(a.usual(n), func(_, f int, v float64) float64 {
			if f == 1 {
				return level + a.rng.NormFloat64()
			}
			return v
		}), 1, 0, share)
	}
}

func TestOneSpikeInASparseFeatureHasNoEffect(t *testing.T) {
	t.Parallel()
	for _, at := range []int{500, 2000} {
		a := newArray(gaussian, 6, 212)
		if _, got := a.gained(t, a.sparse(0.67, 4), func(x *mat.Dense) { x.Set(at, 1, 65535) }); got > 0.2 {
			t.Errorf("a spike in row %d leaves rows %.2f deviations off", at, got)
		}
	}
}

func TestZeroIsNoCodeWhereTheTargetHasIt(t *testing.T) {
	heavy(t)
	a := newArray(gaussian, 6, 213)
	for _, c := range []struct {
		name string
		draw func(n int) minibatch.Rows
	}{
		{"a sparse feature", a.sparse(0.67, 4)},
		{"a very sparse feature", a.sparse(0.95, 20)},
		{"a machine that is off at times", func(n int) minibatch.Rows {
			off := false
			return changed(a.usual(n), func(_, f int, v float64) float64 {
				if f == 0 {
					off = a.rng.Float64() < 0.3
				}
				if off && f < 3 {
					return 0
				}
				return v + 100
			})
		}},
	} {
		if f, got := a.gained(t, c.draw, func(*mat.Dense) {}); got > 0.25 || slices.ContainsFunc(f.Reports, hasMarkers) {
			t.Errorf("%s: rows are %.2f deviations off: %+v", c.name, got, latest(f))
		}
	}
}

func TestASaturatedFeatureIsNotStretched(t *testing.T) {
	heavy(t)
	for s, rails := range map[shape][]float64{gaussian: {0.7, -0.7}, rays: {0.7, 0, -0.7}} {
		for _, rail := range rails {
			t.Run(fmt.Sprint(s, "/", rail), func(t *testing.T) {
				a := newArray(s, 6, 214)
				f, off, level := a.fleet(1), a.miscalibration(0.3, 1), a.mean[2]+rail*a.deviation[2]
				// A rail under the mean is a floor, and any other a ceiling.
				clip := func(_, f int, v float64) float64 {
					if f == 2 && (v > level) == (rail >= 0) {
						return level
					}
					return v
				}
				feed(t, f, bare(a.read(off, changed(a.usual(3072), clip))))
				truth := changed(a.usual(300), clip)
				if got := a.errors(rehearsal.Mapped(f.Model().Map(), a.read(off, truth)), truth); slices.Max(got) > 0.2 || hasMarkers(latest(f)) {
					t.Errorf("the features are off by %.2f: %v, %+v", got, f.Model().Notes(), latest(f))
				}
			})
		}
	}
}
