package fit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"

	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

// jointOptions are the settings of a joint fit. Zero means not given.
type jointOptions struct {
	Kernel, NoBias                           bool
	Sigma, LambdaGamma, LambdaMap, Tolerance float64
	MaxIterations                            int
	Seed                                     uint64
}

// jointFit is a joint fit's result. Its notes say what was chosen, and how the solver stopped.
type jointFit struct {
	Map       ot.Map
	Coupling  *ot.Coupling
	Notes     []string
	Converged bool
}

// fitJoint solves the paper's problem on all rows. GOMEMLIMIT, if set, replaces
// the solver's own limit on memory.
func fitJoint(ctx context.Context, source, target minibatch.Rows, o jointOptions) (jointFit, error) {
	settings := ot.Joint{
		Kernel: o.Kernel, NoBias: o.NoBias, Sigma: o.Sigma, LambdaGamma: o.LambdaGamma, LambdaMap: o.LambdaMap,
		Tolerance: o.Tolerance, MaxIterations: o.MaxIterations,
	}
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 {
		settings.MaxBytes = limit
	}
	samples, origin := ot.Samples{Source: source.X, Target: target.X}, "as given"
	if o.LambdaGamma == 0 || o.LambdaMap == 0 || o.Kernel && o.Sigma == 0 {
		ranked, err := ot.Circular{Joint: settings, Seed: o.Seed}.Rank(ctx, samples, source.Labels, target.Labels)
		switch {
		case errors.Is(err, ot.ErrTooFewLabels):
			origin = "defaults where not given, as " + err.Error()
		case err != nil:
			return jointFit{}, err
		default:
			settings = ranked[0].Joint
			origin = fmt.Sprintf("the best of %d by circular validation, which got %.1f%% of labels right", len(ranked), 100*ranked[0].Score)
		}
	}
	fit, err := settings.Fit(ctx, samples)
	if err != nil {
		return jointFit{}, err
	}
	used := fmt.Sprintf("--lambda-gamma %.6g --lambda-map %.6g", fit.Settings.LambdaGamma, fit.Settings.LambdaMap)
	if o.Kernel {
		used += fmt.Sprintf(" --sigma %.6g", fit.Settings.Sigma)
	}
	return jointFit{Map: fit.Map, Coupling: fit.Coupling, Converged: fit.Status == ot.Converged, Notes: []string{
		fmt.Sprintf("%s (%s)", used, origin),
		fmt.Sprintf("%v at iteration %d: objective %.6g, within %.2g of the least", fit.Status, fit.Iterations, fit.Objective, fit.Gap),
	}}, nil
}
