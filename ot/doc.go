// Package ot is optimal transport between two samples: costs, couplings, and
// maps that carry new rows from one sample's distribution to the other's.
//
// A sample is a matrix with one row per observation. The source is the sample
// that gets mapped, and the target is the one that it is mapped onto.
//
// # Couplings
//
// A [Coupling] γ says how much of each source row's mass goes to each target
// row. Solvers take a cost matrix, usually from [SquaredDistancesTo], and a
// weight for each row of each side. Nil weights are uniform, and each side's
// weights are scaled to sum to 1.
//
//   - [ExactSolver] finds the cheapest coupling.
//   - [Entropic] finds a smooth one.
//   - [ClassRegularised] also keeps the source's classes apart.
//   - [Partial] and [Unbalanced] leave out mass that has no good partner.
//
// # Maps
//
// A coupling only speaks of the rows that it was solved on. A [Map] applies to
// any row: [LinearMap] is affine, and [KernelMap] adds a smooth correction.
// [FitGaussianMap] gives the linear map that matches means and covariances.
// [Joint] learns a coupling and a map together, and [Circular] chooses its settings.
//
// # Errors
//
// Bad values, such as a NaN cost or a negative weight, return an error. A solver
// that runs out of iterations returns what it has, with a [Status] that says so.
// Functions whose names end in To write into a matrix that the caller has sized,
// and panic if the shapes disagree, as gonum's do.
package ot
