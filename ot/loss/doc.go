// Package loss has losses whose value is the optimum of a combinatorial
// problem: [Matching] for sets, and [Alignment] for sequences.
//
// Each is the least total cost over a finite set of solutions, so it is concave
// and piecewise linear in the costs. Its gradient is the optimal solution
// itself, with a 1 for each cost that is paid and a 0 for the others. Where
// solutions tie, any one of them is a generalised gradient. One solve therefore
// serves the forward and the backward pass. examples/losses/README.md names the
// paper that they follow.
//
// Costs usually come from a model's probabilities. [SoftmaxTo] and
// [GumbelSoftmaxTo] give those at a temperature, and [SoftmaxGradientTo] carries
// a gradient back through either.
//
// A cost that is not finite is an error. Results go into matrices and slices
// that the caller has sized, and a wrong shape panics, as in gonum.
package loss
