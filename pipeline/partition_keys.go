package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/changelog"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/keyed"
	"github.com/otstream/otstream/minibatch"
)

// restoreReport is how often a restore that goes on says so in the log.
const restoreReport = 10 * time.Second

// partitionKeys carries out a partition's actions on its keys. The methods held, drop and checkColumn also take nil.
type partitionKeys struct {
	worker  *workerKeys
	id      int
	cfg     *config.Config
	client  *kafkaio.Client
	decoder *delivery.Decoder
	health  *health
	log     *zap.Logger

	owner *changelog.Owner // nil while the partition has no keys
	// restoring is when a restore began that has not ended, and reported when the log last told of it.
	restoring, reported time.Time
	// lastKey is that of the last row.
	lastKey string
}

func (k *partitionKeys) held() bool { return k != nil && k.owner != nil }

func (k *partitionKeys) drop() {
	if k == nil {
		return
	}
	if k.health.restoring(k.id, time.Time{}, ""); k.owner != nil {
		k.worker.unrank(k.id)
		k.owner.Close()
		k.owner = nil
	}
}

func (k *partitionKeys) restore(ctx context.Context, view *state.View, machine *protocol.Partition) (err error) {
	k.restoring, k.reported = time.Now(), time.Now()
	t := k.cfg.Topics
	k.report("reading " + t.Keys)
	log := cluster.KeyLog{Client: k.client, Topic: t.Keys, Partition: k.id}
	k.owner, err = changelog.Restore(ctx, log, changelog.ScopeOf(view, k.cfg.By), k.worker.limits, k.worker.seeds(view), time.Now().UnixMilli())
	if err != nil {
		return fmt.Errorf("restore from %s/%d: %w", t.Keys, k.id, err)
	}
	_, end, err := k.client.Bounds(ctx, t.Source, k.id)
	if err != nil {
		return fmt.Errorf("find the end of %s: %w", t.Source, err)
	}
	machine.KeysRestored(k.owner.Checkpoint(), end)
	return nil
}

// report tells /readyz, and now and then the log, how far the restore has come.
func (k *partitionKeys) report(step string) {
	if k.health.restoring(k.id, k.restoring, step); time.Since(k.reported) >= restoreReport {
		k.reported = time.Now()
		k.log.Info("still restoring the keys", zap.String("step", step))
	}
}

// tend also ends a restore, since it is the first thing that follows one.
func (k *partitionKeys) tend(ctx context.Context, caughtUp bool) error {
	now := time.Now().UnixMilli()
	err := k.owner.Tend(ctx, now)
	if err == nil && caughtUp {
		err = k.owner.Expire(ctx, now)
	}
	if err != nil {
		return fmt.Errorf("follow %s/%d: %w", k.cfg.Topics.Keys, k.id, err)
	}
	if took := time.Since(k.restoring); !k.restoring.IsZero() {
		k.restoring = time.Time{}
		k.health.restoring(k.id, time.Time{}, "")
		k.worker.restoreTime.Observe(took.Seconds())
		k.log.Info("restored the keys", zap.Int("keys", k.owner.Len()), zap.Duration("took", took))
	}
	if damaged := k.worker.limits.Damaged.Swap(0); damaged > 0 {
		k.log.Error("some keys start anew, since their stored state is damaged", zap.Int64("keys", damaged))
	}
	return nil
}

func (k *partitionKeys) replay(ctx context.Context, a protocol.ReplayKeys, in input, machine *protocol.Partition) error {
	source := k.cfg.Topics.Source
	cursor, bytes := k.client.Cursor(source, k.id, a.From), int64(0)
	for next := a.From; next < a.To; cursor.Recycle() {
		if bytes > a.MostBytes {
			k.log.Warn("the keys skip some messages, since their checkpoint is too far behind the group's offset", zap.Int64("from", next), zap.Int64("to", a.To))
			break
		}
		k.report(fmt.Sprintf("replaying %s, with %d offsets to go", source, a.To-next))
		fetched, err := cursor.Fetch(ctx, idleFetch)
		if err != nil {
			return fmt.Errorf("replay %s: %w", source, err)
		}
		if fetched.Rewound {
			break // as mapping will find
		}
		if fetched.Lost > 0 {
			k.log.Warn("retention deleted some messages that the stored keys had not learned from", zap.Int64("from", next), zap.Int64("offsets", min(fetched.Lost, a.To-next)))
		}
		l, err := k.learning(ctx, in)
		if l == nil {
			return err
		}
		messages, err := k.decoder.Messages(ctx, slices.DeleteFunc(fetched.Records, func(r kafkaio.Record) bool { return r.Offset >= a.To }))
		if err != nil {
			return err
		}
		for _, m := range delivery.Join(messages) {
			m.VisitKeyedRows(l.model, k.cfg, func(rows codec.KeyedRows, offset int64) { l.advance(ctx, rows, offset, nil) })
			bytes += int64(m.Bytes())
		}
		k.worker.replayedRows.Add(float64(l.rows))
		if next = fetched.Next; l.err != nil {
			return l.err
		}
	}
	machine.KeysLearned(bytes, k.owner.Unwritten())
	return nil
}

