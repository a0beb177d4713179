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
// The report is that of the refit which gave the model.
func Fit(ctx context.Context, s Settings, source, target Rows) (*Model, Report, error) {
	if err := errors.Join(s.Validate(), source.check("source"), target.check("target")); err != nil {
		return nil, Report{}, err
	}
	n, d := source.X.Dims()
	if _, have := target.X.Dims(); have != d {
		return nil, Report{}, fmt.Errorf("the source has %d features, but the target has %d", d, have)
	}
	s.unordered, s.HalfLife, s.TargetHalfLife = true, 1<<30, 1<<30
	driver := Driver{Settings: s, Reference: NewReference(s, d)}
	driver.Reference.Add(target)
	learner := NewLearner(s, d, 0, nil)
	learner.Admit(source)
	report, err := driver.Round(ctx, learner)
	if err != nil {
		return nil, Report{}, err
	}
	// The warm-up has used all of a small table, but for the rows that it held out of transport.
	if chosen := driver.Guide.model.recipe; chosen == identityRecipe || driver.Guide.model.diagnosed() || n <= s.poolRows(d) && (s.Pull != 0 || !chosen.transports()) {
		return driver.Guide.Model(), report, nil
	}

	// The warm-up has sampled the labels of the whole table, so the stream needs none.
	driver.Settings.HalfLife = max(fitRows/4, 4*s.SplitRows)
	learner = NewLearner(driver.Settings, d, 0, nil)
	order := first(newRand(uint64(s.Seed)).Perm(n), max(fitRows, 16*s.SplitRows))
	for batch := range slices.Chunk(order, max(4*s.SplitRows, 1024)) {
		learner.Admit(Rows{X: pick(source.X, batch)})
		next, err := driver.Round(ctx, learner)
		if err != nil {
			return nil, Report{}, err
		}
		if next.Published {
			report = next
		}
	}
	return driver.Guide.Model(), report, nil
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
