package ot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/joint"
)

// Joint learns a coupling γ and a map T together, as in Perrot, Courty, Flamary
// and Habrard, "Mapping Estimation for Discrete Optimal Transport" (2016). With
// n source rows x of masses a, and B[i] the barycentre of x[i] under γ, it minimises
//
//	Σᵢ a[i]·‖T(x[i]) − B[i]‖² / dₜ  +  λγ·⟨γ, C⟩ / max C  +  λT·R(T)
//
// where dₛ and dₜ count the features of the source and the target, and
//
//	linear:  T(x) = x·L + bias        R = ‖L − I‖² / (dₛ·dₜ)
//	kernel:  T(x) = k(x, X)·L + bias  R = ⟨L, k(X, X)·L⟩ / (n·dₜ)
//
// The first term is in the features' units, so the same lambdas mean something
// else on rescaled data. Every field left at zero gets a default, and those of
// the lambdas and of Sigma follow the data's scale.
type Joint struct {
	// Kernel asks for a *KernelMap with the source rows as its landmarks and no
	// affine part. Otherwise T is a *LinearMap.
	Kernel bool

	// NoBias fixes the bias at zero. Otherwise it is free, and not penalised.
	NoBias bool

	// LambdaGamma is λγ. A large one gives the exact transport coupling, and a
	// small one lets the coupling bend to what T can express. The default is
	// max C / dₜ, at which a unit of cost counts as a unit of squared error.
	LambdaGamma float64

	// LambdaMap is λT. For a linear map the default is dₛ / n times the source's
	// total variance, so the fewer rows per feature, the nearer L stays to I. For
	// a kernel map it is 0.01.
	LambdaMap float64

	// Sigma is the bandwidth in k(x, z) = exp(−‖x − z‖² / 2σ²). The default is
	// the median distance between distinct source rows.
	Sigma float64

	// Tolerance is the duality gap at which to stop, as a share of the objective.
	// The default is 0.001.
	Tolerance float64

	// MaxIterations caps the Frank-Wolfe iterations. The default is 200.
	MaxIterations int

	// MaxBytes is the most memory that a fit may need; a larger one is refused
	// with ErrTooLarge. The default is 4 GiB, or about 8,000 rows a side.
	MaxBytes int64
}

// Samples is the data of a joint fit. A fit only reads it.
type Samples struct {
	Source, Target *mat.Dense

	// SourceWeights and TargetWeights are nil for uniform. A row of weight zero
	// counts as absent.
	SourceWeights, TargetWeights []float64

	// Cost is C, with a row per source row, and no negative entry. Nil means
	// squared distances, for which both sides need the same number of features.
	Cost *mat.Dense
}

// JointSolution is a coupling and a map, with an account of how they were found.
// Whatever the status, the coupling has the right marginals and the map is the
// best one for it.
type JointSolution struct {
	Coupling *Coupling
	Map      Map

	// Settings is the Joint that was used, with its defaults filled in.
	Settings Joint

	// Objective is the value reached, and is proven to be within Gap of the least.
	Objective, Gap float64

	// Trace is the objective at the start and after each iteration. It never rises.
	Trace []float64

	Status     Status
	Iterations int
}

// ErrTooLarge is wrapped by the error of a fit that would need too much memory.
var ErrTooLarge = errors.New("too large for a joint fit")

// Fit solves the joint problem.
//
// It eliminates T, which has a closed form, and runs Frank-Wolfe with an exact
// line search on γ. Memory is O(n·m) for m target rows, and an iteration takes
// up to one exact transport solve and 200 O(n·m·min(m, dₜ)) products. With more
// features than rows it works in the dual, and the map is factored.
func (j Joint) Fit(ctx context.Context, samples Samples) (JointSolution, error) {
	data, err := j.prepare(ctx, samples)
	if err != nil {
		return JointSolution{}, err
	}
	return data.fit(ctx, j)
}

// Couple solves for γ alone, with T held where it is: mapped is T of each source
// row. The objective leaves out R(T), and the solution has no Map. The start is
// the exact coupling for the cost ‖mapped[i] − y[j]‖² / dₜ + λγ·C[i,j] / max C,
// and with MaxIterations up to 3 each step costs only one more such solve.
func (j Joint) Couple(ctx context.Context, samples Samples, mapped *mat.Dense) (JointSolution, error) {
	j.Kernel = false
	data, err := j.prepare(ctx, samples)
	if err != nil {
		return JointSolution{}, err
	}
	if err := requireFinite("the mapped source", mapped); err != nil {
		return JointSolution{}, err
	}
	if rows, cols := mapped.Dims(); rows != data.source.total || cols != data.target.features() {
		return JointSolution{}, fmt.Errorf("the mapped source is %d by %d, want %d by %d", rows, cols, data.source.total, data.target.features())
	}
	solution, _, err := data.couple(ctx, data.withDefaults(j), regression{prior: data.target.about(data.source.pick(mapped), data.source.root)})
	return solution, err
}

func (j Joint) check() error {
	for _, field := range []struct {
		name  string
		value float64
	}{
		{"LambdaGamma", j.LambdaGamma}, {"LambdaMap", j.LambdaMap}, {"Sigma", j.Sigma},
		{"Tolerance", j.Tolerance}, {"MaxIterations", float64(j.MaxIterations)}, {"MaxBytes", float64(j.MaxBytes)},
	} {
		if !(field.value >= 0) || math.IsInf(field.value, 1) {
			return fmt.Errorf("%s is %v: it must be positive and finite, or zero for the default", field.name, field.value)
		}
	}
	return nil
}

// checkMemory refuses a fit of n source rows and m target rows that is over the limit.
func (j Joint) checkMemory(n, m, sourceFeatures, targetFeatures int) error {
	const gib = 1 << 30
	rows, features := float64(n+m), float64(max(sourceFeatures, targetFeatures))
	axes := min(features, float64(max(n, m)))
	values := 8*float64(n)*float64(m) + 6*rows*features + 6*rows*axes + joint.HullValues(float64(n)*axes)
	if j.Kernel {
		values += 8 * float64(n) * float64(n)
	}
	if need, limit := 8*values, float64(cmp.Or(j.MaxBytes, 4*gib)); need > limit {
		return fmt.Errorf("%w: %d source rows by %d target rows need about %.3g GiB of memory, and the limit is %.3g GiB; use mini-batches, or fewer rows",
			ErrTooLarge, n, m, need/gib, limit/gib)
	}
	return nil
}
