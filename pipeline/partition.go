package pipeline

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/learning"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// idleFetch is how long a fetch at the head of the stream waits for data.
const idleFetch = 500 * time.Millisecond

// sampleGap spaces out the copies of a backlog's rows for the figures, which otherwise take a twentieth of the mapping's time.
const sampleGap = 250 * time.Millisecond

// A partition carries out the actions of a protocol.Partition.
type partition struct {
	id     int
	cfg    *config.Config
	source protocol.Topic
	topics cluster.Topics

	log     *zap.Logger
	metrics *metrics
	health  *health
	lag     *lagMeter
	budget  *learning.CPUBudget

	client     *kafkaio.Client
	decoder    *delivery.Decoder
	generation *kafkaio.Generation
	store      *cluster.Store
	inputs     inputs
	learner    *learning.Learner
	// These may be nil, as the worker's are.
	keys        *partitionKeys
	populations *learning.Populations
	labels      *partitionLabels

	committer committer
	machine   *protocol.Partition
	cursor    *kafkaio.Cursor
	memory    delivery.Memory // for decoded events, which last as long as their records
	// published is the delivery that the next commit covers.
	published *published
	// sampled is when the figures last got the partition's rows.
	sampled time.Time
}

// published is a delivery whose output the brokers have acknowledged.
type published struct {
	out    *delivery.Outbox
	oldest time.Time
}

// run maps until stop ends. A delivery that it has begun by then, it finishes under drain.
func (p *partition) run(stop, drain context.Context) error {
	defer p.learner.Close()
	committed, err := p.takeOver(stop)
	if err != nil {
		return err
	}
	first, end, err := p.client.Bounds(stop, p.source.Name, p.id)
	if err != nil {
		return fmt.Errorf("find the offsets of %s: %w", p.source.Name, err)
	}
	offsets := protocol.Offsets{First: first, Committed: committed.Next, End: end}
	p.machine = protocol.NewPartition(protocolSettings(p.cfg), p.source, p.id, p.store.View(), offsets)
	if committed.Next = p.machine.Committed(); p.machine.Recovered() {
		p.log.Warn("the group has no committed offset, as after offsets.retention.minutes without workers, so the partition resumes from the fleet's own copy", zap.Int64("offset", committed.Next))
	}
	if p.cursor = p.client.Resume(p.source.Name, p.id, committed); cluster.ExactlyOnce(p.cfg) {
		p.cursor.FetchBytes = protocol.TransactionBytes
	}
	p.lag.committed(p.id, p.machine.Committed())
	setBehind := p.budget.Reporter()
	defer setBehind(false)
	defer p.keys.drop()
	for stop.Err() == nil {
		ctx, in := stop, p.inputs.take()
		if err := p.labels.take(drain, in, p.machine); err != nil {
			return err
		}
		for _, action := range p.machine.Step(in.Input, p.lag.watermark(p.id)) {
			switch action.(type) {
			case protocol.Publish, protocol.WriteKeys:
				ctx = drain
			case protocol.Fetch:
				ctx = stop
			}
			if err := p.do(ctx, action, in); err != nil && (!isCancellation(err) || !protocol.Optional(action)) {
				return err
			}
		}
		setBehind(p.machine.CatchingUp())
	}
	if err := p.labels.take(drain, p.inputs.take(), p.machine); err != nil {
		return err
	}
	for _, action := range p.machine.Stop(p.inputs.clock.now()) {
		if err := p.do(drain, action, input{}); err != nil {
			return err
		}
	}
	return stop.Err()
}

func (p *partition) do(ctx context.Context, action protocol.Action, in input) error {
	switch a := action.(type) {
	case protocol.Seek:
		p.cursor.MoveTo(a.Offset)
	case protocol.Fetch:
		return p.fetch(ctx, a, in)
	case protocol.Publish:
		return p.publish(ctx, a, in)
	case protocol.Commit:
		return p.commit(ctx, a.Next)
	case protocol.Learn:
		p.learner.Offer(a)
	case protocol.Check:
		rows, changed, err := p.learner.Check(a, in.View)
		p.machine.Checked(a, rows, changed)
		return err
	case protocol.Flush:
		return p.learner.Flush(ctx)
	case protocol.Write:
		return p.store.Write(ctx, a.Records...)
	case protocol.Warn:
		p.warn(a, in)
	case protocol.Wait:
		return in.wait(ctx, a)
	default:
		return p.doForKeys(ctx, action, in)
	}
	return nil
}

func (p *partition) doForKeys(ctx context.Context, action protocol.Action, in input) (err error) {
	switch a := action.(type) {
	case protocol.DropKeys:
		p.keys.drop()
	case protocol.RestoreKeys:
		err = p.keys.restore(ctx, in.View, p.machine)
	case protocol.ReplayKeys:
		err = p.keys.replay(ctx, a, in, p.machine)
	case protocol.RestartKeys:
		defer p.health.waiting(p.id, p.cfg.Topics.Keys)()
		err = p.keys.owner.Restart(ctx, a.Keys)
	case protocol.WriteKeys:
		defer p.health.waiting(p.id, p.cfg.Topics.Keys)()
		if err = p.keys.owner.Write(ctx, a.Checkpoint); err == nil {
			p.labels.keysWritten()
		}
		p.machine.KeysWritten()
	case protocol.TendKeys:
		defer p.health.waiting(p.id, p.cfg.Topics.Keys)()
		err = p.keys.tend(ctx, p.machine.CaughtUp(p.inputs.clock.now()))
		p.keys.worker.rank(p.id, p.keys.owner.Table(), in.View)
	default:
		panic(fmt.Sprintf("a partition cannot carry out %T", a))
	}
	return err
}

