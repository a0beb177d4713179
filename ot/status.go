package ot

import (
	"cmp"
	"fmt"
)

// Status says why a solver stopped. The zero value is no solver's answer.
type Status int

const (
	// Converged means that the answer is optimal to the solver's tolerance.
	Converged Status = iota + 1
	// IterationLimit means that the solver reached its cap on iterations first.
	IterationLimit
)

// String returns the status in words.
func (s Status) String() string {
	switch s {
	case Converged:
		return "converged"
	case IterationLimit:
		return "iteration limit"
	default:
		return "not solved"
	}
}

func statusOf(converged bool) Status {
	if converged {
		return Converged
	}
	return IterationLimit
}

// iterationCap returns a MaxIterations setting, or the fallback in place of zero.
func iterationCap(setting, fallback int) (int, error) {
	if setting < 0 {
		return 0, fmt.Errorf("the setting MaxIterations is %d: it must not be negative", setting)
	}
	return cmp.Or(setting, fallback), nil
}

// Solution is a coupling with an account of how it was found.
type Solution struct {
	Coupling   *Coupling
	Status     Status
	Iterations int

	// Cost is ⟨γ, C⟩, without any regularisation term.
	Cost float64

	// SourceDuals and TargetDuals are the potentials u and v. For a converged
	// exact solution u[i] + v[j] ≤ C[i,j] up to rounding, with equality wherever
	// γ[i,j] > 0, which proves it optimal. Other solvers say what theirs are.
	SourceDuals, TargetDuals []float64
}
