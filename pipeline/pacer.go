package pipeline

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/internal/fleet/state"
)

// leastHeadRows may always wait behind a message without making it a backlog.
const leastHeadRows = 64

// A pacer keeps a partition with a backlog from running ahead of learning, which
// would map a year of drift with its first day's model. It goes in rounds: ask
// the refitter, map what it grants, hand in a summary, and ask again.
type pacer struct {
	*feed
	// news is the last seen of the refitter's round, guide and reference, and
	// heard is when. It starts anew with each wait.
	news  [3]int64
	heard time.Time
	// silent is set from a timeout to the next news.
	silent bool
	race   race
	// lifted is set while the bound does not apply.
	lifted bool
}

func newPacer(f *feed) *pacer { return &pacer{feed: f} }

// allow returns how many queued messages may be mapped now. When that is none,
// it has waited a while for news.
func (p *pacer) allow(ctx context.Context) (int, error) {
	view, now := p.board.View(), time.Now()
	news := [3]int64{state.Get(view, state.GrantsKey).Body.Round, view.Guide().Body.Sequence, view.Reference().Body.Sequence}
	if news != p.news || p.heard.IsZero() {
		p.silent = p.silent && news == p.news
		p.news, p.heard = news, now
	}
	if p.race.observe(now, p.cfg.StalenessTimeout/(2*lossesToLift), p.position(), p.end) {
		p.log.Warn("the source grows faster than the fleet learns, so max_staleness is lifted until it slows")
	}
	p.lifted = p.cfg.MapOnly || p.cfg.MaxStaleness == 0 || view.Pinned() || view.InService().Version == "" || p.silent || p.race.lost()
	if p.lifted {
		return p.all(ctx)
	}
	// Rows that the learner has had cannot improve the model by waiting.
	if n := max(p.before(p.learning.next), p.granted(view)); n > 0 {
		p.heard = time.Time{}
		return n, nil
	}
	if len(p.queue) == 1 && p.next >= p.end {
		return p.all(ctx)
	}
	headRows := max(p.cfg.MaxStaleness/p.topics.source.Partitions, leastHeadRows)
	p.decode(&p.queue[0])
	ahead, err := p.lookAhead(ctx, max(p.cfg.MaxStaleness, p.cfg.WarmupRows, p.queue[0].rows()+headRows+1))
	if err != nil {
		return 0, err
	}
	if ahead.whole && ahead.behind <= headRows {
		return p.all(ctx)
	}
	if now.Sub(p.heard) > p.cfg.StalenessTimeout {
		p.log.Warn("the refitter is silent, so max_staleness is lifted until it answers", zap.Duration("waited", now.Sub(p.heard)))
		p.silent = true
		return p.all(ctx)
	}
	return 0, p.wait(ctx, view, ahead.backlog)
}

func (p *pacer) wait(ctx context.Context, view *state.View, backlog state.Backlog) error {
	p.race.waited = true
	if err := p.ask(ctx, backlog); err != nil {
		return err
	}
	return awaitChange(ctx, view, min(time.Second, p.cfg.StalenessTimeout))
}

func (p *pacer) all(ctx context.Context) (int, error) {
	if err := p.release(ctx); err != nil {
		return 0, err
	}
	return len(p.queue), nil
}

// release tells the refitter not to wait for this partition.
func (p *pacer) release(ctx context.Context) error {
	p.heard = time.Time{}
	if p.asked == nil || len(p.asked.Spans) == 0 {
		return nil
	}
	p.asked = &state.Backlog{Next: p.position()}
	return p.board.Write(ctx, state.BacklogKey(p.id).Record(*p.asked, nil))
}
