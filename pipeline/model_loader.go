package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/state"
)

// A modelLoader fetches each model that the state topic puts in service. Mapping
// only reads its latest result, so a fetch that hangs holds nothing up.
type modelLoader struct {
	store   *cluster.Store
	archive cluster.Archive
	metrics *metrics
	log     *zap.Logger
	latest  atomic.Pointer[loaded]
}

// loaded is the state of a modelLoader at one moment.
type loaded struct {
	model *models.File // nil before the first
	// missing is the last pointer that led nowhere.
	missing    state.Pointer
	superseded chan struct{}
}

func (l *loaded) lacks(p state.Pointer) bool { return p.Version != "" && p == l.missing }

func newModelLoader(store *cluster.Store, archive cluster.Archive, metrics *metrics, log *zap.Logger) *modelLoader {
	l := &modelLoader{store: store, archive: archive, metrics: metrics, log: log}
	l.latest.Store(&loaded{superseded: make(chan struct{})})
	return l
}

func (l *modelLoader) run(ctx context.Context) error {
	for {
		view, changed := l.store.Watch()
		if err := l.load(ctx, view.InService()); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *modelLoader) load(ctx context.Context, wanted state.Pointer) error {
	old := l.latest.Load()
	if wanted.Version == "" || old.lacks(wanted) || old.model != nil && old.model.Version == wanted.Version {
		return nil
	}
	next := &loaded{model: old.model, missing: old.missing, superseded: make(chan struct{})}
	switch stored, err := l.archive.Get(ctx, wanted); {
	case errors.Is(err, cluster.ErrNoModel):
		l.log.Error("the model in service is gone from its topic", zap.Error(err))
		next.missing = wanted
	case err != nil:
		return err
	default:
		if next.model, err = models.Decode(stored.File); err != nil {
			return fmt.Errorf("model %s: %w", wanted.Version, err)
		}
		if old.model == nil {
			l.log.Info("serving", zap.String("version", wanted.Version), zap.Stringer("features", next.model.Model.Features))
		} else {
			l.log.Debug("serving", zap.String("version", wanted.Version))
		}
		l.metrics.serve(next.model.Version, next.model.Model.Notes)
	}
	l.latest.Store(next)
	close(old.superseded)
	return nil
}
