package ot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Circular chooses a Joint's lambdas and bandwidth when one side has labels, by
// circular validation (Bruzzone and Marconcini, 2010).
//
// The labelled side is cut in two. A map fitted with the first half passes its
// labels to the other side's rows, each taking its nearest neighbour's. A map in
// the opposite direction, fitted with the second half, passes them back, and the
// score is the share of that half's labels that come back right. If both sides
// have labels, the share that the first pass gets right counts equally.
//
// A map that makes the same mistake both ways, such as swapping two classes,
// scores as well as a right one. Only labels on both sides can show that.
type Circular struct {
	// Joint holds the settings that all candidates share. A lambda or Sigma that
	// is set here, and has no list below, is not searched.
	Joint Joint

	// The candidates are all combinations of these values. By default they are
	// multiples of Joint's defaults for the samples: 1, 0.01 and 0.0001 for
	// LambdaGamma; 1, 100 and 0.01 for LambdaMap; and 1 and 4 for Sigma.
	LambdaGammas, LambdaMaps, Sigmas []float64

	// MaxRows caps the rows a side in each fit of the search, so that its time
	// does not grow with the samples. The default is 200.
	MaxRows int

	// Seed decides how rows are drawn and halved.
	Seed uint64
}

// Candidate is one point of a search, ready to fit on all rows.
type Candidate struct {
	Joint Joint
	Score float64 // from 0 to 1
}

// ErrTooFewLabels is returned when the labels cannot tell candidates apart.
var ErrTooFewLabels = errors.New("circular validation needs two labelled rows in each of two classes, on one side")

// searchTolerance and searchIterations bound each fit of a search. Nearest
// neighbours settle long before the objective's last digits do.
const searchTolerance, searchIterations = 0.03, 16

// Rank scores every candidate and returns them best first; ties stay in the
// order of the lists. Each side has a label per row, with "" for none, or nil.
// Samples too large for the final fit are refused at once, with ErrTooLarge.
func (c Circular) Rank(ctx context.Context, samples Samples, sourceLabels, targetLabels []string) ([]Candidate, error) {
	if c.MaxRows < 0 {
		return nil, fmt.Errorf("MaxRows is %d: it must be positive, or zero for the default", c.MaxRows)
	}
	for _, value := range slices.Concat(c.LambdaGammas, c.LambdaMaps, c.Sigmas) {
		if !(value > 0) || math.IsInf(value, 1) {
			return nil, fmt.Errorf("a candidate value is %v: it must be positive and finite", value)
		}
	}
	if err := cmp.Or(c.Joint.check(), c.Joint.checkSize(samples)); err != nil {
		return nil, err
	}
	round, err := c.newCircle(ctx, samples, sourceLabels, targetLabels)
	if err != nil {
		return nil, err
	}
	kind := Joint{Kernel: c.Joint.Kernel}
	there, back := round.there.withDefaults(kind), round.back.withDefaults(kind)
	candidates := c.grid(there)
	for k, candidate := range candidates {
		forward := candidate.Joint
		forward.Tolerance, forward.MaxIterations = searchTolerance, searchIterations
		// The two sides may differ in scale, so the same setting is the same multiple of the default.
		reverse := forward
		reverse.LambdaGamma *= back.LambdaGamma / there.LambdaGamma
		reverse.LambdaMap *= back.LambdaMap / there.LambdaMap
		if reverse.Kernel {
			reverse.Sigma *= back.Sigma / there.Sigma
		}
		if candidates[k].Score, err = round.score(ctx, forward, reverse); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(candidates, func(a, b Candidate) int { return cmp.Compare(b.Score, a.Score) })
	return candidates, nil
}

func (c Circular) grid(defaults Joint) []Candidate {
	axis := func(listed []float64, fixed, unit float64, multiples ...float64) []float64 {
		if len(listed) > 0 {
			return listed
		}
		if fixed > 0 {
			return []float64{fixed}
		}
		for k := range multiples {
			multiples[k] *= unit
		}
		return multiples
	}
	j, sigmas := c.Joint, []float64{c.Joint.Sigma}
	if j.Kernel {
		sigmas = axis(c.Sigmas, j.Sigma, defaults.Sigma, 1, 4)
	}
	var candidates []Candidate
	for _, j.Sigma = range sigmas {
		for _, j.LambdaGamma = range axis(c.LambdaGammas, c.Joint.LambdaGamma, defaults.LambdaGamma, 1, 1e-2, 1e-4) {
			for _, j.LambdaMap = range axis(c.LambdaMaps, c.Joint.LambdaMap, defaults.LambdaMap, 1, 1e2, 1e-2) {
				candidates = append(candidates, Candidate{Joint: j})
			}
		}
	}
	return candidates
}
