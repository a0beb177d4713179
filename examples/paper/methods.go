package main

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

// grid holds the settings to try.
type grid struct {
	lambdaGammas, linearLambdas, kernelLambdas []float64

	sigmas   []float64 // in median distances between source rows
	epsilons []float64 // in mean costs
	etas     []float64 // in epsilons
	// iterations caps a joint fit. Zero is the solver's default, which maps from thousands of features need.
	iterations int
}

// outcome is one trial's test accuracies, by column.
type outcome struct {
	onGrid    map[string][]float64 // at each grid point
	validated map[string]float64   // at the point that circular validation chose
}

// Accuracy settles well before the default tolerances are met.
const jointTolerance, entropicTolerance = 0.01, 1e-3

func (t trial) run(ctx context.Context, g grid, seed uint64) (outcome, error) {
	o := outcome{map[string][]float64{"1NN": {t.accuracy(t.source.rows)}}, map[string]float64{}}
	if err := t.runCouplings(ctx, g, o); err != nil {
		return o, err
	}
	sigmas := floats.ScaleTo(make([]float64, len(g.sigmas)), medianDistance(t.source.rows), g.sigmas)
	for name, j := range map[string]ot.Joint{
		"OTLin": {NoBias: true}, "OTLinB": {}, "OTKer": {Kernel: true, NoBias: true}, "OTKerB": {Kernel: true},
	} {
		j.Tolerance, j.MaxIterations = jointTolerance, g.iterations
		search := ot.Circular{Joint: j, LambdaGammas: g.lambdaGammas, LambdaMaps: g.linearLambdas, Seed: seed}
		if j.Kernel {
			search.LambdaMaps, search.Sigmas = g.kernelLambdas, sigmas
		}
		if err := t.runJoint(ctx, name, search, o); err != nil {
			return o, err
		}
	}
	return o, nil
}

// runCouplings runs the baselines that have a coupling and no map.
func (t trial) runCouplings(ctx context.Context, g grid, o outcome) error {
	type solver interface {
		Solve(ctx context.Context, cost *mat.Dense, sourceWeights, targetWeights []float64) (ot.Solution, error)
	}
	cost := distances(t.source.rows, t.train.rows)
	meanCost := mat.Sum(cost) / float64(len(t.source.labels)*len(t.train.labels))
	classes := make([]int, len(t.source.labels))
	for i, label := range t.source.labels {
		classes[i] = slices.Index(t.source.labels, label)
	}
	solvers := map[string][]solver{"OT": {new(ot.ExactSolver)}}
	for _, share := range g.epsilons {
		epsilon := share * meanCost
		solvers["OTE"] = append(solvers["OTE"], ot.Entropic{Epsilon: epsilon, Tolerance: entropicTolerance})
		for _, eta := range g.etas {
			solvers["L1L2"] = append(solvers["L1L2"], ot.ClassRegularised{Epsilon: epsilon, Eta: eta * epsilon, Labels: classes, Tolerance: entropicTolerance})
		}
	}
	for name, list := range solvers {
		for _, s := range list {
			solution, err := s.Solve(ctx, cost, nil, nil)
			if err != nil {
				return err
			}
			o.onGrid[name] = append(o.onGrid[name], t.accuracy(barycentres(solution.Coupling, t.train.rows)))
		}
	}
	return nil
}

func (t trial) runJoint(ctx context.Context, name string, search ot.Circular, o outcome) error {
	samples := ot.Samples{Source: t.source.rows, Target: t.train.rows}
	candidates, err := search.Rank(ctx, samples, t.source.labels, nil)
	if err != nil {
		return err
	}
	chosen := candidates[0]
	// Every trial must list the grid in the same order.
	slices.SortFunc(candidates, func(a, b ot.Candidate) int {
		key := func(j ot.Joint) []float64 { return []float64{j.Sigma, j.LambdaGamma, j.LambdaMap} }
		return slices.Compare(key(a.Joint), key(b.Joint))
	})
	for _, candidate := range candidates {
		fit, err := candidate.Joint.Fit(ctx, samples)
		if err != nil {
			return err
		}
		for column, moved := range map[string]*mat.Dense{
			name + " T": apply(fit.Map, t.source.rows), name + " γ": barycentres(fit.Coupling, t.train.rows),
		} {
			accuracy := t.accuracy(moved)
			o.onGrid[column] = append(o.onGrid[column], accuracy)
			if candidate == chosen {
				o.validated[column] = accuracy
			}
		}
	}
	return nil
}

// accuracy is the percentage of test rows whose nearest moved source row has their label.
func (t trial) accuracy(moved *mat.Dense) float64 {
	apart, right := distances(t.test.rows, moved), 0.0
	for i, label := range t.test.labels {
		if t.source.labels[floats.MinIdx(apart.RawRowView(i))] == label {
			right++
		}
	}
	return 100 * right / float64(len(t.test.labels))
}

func distances(x, y *mat.Dense) *mat.Dense {
	squared := mat.NewDense(x.RawMatrix().Rows, y.RawMatrix().Rows, nil)
	ot.SquaredDistancesTo(squared, x, y)
	return squared
}

func medianDistance(x *mat.Dense) float64 {
	squared := distances(x, x).RawMatrix().Data
	slices.Sort(squared)
	return math.Sqrt(squared[len(squared)/2])
}

func apply(t ot.Map, x *mat.Dense) *mat.Dense {
	moved := mat.DenseCopyOf(x)
	t.ApplyTo(moved, moved)
	return moved
}

func barycentres(c *ot.Coupling, target *mat.Dense) *mat.Dense {
	sources, _ := c.Dims()
	moved := mat.NewDense(sources, target.RawMatrix().Cols, nil)
	c.BarycentresTo(moved, target)
	return moved
}
