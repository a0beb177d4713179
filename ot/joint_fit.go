package ot

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/joint"
	"github.com/otstream/otstream/internal/numeric/simd"
)

// regression is a family of maps as package joint sees it: the map's images of
// the source are prior + X·β, about the target's mean.
type regression struct {
	ridge joint.Ridge
	prior *mat.Dense

	// finish returns the best map, given the barycentres less the prior.
	finish func(change *mat.Dense) (Map, error)
}

func (d *jointData) fit(ctx context.Context, j Joint) (JointSolution, error) {
	j = d.withDefaults(j)
	family := d.linearFamily
	if j.Kernel {
		family = d.kernelFamily
	}
	r, err := family(j)
	if err != nil {
		return JointSolution{}, err
	}
	solution, plan, err := d.couple(ctx, j, r)
	if err != nil {
		return JointSolution{}, err
	}
	change := joint.Mul(plan, d.target.weighted())
	change.Sub(change, r.prior)
	if solution.Map, err = r.finish(change); err != nil {
		return JointSolution{}, fmt.Errorf("fit the map: %w", err)
	}
	return solution, nil
}

// couple minimises dₜ times the objective, and also returns the plan.
func (d *jointData) couple(ctx context.Context, j Joint, r regression) (JointSolution, *mat.Dense, error) {
	x, y := d.source, d.target
	features := float64(y.features())
	costWeight := j.LambdaGamma * features / d.maxCost
	target, err := d.targetSpectrum.get("target", j.LambdaGamma*features, y.weighted)
	if err != nil {
		return JointSolution{}, nil, err
	}
	cost := mat.NewDense(len(x.root), len(y.root), nil)
	for i, root := range x.root {
		floats.Scale(costWeight*root, floats.MulTo(cost.RawRowView(i), d.cost.RawRowView(i), y.root))
	}
	var exact ExactSolver
	result, err := joint.Problem{
		RootA: x.root, RootB: y.root, Cost: cost, Target: target, Prior: r.prior, Ridge: r.ridge, Centred: !j.NoBias,
		Oracle: func(cost *mat.Dense, carry func(i, j int, mass float64)) error {
			vertex, err := exact.Resolve(ctx, cost, x.mass, y.mass)
			if err != nil {
				return err
			}
			if vertex.Status != Converged {
				return fmt.Errorf("an exact transport step stopped early: %v", vertex.Status)
			}
			for e := range vertex.Coupling.NonZeros() {
				carry(e.Source, e.Target, e.Mass)
			}
			return nil
		},
	}.Solve(ctx, j.MaxIterations, j.Tolerance)
	if err != nil {
		return JointSolution{}, nil, err
	}
	for k, value := range result.Trace {
		result.Trace[k] = (value + costWeight*d.fixedCost) / features
	}
	last := len(result.Trace) - 1
	return JointSolution{
		Coupling: d.couplingOf(result.Plan), Settings: j,
		Objective: result.Trace[last], Gap: result.Gap / features, Trace: result.Trace,
		Status: statusOf(result.Converged), Iterations: last,
	}, result.Plan, nil
}

func (d *jointData) couplingOf(plan *mat.Dense) *Coupling {
	x, y := d.source, d.target
	masses := mat.NewDense(x.total, y.total, nil)
	for i, source := range x.kept {
		row := masses.RawRowView(source)
		for j, q := range plan.RawRowView(i) {
			row[y.kept[j]] = q * x.root[i] * y.root[j]
		}
	}
	return denseCoupling(masses)
}

// familyKey names the features of a regression.
type familyKey struct {
	sigma  float64 // zero if linear
	noBias bool
}

func (d *jointData) linearFamily(j Joint) (regression, error) {
	x, y := d.source, d.target
	in, out := x.features(), y.features()
	features, centre, offset := x.weighted, x.mean, y.mean
	prior := mat.NewDense(len(x.root), out, nil)
	if j.NoBias {
		features, centre, offset = func() *mat.Dense { return joint.ScaleRows(mat.DenseCopyOf(x.rows), x.root) }, nil, nil
		prior.Copy(x.rows)
		prior = y.about(prior, x.root)
	} else {
		prior.Copy(x.weighted())
	}
	penalty := j.LambdaMap / float64(in)
	spectrum, err := d.sourceSpectrum.get(familyKey{noBias: j.NoBias}, penalty, features)
	ridge := joint.Ridge{Spectrum: spectrum, Penalty: penalty}
	return regression{ridge, prior, func(change *mat.Dense) (Map, error) {
		coefficients := ridge.Coefficients(change)
		if len(ridge.Values)*(in+out) < in*out {
			return NewFactoredMap(centre, ridge.W, coefficients, offset)
		}
		l := joint.Mul(ridge.W, coefficients)
		for k := range min(in, out) {
			l.Set(k, k, l.At(k, k)+1)
		}
		return NewLinearMap(centre, l, offset)
	}}, err
}

// kernelFamily treats kernel ridge regression as ridge regression on a factor
// of the kernel matrix.
func (d *jointData) kernelFamily(j Joint) (regression, error) {
	x, y := d.source, d.target
	n := len(x.root)
	kernel, err := NewKernel(x.rows, slices.Repeat([]float64{j.Sigma}, x.features()))
	if err != nil {
		return regression{}, err
	}
	gram := mat.NewDense(n, n, nil)
	kernel.ApplyTo(gram, x.rows)
	penalty := j.LambdaMap / float64(n)
	spectrum, err := d.sourceSpectrum.get(familyKey{j.Sigma, j.NoBias}, penalty, func() *mat.Dense {
		factor := joint.ScaleRows(joint.Factor(gram, 1e-8*j.LambdaMap), x.root)
		if !j.NoBias {
			joint.Deflate(factor, x.root)
		}
		return factor
	})
	ridge := joint.Ridge{Spectrum: spectrum, Penalty: penalty}
	prior := mat.NewDense(n, y.features(), nil)
	if j.NoBias {
		prior = y.about(prior, x.root)
	}
	return regression{ridge, prior, func(change *mat.Dense) (Map, error) {
		coefficients := joint.ScaleRows(ridge.Dual(change), x.root)
		var bias []float64
		if !j.NoBias {
			bias = slices.Clone(y.mean)
			simd.AddScaled(bias, -1, joint.SumRows(coefficients, joint.SumRows(gram, x.mass)))
		}
		return NewKernelMap(nil, kernel, coefficients, bias)
	}}, err
}
