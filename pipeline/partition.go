package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// deliveryBytes is about the most input that is mapped between two commits.
const deliveryBytes = 4 << 20

// A partition maps one source partition for one generation of the group.
type partition struct {
	*worker
	log        *zap.Logger
	topics     topics
	generation *kafkaio.Generation
	id         int
	learning   *learning
	survey     survey
	early      recent
	// asked is the backlog that the refitter last heard of, or nil.
	asked        *state.Backlog
	warnedOfJunk bool
}

func newPartition(w *worker, topics topics, generation *kafkaio.Generation, id int) *partition {
	p := &partition{
		worker: w, log: w.log.With(zap.Int("partition", id)), topics: topics, generation: generation, id: id,
		survey: survey{enough: w.cfg.WarmupRows},
	}
	if asked := state.Get(w.board.View(), state.BacklogKey(id)); asked.Found() {
		p.asked = &asked.Body
	}
	p.learning = newLearning(w, p.log, id, topics.source.Partitions)
	return p
}

// run maps until stop ends. What it has begun by then, it finishes under drain.
func (p *partition) run(stop, drain context.Context) error {
	group, stop := errgroup.WithContext(stop)
	group.Go(func() error { return p.learning.run(drain) })
	group.Go(func() error {
		defer p.learning.close()
		start, err := p.start(stop)
		if err == nil && p.cfg.Warmup == "wait" {
			err = p.warmUp(stop, start)
		}
		if err == nil {
			err = p.mapFrom(stop, drain, start)
		}
		if isCancellation(err) {
			return nil // leaves room for an error of the last summary
		}
		return err
	})
	return group.Wait()
}

// start returns the offset to map from.
func (p *partition) start(ctx context.Context) (int64, error) {
	first, end, err := p.client.Bounds(ctx, p.topics.source.Name, p.id)
	if err != nil {
		return 0, fmt.Errorf("find the offsets of %s: %w", p.topics.source.Name, err)
	}
	if p.learning.next > end {
		p.learning.rewind()
	}
	if committed := p.generation.Offsets[p.id]; committed >= 0 {
		return committed, nil
	}
	if latest, found := state.Get(p.board.View(), state.StartKey).Body.Offsets[p.id]; found && p.cfg.From == "latest" {
		return latest, nil
	}
	return first, nil
}

func (p *partition) mapFrom(stop, drain context.Context, offset int64) error {
	label := strconv.Itoa(p.id)
	lag := p.metrics.lag.WithLabelValues(label)
	defer p.metrics.lag.DeleteLabelValues(label)
	f := p.feedFrom(offset)
	pacer, setBehind := newPacer(f), p.turns.watch()
	defer setBehind(false)
	for stop.Err() == nil {
		var err error
		if len(f.queue) == 0 {
			err = p.refill(stop, f, pacer)
		} else {
			var allowed int
			if allowed, err = pacer.allow(stop); allowed > 0 {
				err = p.deliver(drain, f, allowed)
			}
		}
		if err == nil {
			err = p.reportColumns(stop)
		}
		if err != nil {
			return err
		}
		setBehind(f.next < f.end && pacer.lifted)
		lag.Set(float64(max(0, f.end-f.position())))
	}
	return stop.Err()
}

func (p *partition) refill(ctx context.Context, f *feed, pacer *pacer) error {
	if f.next >= f.end {
		if err := pacer.release(ctx); err != nil {
			return err
		}
	}
	if len(p.early.messages) > 0 {
		p.learning.offer(p.newTeaching().lessons)
	}
	if len(p.early.messages) == 0 {
		f.cursor.Recycle() // all is delivered, and lessons are copies
	}
	before := f.next
	if err := f.fetch(ctx, idleFetch); err != nil {
		return err
	}
	if len(f.queue) == 0 && f.next != before {
		// Only markers of transactions or a gap went by; the group's lag should not count them.
		return p.commit(ctx, f.next)
	}
	return nil
}

// deliver maps up to n messages, publishes their output and then commits them.
// A crash between the two repeats output and loses none. Only then do their
// rows reach the learner, so no record is mapped by a model that has seen it.
func (p *partition) deliver(ctx context.Context, f *feed, n int) error {
	model, err := p.serving.model(ctx)
	if err != nil {
		return err
	}
	defer p.health.delivering(p.id)()
	out, teaching := newOutbox(p.topics, p.topics.source.Name, p.id), p.newTeaching()
	used := 0
	for bytes := 0; used < n && bytes < deliveryBytes; used++ {
		m := &f.queue[used]
		f.decode(m)
		teaching.add(m, m.mapTo(out, model, &p.cfg))
		bytes += m.bytes
	}
	oldest := f.queue[0].Time
	f.drop(used)
	if err := out.publish(ctx, p.client); err != nil {
		return err
	}
	if err := p.commit(ctx, f.position()); err != nil {
		return err
	}
	out.count(p.metrics, p.log)
	p.metrics.latency.Observe(max(0, time.Since(oldest).Seconds()))
	p.learning.offer(teaching.lessons)
	return nil
}

func (p *partition) commit(ctx context.Context, next int64) error {
	if err := p.generation.Commit(ctx, p.id, next); err != nil {
		return fmt.Errorf("commit %s/%d: %w", p.topics.source.Name, p.id, err)
	}
	return nil
}

func (p *partition) reportColumns(ctx context.Context) error {
	if record, news := p.survey.report(p.id); news {
		return p.board.Write(ctx, record)
	}
	return nil
}

// ask tells the refitter what waits here, after a summary of all before it.
func (p *partition) ask(ctx context.Context, backlog state.Backlog) error {
	if p.asked != nil && p.asked.Next == backlog.Next && slices.Equal(p.asked.Spans, backlog.Spans) {
		return nil
	}
	if err := p.learning.flush(ctx); err != nil {
		return err
	}
	p.asked = &backlog
	return p.board.Write(ctx, state.BacklogKey(p.id).Record(backlog, nil))
}

// granted counts the queued messages that the refitter has granted.
func (f *feed) granted(view *state.View) int {
	if grant := state.Get(view, state.GrantsKey).Body.Partitions[f.id]; grant.Covers(f.position()) {
		return f.before(grant.To)
	}
	return 0
}
