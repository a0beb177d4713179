package minibatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// fitRows is the most source rows that Fit streams past its learner after the warm-up.
const fitRows = 1 << 14

// Fit learns a map from one table onto another, as a fleet of one would. The
// order of the rows carries no meaning, so nothing fades. Past a few thousand
// rows the work is on samples, and grows only by a glance at each row.
func Fit(ctx context.Context, s Settings, source, target Rows) (*Model, Report, error) {
	if err := errors.Join(s.Validate(), source.check("source"), target.check("target")); err != nil {
		return nil, Report{}, err
	}
	n, d := source.X.Dims()
	if _, have := target.X.Dims(); have != d {
		return nil, Report{}, fmt.Errorf("the source has %d features, but the target has %d", d, have)
	}
	s.timeless, s.HalfLife, s.TargetHalfLife = true, 1<<30, 1<<30
	ref := NewReference(s, d)
	ref.Add(target)
	learner := NewLearner(s, d, 0, nil)
	learner.Admit(source)
	guide, report, err := Refit(ctx, s, ref, map[int]*Summary{0: learner.Summary()}, nil)
	if err != nil {
		return nil, Report{}, err
	}
	// The warm-up has used all of a small table, but for the rows that it held out of transport.
	if chosen := guide.model.recipe; chosen == unmoved || n <= s.poolRows(d) && (s.Pull != 0 || !chosen.transports()) {
		return guide.model, report, nil
	}

	// The warm-up has sampled the labels of the whole table, so the stream needs none.
	s.HalfLife = max(fitRows/4, 4*s.SplitRows)
	learner = NewLearner(s, d, 0, nil)
	order := first(newRand(uint64(s.Seed)).Perm(n), max(fitRows, 16*s.SplitRows))
	for batch := range slices.Chunk(order, max(4*s.SplitRows, 1024)) {
		learner.Admit(Rows{X: pick(source.X, batch)})
		for solved := true; solved; {
			if solved, err = learner.Learn(ctx, ref, guide, true); err != nil {
				return nil, Report{}, err
			}
		}
		if guide, report, err = Refit(ctx, s, ref, map[int]*Summary{0: learner.Summary()}, guide); err != nil {
			return nil, Report{}, err
		}
	}
	report.Published, report.Reviewed, report.Refusal = true, true, ""
	return guide.model, report, nil
}

func (r Rows) check(side string) error {
	n := r.count()
	if n == 0 {
		return fmt.Errorf("the %s has no rows", side)
	}
	if err := checkFeatures(r.X.RawMatrix().Cols); err != nil {
		return fmt.Errorf("the %s: %w", side, err)
	}
	if r.Labels != nil && len(r.Labels) != n {
		return fmt.Errorf("the %s has %d rows but %d labels", side, n, len(r.Labels))
	}
	for i := range n {
		for f, v := range r.X.RawRowView(i) {
			if !finite(v) {
				return fmt.Errorf("%s row %d, feature %d: %v is not a finite number", side, i, f, v)
			}
		}
	}
	return nil
}
