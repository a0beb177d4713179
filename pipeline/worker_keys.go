package pipeline

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/changelog"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/keyed"
)

const (
	// reminderInterval is how often a lasting condition of the keys is logged again.
	reminderInterval = 10 * time.Minute
	// placedKeys is how many keys a worker remembers the partition of. A producer that spreads keys spreads most of them.
	placedKeys = 1024
	// manyNullRows is more than a few stray messages without a key hold.
	manyNullRows = 1000
)

// workerKeys is what the partitions of a worker that learns keys share.
type workerKeys struct {
	limits  *changelog.Limits
	targets *keyTargets
	// reminders logs each message at most once in reminderInterval.
	reminders *zap.Logger
	// file is the worker's model file if that has keys, and fileEpoch the epoch in which the worker started.
	file      *codec.Model
	fileEpoch int64

	ownRows, refusedRows, replayedRows, refits prometheus.Counter
	restoreTime                                prometheus.Histogram

	// sawColumn says that by is known to be no mistake, and sawKey that a row has had a key. nullRows came before that.
	sawColumn, sawKey atomic.Bool
	nullRows          atomic.Int64

	mu     sync.Mutex
	places map[string]int
	// ranked has each partition's moves, and its keys that moved most.
	ranked  map[int]status.Keys
	refused time.Time
}

func newWorkerKeys(cfg *config.Config, store *cluster.Store, file *models.File, m *metrics, log *zap.Logger) *workerKeys {
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("otstream_", m.registry))
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	k := &workerKeys{
		limits: changelog.NewLimits(cfg.Keys), targets: newKeyTargets(keyed.Settings{Learn: cfg.Learn, Barycentric: cfg.Keys.Barycentric}, store),
		reminders: reminders(log), fileEpoch: store.View().Reset().Epoch, places: map[string]int{}, ranked: map[int]status.Keys{},

		ownRows:      counter("key_rows_own_total", "Rows that were mapped by their key's own map."),
		refusedRows:  counter("key_rows_refused_total", "Rows that got the shared map, since their key is too long or there is no room for it."),
		replayedRows: counter("key_rows_replayed_total", "Rows that were read again to bring restored keys up to date."),
		refits:       counter("key_refits_total", "Refits of a key's map."),
		restoreTime: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "key_restore_seconds", Help: "Time that restoring a partition's keys took, with the replay.", Buckets: prometheus.ExponentialBuckets(0.001, 2, 20),
		}),
	}
	if file != nil && file.Model.By != "" {
		k.file = file.Model
	}
	gauge := func(name, help string, value func() int64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	gauge("keys_awake", "Keys in the worker's memory.", func() int64 { awake, _, _ := k.limits.Used(); return awake })
	gauge("keys_asleep", "Keys of the worker's partitions that are only in the keys topic.", func() int64 { _, asleep, _ := k.limits.Used(); return asleep })
	gauge("keys_held", "Keys whose map is held through what looks like a real event.", k.limits.Held.Load)
	gauge("keys_bytes", "Memory that the keys take, as keys.max_bytes counts it.", func() int64 { _, _, bytes := k.limits.Used(); return bytes })
	factory.NewCounterFunc(prometheus.CounterOpts{Name: "key_state_bytes_total", Help: "Bytes written to the keys topic."}, func() float64 { return float64(k.limits.Written.Load()) })
	return k
}

func reminders(log *zap.Logger) *zap.Logger {
	return log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, reminderInterval, 1, 0)
	}))
}

// seeds returns the model file's keys, unless they are of other features or a reset has come since the worker started.
func (k *workerKeys) seeds(view *state.View) map[string]codec.KeyMap {
	if k.file == nil || view.Reset().Epoch != k.fileEpoch || !k.file.Features.Equal(view.Reference().Body.Features) {
		return nil
	}
	return k.file.Keys
}

func (k *workerKeys) count(c keyed.Counts) {
	k.ownRows.Add(float64(c.Own))
	k.refits.Add(float64(c.Refits))
	if c.Refused > 0 {
		k.refusedRows.Add(float64(c.Refused))
		k.mu.Lock()
		k.refused = time.Now().UTC().Truncate(time.Second)
		k.mu.Unlock()
		awake, _, bytes := k.limits.Used()
		k.reminders.Warn("some keys get the shared map, since keys.max or keys.max_bytes is reached or they are too long",
			zap.Int64("keys", awake), zap.Int("keys.max", k.limits.Max), zap.Int64("bytes", bytes), zap.Int("keys.max_bytes", k.limits.MaxBytes), zap.Int("longest", keyed.MaxKeyBytes))
	}
}

// rank notes the keys of a partition that moved most. The table and the view must be of one epoch.
func (k *workerKeys) rank(partition int, table *keyed.Table, view *state.View) {
	keys := status.Keys{Moves: status.Moves{}}
	if target, reference := k.targets.latest.Load(), view.Reference(); target.target != nil && reference.Found() && target.epoch == reference.Body.TargetEpoch {
		names := reference.Body.Features.Names()
		for moved := range table.Moves {
			keys.Moves.Add(moved)
		}
		for _, c := range table.Leading(target.target, status.Listed) {
			keys.Leading = append(keys.Leading, status.Key{
				Name: changelog.Spell(c.Key.Name()), Rows: c.Key.Rows(), Held: c.Key.Held(), Moved: c.Key.Moved(),
				Feature: names[c.Feature], Correction: c.Shift, Mean: c.Mean, Deviation: c.Deviation,
			})
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.ranked[partition] = keys
}

func (k *workerKeys) unrank(partition int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.ranked, partition)
}

func (k *workerKeys) report() *status.Keys {
	awake, asleep, _ := k.limits.Used()
	k.mu.Lock()
	defer k.mu.Unlock()
	counts := status.Keys{Awake: awake, Asleep: asleep, Held: k.limits.Held.Load(), Refused: k.refused}
	return status.SumKeys(slices.AppendSeq([]status.Keys{counts}, maps.Values(k.ranked))...)
}

// place notes that a key has come in a partition, and warns if it came in another before.
func (k *workerKeys) place(name string, partition int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch other, known := k.places[name]; {
	case known && other != partition:
		k.places[name] = partition
		k.reminders.Warn("a key comes in two partitions, and has a map in each (have its producer use it as the record's key)",
			zap.String("key", name), zap.Ints("partitions", []int{other, partition}))
	case !known && name != "" && len(name) <= keyed.MaxKeyBytes && len(k.places) < placedKeys:
		k.places[name] = partition
	}
}

// noteNulls warns once many rows have come, and none with a key.
func (k *workerKeys) noteNulls(keys []string) {
	switch {
	case k.sawKey.Load():
	case slices.ContainsFunc(keys, func(key string) bool { return key != "" }):
		k.sawKey.Store(true)
	case k.nullRows.Add(int64(len(keys))) >= manyNullRows:
		k.reminders.Warn("every row so far has a null key, so the shared map serves all (with --by _key, have the producer set the record's key, as `otstream produce --by` does)",
			zap.Int64("rows", k.nullRows.Load()))
	}
}