func (p *partition) fetch(ctx context.Context, a protocol.Fetch, in input) error {
	var wait time.Duration
	if a.Block {
		wait = idleFetch
	}
	if a.Recycle {
		p.cursor.Recycle()
	}
	p.memory.Reset(a.Recycle)
	fetched, err := p.cursor.Fetch(ctx, wait)
	if err != nil {
		return fmt.Errorf("read %s: %w", p.source.Name, err)
	}
	if fetched.Lost > 0 && !p.topics.Source.Compacted { // compaction leaves each key its last record
		p.metrics.lostOffsets.Add(float64(fetched.Lost))
		p.metrics.draft.lost(fetched.Lost)
		p.log.Error("retention deleted source messages before they were mapped", zap.Int64("from", p.machine.Committed()), zap.Int64("offsets", fetched.Lost))
	}
	if fetched.Rewound {
		p.log.Error("the source partition was created anew or truncated, so it is read again from where it differs",
			zap.Int64("committed", p.machine.Committed()), zap.Int64("from", firstOffset(fetched)))
	}
	decoded, err := p.decoder.MessagesIn(ctx, fetched.Records, &p.memory)
	if err != nil {
		return err
	}
	messages := make([]protocol.Message, len(decoded))
	for i, m := range decoded {
		messages[i] = m
	}
	if err := p.keys.checkColumn(ctx, in.View, p.source, messages); err != nil {
		return err
	}
	p.machine.Fetched(p.inputs.clock.now(), protocol.Fetched{
		Messages: messages, Next: fetched.Next, End: fetched.End, Rewound: fetched.Rewound, TopicID: p.cursor.TopicID(),
	})
	return nil
}

func firstOffset(f kafkaio.Fetched) int64 {
	if len(f.Records) == 0 {
		return f.Next
	}
	return f.Records[0].Offset
}

func (p *partition) publish(ctx context.Context, a protocol.Publish, in input) error {
	defer p.health.delivering(p.id)()
	messages, model := delivery.Join(a.Messages), in.model
	p.meter() // a delivery that no commit followed
	out := delivery.NewOutbox(p.topics.Mapped, p.topics.Dead, p.source.Name, p.id)
	out.Messages = len(a.Messages)
	if p.keys.held() {
		if err := p.keys.mapTo(ctx, out, a, in, p.machine); err != nil {
			return err
		}
	} else {
		for _, m := range messages {
			m.(*delivery.Message).MapTo(out, model, p.cfg)
		}
	}
	if err := out.Publish(ctx, p.committer); err != nil {
		return err
	}
	if a.Orphans { // no commit follows
		if err := p.committer.End(ctx); err != nil {
			return err
		}
	}
	if a.Steady {
		p.learner.Pass(out.RowsOut)
		p.metrics.rowsSteady.Add(float64(out.RowsOut))
	}
	if !p.machine.Behind() || time.Since(p.sampled) >= sampleGap {
		p.metrics.published.Add(messages, model)
		p.sampled = time.Now()
	}
	p.metrics.scores.AddPublished(a.Messages, a.Learned, model)
	p.populations.Observe(in.Now, a.Messages, model)
	p.published = &published{out, time.UnixMilli(a.Messages[0].Timestamp())}
	return nil
}

func (p *partition) commit(ctx context.Context, next int64) error {
	defer p.health.delivering(p.id)()
	if err := p.committer.Commit(ctx, kafkaio.Position{Next: next, Epoch: p.cursor.Epoch()}); err != nil {
		return fmt.Errorf("commit %s/%d: %w", p.source.Name, p.id, err)
	}
	p.lag.committed(p.id, next)
	p.meter()
	return nil
}

// meter enters the last delivery in the metrics, once.
func (p *partition) meter() {
	if p.published != nil {
		p.metrics.delivered(p.published.out, p.log)
		p.metrics.latency.Observe(max(0, time.Since(p.published.oldest).Seconds()))
		p.published = nil
	}
}

func (p *partition) warn(w protocol.Warn, in input) {
	switch w.Condition {
	case protocol.NoRows:
		if err := w.Message.(*delivery.Message).Err(); err != nil {
			p.metrics.draft.unreadableSource(err)
			p.log.Warn("some source messages cannot be decoded, and will go to the dead topic after the warm-up", zap.Int64("offset", w.Message.Offset()), zap.Error(err))
		}
	case protocol.StreamOutruns:
		p.log.Warn("the source grows faster than the fleet learns, so max_staleness is lifted until it slows")
	case protocol.RefitterSilent:
		p.log.Warn("the refitter is silent, so max_staleness is lifted until it answers", zap.Duration("waited", p.cfg.StalenessTimeout))
	case protocol.ModelLate:
		p.log.Warn("the model in service cannot be loaded yet, so the one before it maps on", zap.String("wanted", in.View.InService().Version), zap.String("serving", in.Loaded))
	}
}
