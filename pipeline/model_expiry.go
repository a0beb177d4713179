package pipeline

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// orphansEvery spaces the searches for the parts of unfinished models, which are rare and may take a read of the whole topic.
const orphansEvery = time.Hour

// A modelExpiry deletes models that left service longer ago than model_retention.
// It walks the models topic once, staying that long behind its end. It also deletes
// the parts of a model whose writer died before the manifest, and has the catalogue kept up.
type modelExpiry struct {
	store     *cluster.Store
	archive   cluster.Archive
	retention time.Duration
	log       *zap.Logger

	next int64
	// last is the newest model walked past. It left service when the next came.
	last string
	// ended holds the models walked past and not yet deleted, each with the
	// last time that it is known to have served.
	ended map[string]time.Time
	parts map[string]int
	// searched is when orphans were last looked for.
	searched time.Time
}

func newModelExpiry(store *cluster.Store, archive cluster.Archive, retention time.Duration, log *zap.Logger) *modelExpiry {
	return &modelExpiry{store: store, archive: archive, retention: retention, log: log, next: kafkaio.Earliest, ended: map[string]time.Time{}, parts: map[string]int{}}
}

func (j *modelExpiry) run(ctx context.Context) error {
	cataloguer := cluster.Cataloguer{Archive: j.archive, Store: j.store}
	for {
		select {
		case <-time.After(min(time.Minute, j.retention/4)):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := j.sweep(ctx, time.Now()); err != nil {
			return err
		}
		if err := cataloguer.Update(ctx, time.Now()); err != nil {
			return err
		}
	}
}

func (j *modelExpiry) sweep(ctx context.Context, now time.Time) error {
	horizon := now.Add(-j.retention)
	for stored, err := range j.archive.From(ctx, j.next) {
		if err != nil {
			return err
		}
		if stored.Time.After(horizon) {
			break
		}
		j.next = stored.Offset + 1
		if stored.File == nil {
			continue
		}
		if j.last != "" && j.ended[j.last].Before(stored.Time) {
			j.ended[j.last] = stored.Time
		}
		j.last, j.parts[stored.Version] = stored.Version, max(j.parts[stored.Version], stored.Parts)
	}

	expired, err := j.orphans(ctx, now)
	if err != nil {
		return err
	}
	view, err := j.store.Sync(ctx)
	if err != nil {
		return err
	}
	pin, current := state.Get(view, state.PinKey).Body, state.Get(view, state.CurrentKey).Body
	// A worker that misses the model in service may be about to write it again.
	delete(expired, pin.Version)
	delete(expired, current.Version)
	for version, served := range j.ended {
		if version == pin.Version || version == current.Version {
			j.ended[version] = now
		} else if !served.After(horizon) && !pin.Released[version].After(horizon) {
			expired[version] = j.parts[version]
			delete(j.parts, version)
			delete(j.ended, version)
		}
	}
	if len(expired) > 0 {
		j.log.Debug("deleting old models", zap.Int("models", len(expired)))
	}
	return j.archive.Delete(ctx, expired)
}

// orphans stays behind the retention as well, where few models are left to read.
func (j *modelExpiry) orphans(ctx context.Context, now time.Time) (map[string]int, error) {
	if now.Sub(j.searched) < orphansEvery {
		return map[string]int{}, nil
	}
	j.searched = now
	return j.archive.Orphans(ctx, now.Add(-max(j.retention, cluster.AbandonedAfter)))
}