// mapTo queues the output of a delivery, whose rows the keys learn from.
func (k *partitionKeys) mapTo(ctx context.Context, out *delivery.Outbox, a protocol.Publish, in input, machine *protocol.Partition) error {
	l, err := k.learning(ctx, in)
	if err != nil {
		return err
	}
	var bytes int64
	advance := func(rows codec.KeyedRows, offset int64, mapped *mat.Dense) {
		if a.Orphans {
			offset = -1
		}
		k.countRuns(out, rows.Keys)
		l.advance(ctx, rows, offset, mapped)
	}
	for _, message := range delivery.Join(a.Messages) {
		m := message.(*delivery.Message)
		bytes += int64(m.Bytes())
		switch {
		case l == nil:
			m.MapTo(out, in.model, k.cfg)
		case l.model == in.model.Model:
			m.MapByKeys(out, in.model, k.cfg, func(rows codec.KeyedRows, offset int64) { advance(rows, offset, rows.Mapped) })
		default:
			m.VisitKeyedRows(l.model, k.cfg, func(rows codec.KeyedRows, offset int64) { advance(rows, offset, nil) })
			m.MapTo(out, in.model, k.cfg)
		}
	}
	if l == nil {
		return nil
	}
	k.worker.count(l.counts)
	machine.KeysLearned(bytes, k.owner.Unwritten())
	return l.err
}

func (k *partitionKeys) countRuns(out *delivery.Outbox, keys []string) {
	last := k.lastKey
	for _, key := range keys {
		if key == "" {
			out.Keyless++
		}
		if key == "" || key != last {
			out.KeyRuns++
		}
		last = key
	}
	if last != k.lastKey {
		k.lastKey = strings.Clone(last)
	}
}

// A keyLearning is the keys' work on one delivery.
type keyLearning struct {
	keys   *partitionKeys
	target *keyed.Target
	// model has the shared map, and says which rows count. It is the one that is served if that goes by the keys.
	model *codec.Model
	now   int64

	rows   int
	counts keyed.Counts
	err    error
}

// learning returns nil if a reset has overtaken the input, so that the keys are about to be dropped.
func (k *partitionKeys) learning(ctx context.Context, in input) (*keyLearning, error) {
	target, err := k.worker.targets.await(ctx, in.View)
	if target == nil {
		return nil, err
	}
	l, features := &keyLearning{keys: k, target: target, model: in.model.Model, now: time.Now().UnixMilli()}, in.View.Reference().Body.Features
	if in.View.Pinned() || !l.model.Features.Equal(features) {
		guide, err := state.Payload[minibatch.Guide](in.View.Guide())
		if err != nil {
			return nil, err
		}
		l.model = models.Learned(guide.Model(), features)
		l.model.Markers = models.Markers(k.cfg.Features.MissingValues)
	}
	return l, nil
}

func (l *keyLearning) advance(ctx context.Context, rows codec.KeyedRows, offset int64, mapped *mat.Dense) {
	if l.err != nil {
		return
	}
	k := l.keys
	k.worker.noteNulls(rows.Keys)
	if l.rows == 0 {
		k.worker.place(strings.Clone(rows.Keys[0]), k.id) // one for each delivery is sample enough
	}
	batch := keyed.Batch{X: rows.Raw, Keys: rows.Keys, Labels: rows.Labels, Imputed: rows.Imputed, Offset: offset, Time: l.now}
	c, err := k.owner.Advance(ctx, l.target, keyed.Shared(l.model.Map, l.model.Notes), batch, mapped)
	if err != nil {
		l.err = fmt.Errorf("wake keys from %s/%d: %w", k.cfg.Topics.Keys, k.id, err)
	}
	l.rows, l.counts.Own, l.counts.Refused, l.counts.Refits = l.rows+len(rows.Keys), l.counts.Own+c.Own, l.counts.Refused+c.Refused, l.counts.Refits+c.Refits
}
