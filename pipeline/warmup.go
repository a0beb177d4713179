package pipeline

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
)

// warmupPoll is how often a partition looks for new messages during warm-up.
const warmupPoll = 100 * time.Millisecond

// warmUp returns once a model is in service. Until then it reads ahead from an
// offset, without committing, and hands the learner what the refitter grants.
func (p *partition) warmUp(ctx context.Context, offset int64) error {
	var f *feed
	for {
		view := p.board.View()
		if model, err := p.serving.model(ctx); model != nil || err != nil {
			return err
		}
		if !p.cfg.MapOnly {
			if f == nil {
				f = p.feedFrom(max(offset, p.learning.next))
			}
			if granted := f.granted(view); granted > 0 && view.Reference().Found() {
				p.readAhead(f, granted)
			}
			if err := p.offerAhead(ctx, f); err != nil {
				return err
			}
		}
		if err := awaitChange(ctx, view, warmupPoll); err != nil {
			return err
		}
	}
}

func (p *partition) readAhead(f *feed, n int) {
	t := p.newTeaching()
	for i := range n {
		f.decode(&f.queue[i])
		t.add(&f.queue[i], 0)
	}
	f.drop(n)
	p.learning.offer(t.lessons)
}

// offerAhead reports the rows that warm-up could use next.
func (p *partition) offerAhead(ctx context.Context, f *feed) error {
	ahead, err := p.lookPastJunk(ctx, f)
	if err == nil && ahead.whole {
		if err = f.fetch(ctx, 0); err == nil {
			ahead, err = p.lookPastJunk(ctx, f)
		}
	}
	if err != nil {
		return err
	}
	if err := p.reportColumns(ctx); err != nil {
		return err
	}
	return p.ask(ctx, ahead.backlog)
}

// lookPastJunk is lookAhead without the messages that have no rows to give, which
// could otherwise fill its sight. Warm-up commits nothing, so they are delivered later.
func (p *partition) lookPastJunk(ctx context.Context, f *feed) (outlook, error) {
	for {
		ahead, err := f.lookAhead(ctx, p.cfg.WarmupRows)
		queued := len(f.queue)
		f.queue = slices.DeleteFunc(f.queue, func(m message) bool {
			if m.err != nil && !p.warnedOfJunk {
				p.warnedOfJunk = true
				p.log.Warn("some source messages cannot be decoded, and will go to the dead topic after the warm-up",
					zap.Int64("offset", m.Offset), zap.Error(m.err))
			}
			return m.err != nil || m.batch != nil && m.batch.Rows() == 0
		})
		if err != nil || len(f.queue) == queued {
			return ahead, err
		}
	}
}

// recent holds the last messages that were sent on before the fleet had
// features, so that a model can be fitted without waiting for further rows.
type recent struct {
	messages    []message
	rows, bytes int
}

func (r *recent) keep(m message, rows int) {
	r.messages, r.rows, r.bytes = append(r.messages, m), r.rows+m.rows(), r.bytes+m.bytes
	for len(r.messages) > 1 && (r.rows-r.messages[0].rows() >= rows || r.bytes > lookAheadBytes) {
		r.rows, r.bytes = r.rows-r.messages[0].rows(), r.bytes-r.messages[0].bytes
		r.messages[0] = message{}
		r.messages = r.messages[1:]
	}
}

func (r *recent) take() []message {
	messages := r.messages
	*r = recent{}
	return messages
}
