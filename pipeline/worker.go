package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A worker is what the parts of one running process share.
type worker struct {
	cfg     config.Config
	log     *zap.Logger
	metrics *metrics
	health  *health
	client  *kafkaio.Client
	board   *state.Board
	archive state.Archive
	serving *serving
	turns   *turns
}

// Run is one worker of the fleet that cfg names. It returns nil once ctx has
// ended and the worker has delivered what it held and left the group. Faults of
// the brokers are retried; any other fault stops it with an error.
func Run(ctx context.Context, cfg config.Config, log *zap.Logger) error {
	if err := cfg.Validate(); err != nil {
		return err
	}
	w := &worker{
		cfg: cfg.Resolved(), log: log, metrics: newMetrics(), health: newHealth(),
		turns: newTurns(runtime.GOMAXPROCS(0), cfg.RefitInterval/4),
	}
	stopHTTP, err := w.serveHTTP()
	if err != nil {
		return err
	}
	defer stopHTTP()
	// Inside, a stop is always a cancellation, and a passed deadline a fault.
	inner, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	err = w.run(inner)
	if ctx.Err() != nil && (err == nil || isCancellation(err)) {
		log.Info("stopped")
		return nil
	}
	return err
}

func isCancellation(err error) bool { return errors.Is(err, context.Canceled) }

func (w *worker) run(ctx context.Context) error {
	file, err := givenModel(w.cfg)
	if err != nil {
		return err
	}
	if w.client, err = dial(ctx, w.cfg, w.log); err != nil {
		return err
	}
	defer w.client.Close()
	topics, err := ensureTopics(ctx, w.client, w.cfg)
	if err != nil {
		return err
	}
	if w.board, err = state.Open(ctx, w.client, w.cfg.Topics.State); err != nil {
		return err
	}
	if err := checkState(w.board.View(), w.cfg); err != nil {
		return err
	}
	w.archive = state.Archive{Client: w.client, Topic: w.cfg.Topics.Models}
	w.serving = &serving{worker: w}
	w.metrics.watch(w.board)
	w.health.watch(w.waitingFor)

	// The board outlives ctx, since a draining partition still writes its summary.
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.board.Follow(following) })
	group.Go(func() error { return w.serving.follow(ctx) })
	group.Go(func() error {
		defer stopFollowing()
		if err := w.seed(ctx, topics, file); err != nil {
			return err
		}
		return w.participate(ctx)
	})
	return group.Wait()
}

// participate works through the generations of the consumer group.
func (w *worker) participate(ctx context.Context) error {
	group, err := w.client.Join(kafkaio.GroupOptions{Group: w.cfg.Group, Topic: w.cfg.Topics.Source, SessionTimeout: w.cfg.SessionTimeout})
	if err != nil {
		return err
	}
	defer group.Close()
	for ctx.Err() == nil {
		w.health.setPhase("joining the consumer group")
		generation, err := group.Next(ctx)
		if err != nil {
			return fmt.Errorf("join group %s: %w", w.cfg.Group, err)
		}
		w.health.setPhase("")
		w.metrics.rebalances.Inc()
		generation.Run(func(over context.Context) {
			stop, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(over, cancel)()
			err = w.work(stop, generation)
		})
		if err != nil && !isCancellation(err) && !errors.Is(err, kafkaio.ErrFenced) {
			return err
		}
	}
	return ctx.Err()
}

// work runs one generation's partitions, and the refitter beside partition 0.
func (w *worker) work(ctx context.Context, generation *kafkaio.Generation) error {
	owned := slices.Sorted(maps.Keys(generation.Offsets))
	refits := slices.Contains(owned, 0) && !w.cfg.MapOnly
	w.log.Info("joined the group", zap.Ints("partitions", owned), zap.Bool("refitter", refits))
	topics, err := ensureTopics(ctx, w.client, w.cfg)
	if err != nil {
		return err
	}
	if len(owned) > 0 {
		// The group may know of added partitions before this broker's metadata does.
		topics.source.Partitions = max(topics.source.Partitions, slices.Max(owned)+1)
	}
	if _, err := w.board.Sync(ctx); err != nil {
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
	var keys []string
	for _, id := range owned {
		keys = append(keys, string(state.SummaryKey(id)))
		p := newPartition(w, topics, generation, id)
		start(func() error { return p.run(stop, drain) })
	}
	if refits {
		keys = append(keys, string(state.ReferenceKey), string(state.GuideKey), string(state.CurrentKey))
		start(func() error { return newRefitter(w, topics).run(stop) })
		start(func() error { return newJanitor(w).run(stop) })
	}
	start(func() error { return w.repair(stop, keys) })
	return group.Wait()
}

// repair undoes stale writes to the keys that this worker owns.
func (w *worker) repair(ctx context.Context, keys []string) error {
	for {
		view := w.board.View()
		repaired, err := w.board.Repair(ctx, keys)
		if err != nil {
			return err
		}
		if repaired > 0 {
			w.log.Warn("rewrote state that a stale worker had overwritten", zap.Int("keys", repaired))
		}
		if err := awaitChange(ctx, view, time.Hour); err != nil {
			return err
		}
	}
}

// awaitChange waits until there is a newer view, or for at most the given time.
func awaitChange(ctx context.Context, view *state.View, most time.Duration) error {
	select {
	case <-view.Changed():
	case <-time.After(most):
	case <-ctx.Done():
	}
	return ctx.Err()
}
