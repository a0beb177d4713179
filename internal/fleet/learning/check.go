package learning

import (
	"slices"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/numeric/steady"
	"github.com/otstream/otstream/minibatch"
)

// SteadyRows is protocol.Settings.SteadyRows.
const SteadyRows = steady.MostRows

// RelearnRows is protocol.Settings.RelearnRows. Bags are labels that no check can see.
func RelearnRows(cfg *config.Config) int {
	if cfg.MapOnly || cfg.Bag != "" || cfg.StalenessGiven() {
		return 0
	}
	return steady.RelearnHalfLives * cfg.Learn.HalfLife
}

// mostGaps are the steady runs by which a late label's age is corrected. A label from before them all is of other sensors.
const mostGaps = 64

// A checker is the part of a learner that runs on its partition's goroutine.
type checker struct {
	watch steady.Watch
	// epoch is that of the rows which the watch remembers.
	epoch int64
	gaps  gaps
}

// Check carries out an action, on the partition's goroutine. A labelled row counts as a change, since only the learner can tell what it shows.
func (l *Learner) Check(a protocol.Check, view *state.View) (rows int, changed bool, err error) {
	c, features := &l.checker, view.Reference().Body.Features
	if c.follow(view.Reset().Epoch); a.Start {
		guide, err := state.Payload[minibatch.Guide](view.Guide())
		if err != nil {
			return 0, false, err
		}
		c.watch.Start(features.Dims(), func() *steady.Baseline { return steady.NewBaseline(guide.Sample()) })
	}
	for _, m := range delivery.Join(a.Messages) {
		size, _ := m.Size()
		if seen, changed := c.add(l.completeRows(m.(*delivery.Message), features)); changed {
			return rows + seen, true, nil
		}
		rows += size
	}
	return rows, c.watch.Changed(), nil
}

func (c *checker) add(rows minibatch.Rows) (seen int, changed bool) {
	if at := slices.IndexFunc(rows.Labels, func(label string) bool { return label != "" }); at >= 0 {
		return at, true
	}
	if rows.X == nil {
		return 0, false
	}
	return c.watch.Add(rows.X)
}

func (c *checker) follow(epoch int64) {
	if c.epoch != epoch {
		*c = checker{epoch: epoch}
	}
}

// Pass notes rows that were mapped and are not offered, on the partition's goroutine.
func (l *Learner) Pass(rows int) { l.checker.gaps.pass(int64(rows)) }

// A gap is some rows that passed the learner by, and those that it was offered after them.
type gap struct{ passed, offered int64 }

// gaps are oldest first.
type gaps []gap

func (g *gaps) pass(rows int64) {
	if n := len(*g); n == 0 || (*g)[n-1].offered > 0 {
		*g = append((*g)[max(0, n+1-mostGaps):], gap{})
	}
	(*g)[len(*g)-1].passed += rows
}

func (g gaps) offer(rows int64) {
	if len(g) > 0 {
		g[len(g)-1].offered += rows
	}
}

// offeredAmong returns how many of the partition's last rows the learner was offered, which is their age by its clock.
func (g gaps) offeredAmong(last int64) (offered int64) {
	for _, gap := range slices.Backward(g) {
		offered += min(last, gap.offered)
		last = max(0, last-gap.offered-gap.passed)
	}
	return offered + last
}
