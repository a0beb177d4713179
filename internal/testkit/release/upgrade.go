//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/otstream/otstream/internal/fleet/state"
)

// mostRestarts bounds the search for a refitter of the wanted build. Each
// restart of all three workers fails with a chance of 1/3, so this is 3⁻²⁰.
const mostRestarts = 20 * partitions

// An upgrade is a fleet with a worker for each partition.
type upgrade struct {
	*fleet
	workers [partitions]*process
}

// rollingUpgrade replaces the release's workers one at a time, under steady traffic and backlogs.
func (c comparison) rollingUpgrade(ctx context.Context) error {
	return c.withFleet(ctx, c.old, func(ctx context.Context, f *fleet) (err error) {
		u := &upgrade{fleet: f}
		if u.workers[0], err = f.begin(ctx, c.old); err != nil {
			return err
		}
		for i := 1; i < len(u.workers); i++ {
			if u.workers[i], err = f.startWorker(ctx, c.old); err != nil {
				return err
			}
		}
		// The build that has most workers refits, so that each does so for the other.
		for replaced, refitter := range []build{c.old, c.old, c.new, c.new} {
			stage := fmt.Sprintf("%d of %d workers replaced, refitter %s", replaced, len(u.workers), refitter.name)
			err := f.whileSending(ctx, func() error { return u.stage(ctx, replaced, c.new, refitter) })
			if err == nil {
				err = u.awaitLastRefit(ctx)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", stage, err)
			}
			log.Print("  ", stage)
		}
		repeats, err := f.audit(ctx)
		if err == nil {
			log.Printf("  %d rows, none lost, %d repeated", f.sent.Load(), repeats)
		}
		return err
	})
}

// stage replaces the n-th worker, if n > 0, during a backlog, and has the fleet learn under a refitter of the given build.
func (u *upgrade) stage(ctx context.Context, n int, to, refitter build) error {
	if n > 0 {
		if err := u.send(ctx, backlogRows); err != nil {
			return err
		}
		if err := u.replace(ctx, n-1, to); err != nil {
			return err
		}
	}
	if err := u.elect(ctx, refitter); err != nil {
		return err
	}
	return u.awaitLearning(ctx)
}

func (u *upgrade) replace(ctx context.Context, i int, b build) (err error) {
	if err = u.workers[i].stop(); err == nil {
		u.workers[i], err = u.startWorker(ctx, b)
	}
	return err
}

func (u *upgrade) scrapeAll(ctx context.Context) (all [partitions]metrics, err error) {
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = u.workers[i].scrape(ctx)
	}
	return all, err
}

// elect restarts workers in turn until the refitter is of the given build. The
// broker draws the members' ids at random, and partition 0 goes to the lowest.
func (u *upgrade) elect(ctx context.Context, b build) error {
	for restarts := range mostRestarts {
		if err := u.awaitMembers(ctx, len(u.workers)); err != nil {
			return err
		}
		var refitter int
		err := await(ctx, "a refitter", func() error {
			all, err := u.scrapeAll(ctx)
			if refitter = slices.IndexFunc(all[:], func(m metrics) bool { return m.sum("otstream_refitter") == 1 }); refitter < 0 {
				return errors.Join(err, errors.New("otstream_refitter is 1 on no worker"))
			}
			return nil
		})
		if err != nil || u.workers[refitter].build == b {
			return err
		}
		i := restarts % len(u.workers)
		if err := u.replace(ctx, i, u.workers[i].build); err != nil {
			return err
		}
	}
	return fmt.Errorf("the refitter is of the other build after %d restarts", mostRestarts)
}

// awaitLearning sends a backlog, and waits until it has had grants and is
// committed, and every worker has mapped, has learned and serves a new model.
func (u *upgrade) awaitLearning(ctx context.Context) error {
	was, errView := u.view(ctx)
	before, errScrape := u.scrapeAll(ctx)
	if err := errors.Join(errView, errScrape, u.send(ctx, backlogRows)); err != nil {
		return err
	}
	if err := u.drain(ctx); err != nil {
		return err
	}
	return await(ctx, "the fleet to learn", func() error {
		is, errView := u.view(ctx)
		after, errScrape := u.scrapeAll(ctx)
		switch err := errors.Join(errView, errScrape); {
		case err != nil:
			return err
		case state.Get(is, state.GrantsKey).Body.Round <= state.Get(was, state.GrantsKey).Body.Round:
			return errors.New("the backlog was given no grant")
		case is.InService() == was.InService():
			return errors.New("no model was published")
		}
		for i, worker := range u.workers {
			if err := progressed(before[i], after[i], is.InService().Version); err != nil {
				return fmt.Errorf("%w: see %s", err, worker.log)
			}
		}
		return nil
	})
}

// awaitLastRefit waits, with the traffic paused, until the summaries reach the
// end of the source and the guide counts them all. A refitter that cannot see
// the other build's summaries never gets there.
func (u *upgrade) awaitLastRefit(ctx context.Context) error {
	ends, err := u.admin.ListEndOffsets(ctx, topic("source"))
	if err = errors.Join(err, ends.Error()); err != nil {
		return err
	}
	return await(ctx, "a refit on all rows", func() error {
		view, err := u.view(ctx)
		if err != nil {
			return err
		}
		for p, end := range ends[topic("source")] {
			if next := view.Summary(int(p)).Body.Next; next != end.Offset {
				return fmt.Errorf("the summary of partition %d is at offset %d of %d", p, next, end.Offset)
			}
		}
		if admitted := view.Guide().Body.Admitted; admitted != summarised(view) {
			return fmt.Errorf("the guide counts %d of the summaries' %d rows", admitted, summarised(view))
		}
		return nil
	})
}

// progressed checks that a worker has mapped and learned between two scrapes, and serves a model.
func progressed(before, after metrics, version string) error {
	for _, name := range []string{"otstream_rows_out_total", "otstream_rows_learned_total"} {
		if after.sum(name) <= before.sum(name) {
			return fmt.Errorf("a worker's %s has not risen", name)
		}
	}
	if after.sum("otstream_solver_failures_total") > 0 {
		return errors.New("a worker's splits or refits have failed")
	}
	if !slices.ContainsFunc(after["otstream_model_info"], func(s series) bool { return s.labels["version"] == version }) {
		return fmt.Errorf("a worker does not serve model %s", version)
	}
	return nil
}
