package learning

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/minibatch"
)

// A Store is the state topic.
type Store interface {
	Watch() (*state.View, <-chan struct{})
	Write(ctx context.Context, records ...state.Record) error
}

// Metrics counts a learner's work.
type Metrics interface {
	SplitEnded(err error)
	Summarised(learned, skipped int64)
}

// Parts are what a worker lends to each of its learners.
type Parts struct {
	Config  *config.Config
	Log     *zap.Logger
	Store   Store
	Budget  *CPUBudget
	Metrics Metrics
	Now     func() protocol.Millis
}

// A Learner carries out the decisions of a protocol.Learner on a goroutine of its
// own, so that mapping waits for it only when it asks to.
type Learner struct {
	Parts
	id      int
	machine *protocol.Learner
	inbox   *inbox
	checker checker

	core    *minibatch.Learner
	driver  minibatch.Driver
	bags    openBags
	written state.Summary // the last header
}

// NewLearner returns the learner of a source partition.
func NewLearner(parts Parts, id int, machine *protocol.Learner) *Learner {
	l := &Learner{Parts: parts, id: id, machine: machine, inbox: newInbox()}
	l.driver = minibatch.Driver{Settings: parts.Config.Learn, OnSplit: func(err error) {
		if l.Metrics.SplitEnded(err); err != nil {
			l.Log.Warn("a split could not be solved", zap.Error(err))
		}
	}}
	return l
}

// Flush returns once all that was offered is in a written summary.
func (l *Learner) Flush(ctx context.Context) error {
	done := make(chan struct{})
	l.inbox.post(func(p *pending) { p.flushes = append(p.flushes, done) })
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close makes Run write a last summary, and return.
func (l *Learner) Close() { l.inbox.post(func(p *pending) { p.closed = true }) }

// Run learns what is offered, until Close.
func (l *Learner) Run(ctx context.Context) error {
	for {
		offered := l.inbox.take()
		view, changed := l.Store.Watch()
		solved, err := l.step(ctx, view, offered)
		if err == nil {
			err = l.writeJoin(ctx, offered.closed)
		}
		if err != nil || offered.closed {
			return err
		}
		for _, done := range offered.flushes {
			close(done)
		}
		if solved {
			continue
		}
		rest := l.Config.RefitInterval / 4
		if l.machine.AwaitsLabelGap() {
			rest = min(rest, labelTick)
		}
		select {
		case <-l.inbox.wake:
		case <-changed:
		case <-time.After(rest):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// step admits rows, and then solves one split or, when a summary is due or awaited, all that wait.
func (l *Learner) step(ctx context.Context, view *state.View, offered pending) (solved bool, err error) {
	if l.machine.Follow(l.Now(), view) {
		if err := l.restart(view); err != nil {
			return false, err
		}
	}
	if !l.machine.Active() {
		return false, nil
	}
	if err := Load(&l.driver, view); err != nil {
		return false, err
	}
	l.admit(offered.rows)
	l.admitLabels(offered.labels)
	l.admitBags(ctx, protocol.PhaseOf(view), offered)

	// A caller that waits for the summary leaves its core free.
	urgent, release := offered.closed || len(offered.flushes) > 0, func() {}
	if !urgent {
		if release, err = l.Budget.Take(ctx); err != nil {
			return false, err
		}
	}
	due := l.machine.SummaryDue(l.Now(), view, urgent)
	if !due && !urgent {
		defer release()
		return l.driver.Solve(ctx, l.core)
	}
	summary, err := l.driver.Summarise(ctx, l.core)
	if release(); err != nil || !due {
		return false, err
	}
	return false, l.write(ctx, summary)
}

// Load gives a driver the view's reference and guide.
func Load(driver *minibatch.Driver, view *state.View) (err error) {
	if driver.Reference, err = state.Payload[minibatch.Reference](view.Reference()); err == nil {
		driver.Guide, err = state.Payload[minibatch.Guide](view.Guide())
	}
	return err
}

func (l *Learner) restart(view *state.View) error {
	stored := view.Summary(l.id)
	resume, err := state.Payload[minibatch.Summary](stored)
	if err != nil {
		return fmt.Errorf("partition %d: %w", l.id, err)
	}
	l.core = minibatch.NewLearner(l.Config.Learn, view.Reference().Body.Features.Dims(), l.id, resume)
	l.bags, l.written = openBags{}, stored.Body
	return nil
}

func (l *Learner) admit(offered []offeredRows) {
	for _, c := range offered {
		if l.machine.Admit(c.lineage, c.next) {
			l.take(l.bags.hold(c, time.Now()))
			l.core.Skip(c.skipped)
			l.machine.Count(c.skipped)
		}
	}
}

// take is the only way of rows into the learner, so that each counts once.
func (l *Learner) take(rows minibatch.Rows) {
	if rows.X != nil {
		l.core.Admit(rows)
		l.machine.Count(Count(rows))
	}
}

func (l *Learner) write(ctx context.Context, summary *minibatch.Summary) error {
	sections, payload, err := summary.MarshalParts()
	if err != nil {
		return err
	}
	admitted, learned, skipped := summary.Counts()
	header := l.machine.Summarised(l.Now(), admitted, learned, skipped, summary.LateLabels())
	header.Sections = sections
	if err := l.Store.Write(ctx, state.SummaryKey(l.id).Record(header, payload)); err != nil {
		return err
	}
	l.Metrics.Summarised(max(0, learned-l.written.Learned), max(0, skipped-l.written.Skipped))
	l.written = header
	return nil
}
