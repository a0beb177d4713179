// Package joint holds the numerics of ot's joint solver.
//
// For a fixed coupling the best map is a ridge regression, whose cost is a
// quadratic form in the coupling. Putting that form in the map's place leaves a
// convex quadratic programme over couplings, which is a [Problem].
//
// Weights disappear by a change of units. With masses a and b, a coupling γ is
// held as the plan Q[i,j] = γ[i,j] / √(a[i]·b[j]), and each row of a sample is
// multiplied by the root of its mass. The marginal constraints become Q·√b = √a
// and Qᵀ·√a = √b, with √a and √b unit vectors, and every norm is Frobenius's.
package joint
