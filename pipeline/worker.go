package pipeline

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/learning"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/monitor"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A worker is one running process. Its parts get the fields that they use, and never the worker.
type worker struct {
	cfg     config.Config
	log     *zap.Logger
	metrics *metrics
	health  *health
	clock   clock
	budget  *learning.CPUBudget

	observer *monitor.Observer
	reporter *monitor.Reporter

	client  *kafkaio.Client
	store   *cluster.Store
	loader  *modelLoader
	decoder *delivery.Decoder
	// A worker that learns has one of these, according to whether it has a by.
	keys        *workerKeys
	populations *learning.Populations
}

// A clock gives the protocol its time, counted from when the worker started.
type clock struct{ started time.Time }

func (c clock) now() protocol.Millis { return millis(time.Since(c.started)) }

func millis(d time.Duration) protocol.Millis { return protocol.Millis(d.Milliseconds()) }

func protocolSettings(cfg *config.Config) protocol.Settings {
	return protocol.Settings{
		Group: cfg.Group, Map: cfg.Learn.Map, MapOnly: cfg.MapOnly, Passthrough: cfg.Warmup == "passthrough", FromLatest: cfg.From == "latest",
		ExactlyOnce: cluster.ExactlyOnce(cfg),
		WarmupRows:  cfg.WarmupRows, RefitRows: cfg.RefitRows, MaxStaleness: cfg.MaxStaleness, RefitRate: cfg.RefitRate,
		RelearnRows: learning.RelearnRows(cfg), SteadyRows: learning.SteadyRows,
		WarmupTimeout: millis(cfg.WarmupTimeout), RefitInterval: millis(cfg.RefitInterval),
		StalenessTimeout: millis(cfg.StalenessTimeout), SessionTimeout: millis(cfg.SessionTimeout),
		Keyed: cfg.By != "", KeysLiftStaleness: cfg.KeysLiftStaleness(), KeyBytes: cfg.Keys.MaxBytes, KeySleep: millis(cfg.Keys.Sleep),
	}
}

// Run is one worker of the fleet that cfg names. It returns nil once ctx has
// ended and the worker has delivered what it held and left the group. Faults of
// the brokers are retried; any other fault stops it with an error.
func Run(ctx context.Context, cfg config.Config, log *zap.Logger) error {
	if err := cfg.Validate(); err != nil {
		return err
	}
	w := &worker{
		cfg: cfg.Resolved(), log: log, metrics: newMetrics(), health: newHealth(), clock: clock{time.Now()},
		budget: learning.NewCPUBudget(runtime.GOMAXPROCS(0), cfg.RefitInterval/4),
	}
	w.observer = monitor.NewObserver(&w.cfg)
	w.metrics.watchHealth(w.health)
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
	file, err := models.Given(w.cfg)
	if err != nil {
		return err
	}
	if w.decoder, err = delivery.NewDecoder(&w.cfg, w.log); err != nil {
		return err
	}
	if w.client, err = cluster.Dial(ctx, w.cfg, w.log); err != nil {
		return err
	}
	defer w.client.Close()
	topics, err := cluster.EnsureTopics(ctx, w.client, w.cfg)
	if err != nil {
		return err
	}
	if w.store, err = cluster.OpenStore(ctx, w.client, w.cfg.Topics.State); err != nil {
		return err
	}
	w.reporter = &monitor.Reporter{Store: w.store, Log: w.log}
	if err = cluster.CheckState(w.store.View(), w.cfg); err == nil {
		err = w.adopt(file)
	}
	if err != nil {
		w.metrics.draft.failed(&w.cfg, err)
		w.reporter.Refused(ctx, w.report())
		return err
	}
	w.loader = newModelLoader(&w.cfg, w.store, w.archive(), w.metrics, w.log)
	if file != nil && w.cfg.By == "" {
		w.loader.keys.alone = file.Version
	}
	w.metrics.watch(w.store)
	w.health.watch(w.waitingFor, w.store.Silence)

	// The store outlives ctx, since a draining partition still writes its summary.
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.store.Follow(following) })
	group.Go(func() error { return w.loader.run(ctx) })
	if w.cfg.By != "" && !w.cfg.MapOnly {
		w.keys = newWorkerKeys(&w.cfg, w.store, file, w.metrics, w.log)
		group.Go(func() error { return w.keys.targets.run(ctx) })
	} else if !w.cfg.MapOnly {
		w.populations = learning.NewPopulations(&w.cfg, w.log)
	}
	meter := w.metrics.watchOutput(&w.cfg, w.store)
	group.Go(func() error { return meter.run(ctx) })
	if w.cfg.Outcome() != "" {
		scores := w.metrics.watchLabels(&w.cfg, w.store)
		group.Go(func() error { return scores.Run(ctx) })
	}
	// The reporter ends last, when the worker has left the group and knows why.
	reporting, stopReporting := context.WithCancel(context.WithoutCancel(ctx))
	var reporter sync.WaitGroup
	defer reporter.Wait()
	defer stopReporting()
	reporter.Go(func() { _ = w.reporter.Run(reporting, w.report) }) // it returns only the cancellation
	group.Go(func() error { return w.observer.Run(ctx, w.client, w.store) })
	group.Go(func() error {
		defer stopFollowing()
		if err := w.seed(ctx, topics.Source, file); err != nil {
			return err
		}
		return w.participate(ctx)
	})
	if err = group.Wait(); err != nil && !isCancellation(err) {
		w.metrics.draft.failed(&w.cfg, err)
	}
	if errors.Is(err, errNoKeyColumn) {
		return errors.Join(err, w.releaseBy(context.WithoutCancel(ctx)))
	}
	return err
}

func (w *worker) archive() cluster.Archive {
	return cluster.Archive{Client: w.client, Topic: w.cfg.Topics.Models}
}

// describeSource adds the id to what is known of the source topic.
func describeSource(ctx context.Context, client *kafkaio.Client, topic kafkaio.Topic) (protocol.Topic, error) {
	id, err := client.TopicID(ctx, topic.Name)
	return protocol.Topic{Name: topic.Name, ID: id, Partitions: topic.Partitions}, err
}

// participate works through the generations of the consumer group.
func (w *worker) participate(ctx context.Context) error {
	settings := protocolSettings(&w.cfg)
	group, err := w.client.Join(kafkaio.GroupOptions{
		Group: w.cfg.Group, Topic: w.cfg.Topics.Source, SessionTimeout: w.cfg.SessionTimeout,
		UserData: settings.MemberData(), Assign: protocol.Assign,
	})
	if err != nil {
		return err
	}
	defer group.Close()
	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stopWatching()
	watcher.Go(func() { w.watchForStalls(watching, group) })

	for ctx.Err() == nil {
		w.health.setPhase("joining the consumer group")
		generation, err := group.Next(ctx)
		if err != nil {
			return err
		}
		w.metrics.draft.edit(func(r *status.Report) { r.Member = generation.Member() })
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
