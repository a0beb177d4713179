package minibatch_test

import (
	"flag"
	"fmt"
	"math"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/testkit/rehearsal"
)

var mishapSeeds = flag.Int("mishap-seeds", 6, "the number of random streams of drifts, codes and events")

// A span is some of a stream's rows.
type span struct{ from, to int }

func (s span) has(i int) bool { return s.from <= i && i < s.to }

// progress goes from 0 before the span to 1 after it.
func (s span) progress(i int) float64 {
	return max(0, min(1, float64(i-s.from)/float64(s.to-s.from)))
}

// mishaps is what befalls one stream: a drift, a code and an event, each of which may be absent.
type mishaps struct {
	drift, coding, event  span
	drifted               []bool
	codeFeature, class    int
	code, codeShare, rise float64
}

const mishapRows = 8192

func (a *array) mishaps() mishaps {
	rng := a.rng
	oneOf := func(values ...float64) float64 { return values[rng.IntN(len(values))] }
	// The warm-up has nothing to tell an event by, so those come after it.
	later := func(length int) span {
		from := 1536 + rng.IntN(4096)
		return span{from, from + length}
	}
	m := mishaps{
		drift: later(int(oneOf(1, 4096))), coding: later(512 + rng.IntN(4096)), event: later(512 + rng.IntN(4096)),
		codeFeature: rng.IntN(a.features), code: oneOf(-9999, 65535, -200), codeShare: oneOf(0, 0, 0.02, 0.3, 0.9, 1),
		class: rng.IntN(knownClasses), rise: oneOf(0, 0.5, 1),
	}
	if rng.IntN(3) == 0 {
		m.drift = span{-1, 0}
	}
	share := oneOf(0, 0.2, 0.6)
	for range a.features {
		m.drifted = append(m.drifted, rng.Float64() < share)
	}
	return m
}

func TestNoMapCollapsesTheRowsOrSpoilsAHealthyFeature(t *testing.T) {
	heavy(t)
	for seed := range *mishapSeeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			a := newArray(shapes[seed%2], 8, uint64(1000+seed))
			f, m, off := a.fleet(1+a.rng.IntN(3)), a.mishaps(), a.miscalibration(0.3, 1.5)
			if a.rng.IntN(2) == 0 {
				f.Target = bare(f.Target)
			}
			// sense gives the reading of a feature in row i of the stream.
			sense := func(i, f int, v float64) float64 {
				if f == m.codeFeature && m.coding.has(i) && a.rng.Float64() < m.codeShare {
					return m.code
				}
				if !m.drifted[f] {
					return v
				}
				p := m.drift.progress(i)
				return a.mean[f] + (v-a.mean[f])*math.Exp(p*off.logGain[f]) + p*off.offset[f]*a.deviation[f]
			}
			truth := a.usual(200)
			for fed, n := 0, 1024; fed < mishapRows; fed, n = fed+n, 512 {
				rows := a.rows(n, func(i int) int {
					if m.event.has(fed+i) && a.rng.Float64() < m.rise {
						return m.class
					}
					return a.rng.IntN(knownClasses)
				})
				feed(t, f, bare(changed(rows, func(i, f int, v float64) float64 { return sense(fed+i, f, v) })))
				// The probe's coded feature reads as the stream's does: soundly, unless it gives nothing but the code.
				dead := m.codeShare == 1 && m.coding.has(fed+n-1)
				mapped := rehearsal.Mapped(f.Model().Map(), changed(truth, func(_, f int, v float64) float64 {
					if f == m.codeFeature && !dead && !m.drifted[f] {
						return v
					}
					for {
						if read := sense(fed+n-1, f, v); dead || read != m.code {
							return read
						}
					}
				}))
				where := fmt.Sprintf("after %d rows of %s, %+v, under %v", fed+n, a.shape, m, f.Model().Notes())
				for j, off := range a.errors(mapped, truth) {
					if j == m.codeFeature && dead {
						continue
					}
					if width := stat.StdDev(mat.Col(nil, j, mapped.X), nil) / a.deviation[j]; !(width > 0.2) {
						t.Fatalf("feature %d has %.3f of its width %s", j, width, where)
					}
					if healthy := !m.drifted[j] && (j != m.codeFeature || m.codeShare < 1); healthy && off > 0.5 {
						t.Fatalf("healthy feature %d is moved by %.2f deviations %s: %+v", j, off, where, latest(f))
					}
				}
			}
		})
	}
}
