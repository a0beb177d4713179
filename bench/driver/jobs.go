package main

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/ot"
)

// A job is the call that is timed, and a way to get its last result for checking.
type job struct {
	call   func() (trace []float64, err error)
	result func() *mat.Dense
}

type inputs map[string]*mat.Dense

// vector is nil for an input that was not sent.
func (in inputs) vector(name string) []float64 {
	if in[name] == nil {
		return nil
	}
	return in[name].RawMatrix().Data
}

func (in inputs) linear() (*ot.LinearMap, error) {
	return ot.NewLinearMap(in.vector("centre"), in["matrix"], in.vector("offset"))
}

var jobs = map[string]func(request, inputs) (job, error){
	"joint":    joint,
	"exact":    exact,
	"entropic": func(r request, in inputs) (job, error) { return coupling(in, r.Entropic.Solve), nil },
	"float64":  linear,
	"float32":  linearFloat32,
	"kernel":   kernel,
}

// joint's result is one row: the coupling, and then the map's coefficients.
func joint(r request, in inputs) (job, error) {
	var fit ot.JointSolution
	call := func() (_ []float64, err error) {
		fit, err = r.Joint.Fit(context.Background(), ot.Samples{Source: in["x"], Target: in["y"]})
		return fit.Trace, err
	}
	return job{call, func() *mat.Dense {
		values := slices.Concat(fit.Coupling.Dense().RawMatrix().Data, coefficients(fit.Map))
		return mat.NewDense(1, len(values), values)
	}}, nil
}

// coefficients lists a map's matrix and then its bias, as POT does.
func coefficients(t ot.Map) []float64 {
	if k, ok := t.(*ot.KernelMap); ok {
		return slices.Concat(k.Coefficients().RawMatrix().Data, k.Bias())
	}
	features, _ := t.Dims()
	bias := mat.NewDense(1, features, nil)
	t.ApplyTo(bias, bias)
	return slices.Concat(t.(*ot.LinearMap).Matrix().RawMatrix().Data, bias.RawRowView(0))
}

// exact makes a solver for each call, so that not even its memory is warm.
func exact(_ request, in inputs) (job, error) {
	return coupling(in, func(ctx context.Context, cost *mat.Dense, a, b []float64) (ot.Solution, error) {
		return new(ot.ExactSolver).Solve(ctx, cost, a, b)
	}), nil
}

func coupling(in inputs, solve func(context.Context, *mat.Dense, []float64, []float64) (ot.Solution, error)) job {
	var solution ot.Solution
	call := func() (_ []float64, err error) {
		solution, err = solve(context.Background(), in["cost"], in.vector("a"), in.vector("b"))
		return nil, err
	}
	return job{call, func() *mat.Dense { return solution.Coupling.Dense() }}
}

func applying(t ot.Map, x *mat.Dense) job {
	y := mat.DenseCopyOf(x)
	return job{func() ([]float64, error) { t.ApplyTo(y, x); return nil, nil }, func() *mat.Dense { return y }}
}

func linear(_ request, in inputs) (job, error) {
	t, err := in.linear()
	return applying(t, in["x"]), err
}

func kernel(_ request, in inputs) (job, error) {
	affine, err := in.linear()
	if err != nil {
		return job{}, err
	}
	k, err := ot.NewKernel(in["landmarks"], in.vector("bandwidths"))
	if err != nil {
		return job{}, err
	}
	t, err := ot.NewKernelMap(affine, k, in["coefficients"], nil)
	return applying(t, in["x"]), err
}

func linearFloat32(_ request, in inputs) (job, error) {
	t, err := in.linear()
	values := in["x"].RawMatrix().Data
	x, y := make([]float32, len(values)), make([]float32, len(values))
	simd.Convert(x, values)
	return job{func() ([]float64, error) { t.ApplyToFloat32(y, x); return nil, nil }, func() *mat.Dense {
		simd.Convert(values, y)
		return in["x"]
	}}, err
}
