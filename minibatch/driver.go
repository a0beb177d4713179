package minibatch

import "context"

// A Driver takes learners through the cycle that every use of them shares:
// solve the rows that wait, summarise, and refit. The first refit is the warm-up.
//
// In one process, call Round. In a fleet, each partition's owner calls Summarise
// and the refitter calls Refit, each with the reference and guide that it last saw.
type Driver struct {
	Settings  Settings
	Reference *Reference
	// Guide is that of the last refit, or nil before the warm-up.
	Guide *Guide
	// OnSplit, if set, is told of each split, with the error that it may have
	// ended in. Its rows then count as skipped, and the driver goes on.
	OnSplit func(err error)
}

// Solve takes one whole split of a learner's rows, and reports whether there was one.
func (d *Driver) Solve(ctx context.Context, l *Learner) (bool, error) { return d.solve(ctx, l, false) }

func (d *Driver) solve(ctx context.Context, l *Learner, flush bool) (bool, error) {
	solved, err := l.Learn(ctx, d.Reference, d.Guide, flush)
	if d.OnSplit == nil || ctx.Err() != nil || !solved && err == nil {
		return solved, err
	}
	d.OnSplit(err)
	return solved, nil
}

// Summarise solves all the rows that wait in a learner, and returns its summary.
// Before the warm-up they go on waiting, as there is no map to couple them under.
func (d *Driver) Summarise(ctx context.Context, l *Learner) (*Summary, error) {
	for {
		if solved, err := d.solve(ctx, l, true); err != nil || !solved {
			return l.Summary(), err
		}
	}
}

// Refit replaces the guide by the one that the partitions' summaries give. After an error the guide stays.
func (d *Driver) Refit(ctx context.Context, summaries map[int]*Summary) (Report, error) {
	guide, report, err := Refit(ctx, d.Settings, d.Reference, summaries, d.Guide)
	if err == nil {
		d.Guide = guide
	}
	return report, err
}

// Round summarises each learner, and refits.
func (d *Driver) Round(ctx context.Context, learners ...*Learner) (Report, error) {
	summaries := make(map[int]*Summary, len(learners))
	for _, l := range learners {
		summary, err := d.Summarise(ctx, l)
		if err != nil {
			return Report{}, err
		}
		summaries[l.partition] = summary
	}
	return d.Refit(ctx, summaries)
}
