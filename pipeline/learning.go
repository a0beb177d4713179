package pipeline

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/minibatch"
)

// learning drives one partition's learner on a goroutine of its own, so that
// mapping waits for it only when it asks to.
type learning struct {
	*worker
	*inbox
	log            *zap.Logger
	id, partitions int

	learner     *minibatch.Learner // nil until the fleet has a reference
	shelf       bagShelf
	targetEpoch int64
	// header describes the learner's rows, and written the last summary.
	header, written state.Summary
	writtenAt       time.Time
	// unreported counts the rows since that summary. reported counts those in
	// summaries since the refit whose sequence number is lastRefit.
	unreported, reported int
	lastRefit            int64
}

func newLearning(w *worker, log *zap.Logger, id, partitions int) *learning {
	stored := state.Get(w.board.View(), state.SummaryKey(id)).Body
	return &learning{
		worker: w, inbox: newInbox(stored.Next), log: log, id: id, partitions: partitions,
		header: stored, written: stored, writtenAt: time.Now(),
	}
}

// run learns until the inbox is closed, and then writes a last summary.
func (l *learning) run(ctx context.Context) error {
	for {
		mail := l.take()
		view := l.board.View()
		if err := l.follow(view); err != nil {
			return err
		}
		l.admit(mail.lessons)
		if err := l.admitBags(ctx, view, mail); err != nil {
			return err
		}
		// A caller that waits for the summary leaves its core free.
		urgent := mail.closed || len(mail.flushes) > 0
		solved, err := l.step(ctx, view, urgent)
		if err != nil || mail.closed {
			return err
		}
		for _, done := range mail.flushes {
			close(done)
		}
		if solved {
			continue
		}
		select {
		case <-l.wake:
		case <-view.Changed():
		case <-time.After(l.cfg.RefitInterval / 4):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// follow starts a learner when the fleet gets its features, and after a reset.
func (l *learning) follow(view *state.View) error {
	reference, reset := view.Reference(), view.Reset()
	if !reference.Found() || l.cfg.MapOnly {
		l.learner = nil
		return nil
	}
	if guide := view.Guide().Body; guide.Sequence != l.lastRefit {
		l.lastRefit, l.reported = guide.Sequence, 0
	}
	if l.learner != nil && l.header.Epoch == reset.Epoch {
		return nil
	}
	stored := view.Summary(l.id)
	resume, err := state.Payload[minibatch.Summary](stored)
	if err != nil {
		return fmt.Errorf("partition %d: %w", l.id, err)
	}
	if stored.Body.Rewinds == l.header.Rewinds {
		// The last owner's final summary may have landed since this one began.
		l.header.Next = max(l.header.Next, stored.Body.Next)
	}
	l.learner = minibatch.NewLearner(l.cfg.Learn, reference.Body.Features.Dims(), l.id, resume)
	l.shelf = bagShelf{}
	l.header.Epoch, l.targetEpoch, l.written, l.unreported = reset.Epoch, reset.TargetEpoch, stored.Body, 0
	return nil
}

func (l *learning) admit(lessons []lesson) {
	for _, lesson := range lessons {
		if lesson.rewind {
			l.header.Rewinds, l.header.Next = l.header.Rewinds+1, 0
			continue
		}
		if l.learner == nil || lesson.targetEpoch != l.targetEpoch || lesson.next <= l.header.Next {
			continue
		}
		if rows := l.shelf.hold(lesson, time.Now()); rows.X != nil {
			l.learner.Admit(rows)
		}
		if lesson.skipped > 0 {
			l.learner.Skip(lesson.skipped)
		}
		l.header.Next = lesson.next
		l.unreported += rowCount(lesson.rows) + lesson.skipped
	}
}

// step solves one split or, when a summary is due, all that wait, and writes it.
func (l *learning) step(ctx context.Context, view *state.View, urgent bool) (solved bool, err error) {
	if l.learner == nil {
		return false, nil
	}
	due := l.unreported > 0 && (urgent || l.due(view))
	for {
		if solved, err = l.solve(ctx, view, due, urgent); err != nil || !due {
			return solved, err
		}
		if !solved {
			return false, l.write(ctx)
		}
	}
}

// due reports whether the refitter can use a summary. Once this partition alone
// has sent enough rows for a refit, more would only be traffic.
func (l *learning) due(view *state.View) bool {
	if view.Guide().Found() && l.reported >= l.cfg.RefitRows {
		return false
	}
	return l.unreported*l.partitions >= l.cfg.RefitRows || time.Since(l.writtenAt) >= l.cfg.RefitInterval
}

func (l *learning) solve(ctx context.Context, view *state.View, flush, urgent bool) (bool, error) {
	guide, err := state.Payload[minibatch.Guide](view.Guide())
	if guide == nil {
		return false, err
	}
	reference, err := state.Payload[minibatch.Reference](view.Reference())
	if err != nil {
		return false, err
	}
	if !urgent {
		end, err := l.turns.take(ctx)
		if err != nil {
			return false, err
		}
		defer end()
	}
	solved, err := l.learner.Learn(ctx, reference, guide, flush)
	if err != nil && ctx.Err() == nil {
		l.metrics.solverFailures.Inc()
		l.log.Warn("a split could not be solved", zap.Error(err))
		return false, nil
	}
	if solved {
		l.metrics.splitsSolved.Inc()
	}
	return solved, err
}

func (l *learning) write(ctx context.Context) error {
	summary := l.learner.Summary()
	payload, err := summary.MarshalBinary()
	if err != nil {
		return err
	}
	l.header.Admitted, l.header.Learned, l.header.Skipped = summary.Counts()
	if err := l.board.Write(ctx, state.SummaryKey(l.id).Record(l.header, payload)); err != nil {
		return err
	}
	skipped := float64(max(0, l.header.Skipped-l.written.Skipped))
	l.metrics.rowsLearned.Add(float64(max(0, l.header.Learned-l.written.Learned)))
	l.metrics.rowsSkipped.Add(skipped)
	l.metrics.splitsSkipped.Add(skipped / float64(l.cfg.Learn.SplitRows))
	l.written, l.writtenAt = l.header, time.Now()
	l.reported, l.unreported = l.reported+l.unreported, 0
	return nil
}
