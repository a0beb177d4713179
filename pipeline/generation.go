package pipeline

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/join"
	"github.com/otstream/otstream/internal/fleet/learning"
	"github.com/otstream/otstream/internal/fleet/monitor"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/minibatch"
)

// work runs one generation of the group: a goroutine for each partition and each
// learner, and the refitter's if it falls to this worker.
func (w *worker) work(ctx context.Context, generation *kafkaio.Generation) error {
	settings, owned := protocolSettings(&w.cfg), slices.Sorted(maps.Keys(generation.Offsets))
	w.log.Info("joined the group", zap.Ints("partitions", owned), zap.Bool("refitter", settings.Refits(owned)))
	topics, err := cluster.EnsureTopics(ctx, w.client, w.cfg)
	if err != nil {
		return err
	}
	if len(owned) > 0 {
		// The group may know of added partitions before this broker's metadata does.
		topics.Source.Partitions = max(topics.Source.Partitions, slices.Max(owned)+1)
	} else {
		w.metrics.published.Clear() // or an idle worker would report its last rows for ever
		w.metrics.scores.Clear()
	}
	source, err := describeSource(ctx, w.client, topics.Source)
	if err != nil {
		return err
	}
	if _, err := w.store.Hold(ctx, summariesNeeded(settings, source, owned)); err != nil {
		return err
	}

	group, stop := errgroup.WithContext(ctx)
	drain, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	group.Go(func() error {
		<-stop.Done()
		// Heartbeats may have stopped, so the drain must end well inside the session.
		time.AfterFunc(w.cfg.SessionTimeout/2, abandon)
		return nil
	})
	// A cancellation must not hide the real error of a part that ends later.
	start := func(part func() error) {
		group.Go(func() error {
			if err := part(); !isCancellation(err) {
				return err
			}
			return nil
		})
	}
	inputs := inputs{store: w.store, loader: w.loader, clock: w.clock}
	lag := newLagMeter(w.client, source.Name, w.metrics.lag, w.clock)
	defer w.metrics.lag.Reset()
	start(func() error { return lag.run(stop, owned) })
	start(func() error { return w.keepState(stop, inputs, owned) })
	if slices.Contains(owned, 0) {
		start(func() error { return monitor.KeepHistory(stop, w.observer, w.store, w.log) })
	}
	var ports map[int]*join.Port
	if w.cfg.LateLabels() && len(owned) > 0 {
		var joiner *join.Joiner
		delivered := func(out *delivery.Outbox) { w.metrics.delivered(out, w.log) }
		joiner, ports = join.New(join.Parts{Config: &w.cfg, Log: w.log, Client: w.client, Decoder: w.decoder, Store: w.store, Topics: topics, Delivered: delivered}, owned)
		start(func() error { return joiner.Run(stop) })
	}
	for _, id := range owned {
		log := w.log.With(zap.Int("partition", id))
		parts := learning.Parts{Config: &w.cfg, Log: log, Store: w.store, Budget: w.budget, Metrics: learnerMetrics{w.metrics, w.cfg.Learn.SplitRows}, Now: w.clock.now}
		p := &partition{
			id: id, cfg: &w.cfg, source: source, topics: topics, log: log, metrics: w.metrics, health: w.health, lag: lag, budget: w.budget,
			client: w.client, decoder: w.decoder, generation: generation, store: w.store, inputs: inputs, populations: w.populations,
			learner: learning.NewLearner(parts, id, protocol.NewLearner(settings, source, id)),
		}
		if w.keys != nil {
			p.keys = &partitionKeys{worker: w.keys, id: id, cfg: &w.cfg, client: w.client, decoder: w.decoder, health: w.health, log: log}
		}
		if ports != nil {
			p.labels = &partitionLabels{port: ports[id], learner: p.learner, keys: p.keys, scores: w.metrics.scores}
		}
		start(func() error { return p.run(stop, drain) })
		if !w.cfg.MapOnly {
			start(func() error { return p.learner.Run(drain) })
		}
	}
	if settings.Refits(owned) {
		r := &refitter{
			machine: protocol.NewRefitter(settings, source, w.clock.now()), settings: w.cfg.Learn, log: w.log, metrics: w.metrics,
			budget: w.budget, store: w.store, archive: w.archive(), inputs: inputs, keys: w.keys, reporter: w.reporter,
			target: &targetReader{cfg: &w.cfg, topics: topics, client: w.client, decoder: w.decoder, log: w.log, metrics: w.metrics},
		}
		start(func() error { return r.run(stop) })
		start(func() error { return newModelExpiry(w.store, w.archive(), w.cfg.ModelRetention, w.log).run(stop) })
	}
	return group.Wait()
}

// summariesNeeded lists the partitions whose summaries a worker resumes from, mends or merges.
func summariesNeeded(settings protocol.Settings, source protocol.Topic, owned []int) []int {
	if !settings.Refits(owned) {
		return owned
	}
	return partitionIDs(source.Partitions)
}

func partitionIDs(count int) []int {
	all := make([]int, count)
	for id := range all {
		all[id] = id
	}
	return all
}

// keepState mends the state topic: stale writes to the worker's keys, a current
// model that is gone, and the claim on the source after a reset.
func (w *worker) keepState(ctx context.Context, inputs inputs, owned []int) error {
	for {
		in := inputs.take()
		records := protocolSettings(&w.cfg).Repairs(in.View, owned)
		if len(records) > 0 {
			w.log.Warn("rewrote state that a stale worker had overwritten", zap.Int("keys", len(records)))
		}
		if sequence, due := protocol.Republish(in.Input); due {
			guide, err := state.Payload[minibatch.Guide](in.View.Guide())
			if err != nil {
				return err
			}
			current, err := publishModel(ctx, &w.cfg, w.archive(), w.keys, in.View, guide.Model(), sequence)
			if err != nil {
				return err
			}
			records = append(records, current...)
		}
		if err := w.store.WriteAndSync(ctx, records...); err != nil {
			return err
		}
		if err := w.claimSource(ctx); err != nil {
			return err
		}
		if err := in.wait(ctx, protocol.Wait{Most: millis(time.Hour)}); err != nil {
			return err
		}
	}
}
