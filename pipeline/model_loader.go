package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/state"
)

// A modelLoader fetches each model that the state topic puts in service. Mapping
// only reads its latest result, so a fetch that hangs holds nothing up.
type modelLoader struct {
	cfg     *config.Config
	store   *cluster.Store
	archive cluster.Archive
	metrics *metrics
	log     *zap.Logger
	latest  atomic.Pointer[loaded]

	stored *models.File // the latest model, before the settings were applied to it
	target models.Target
	// reference is the epoch and sequence of the reference that target was taken from.
	reference [2]int64
	keys      frozenKeys
	warned    map[string]bool
}

// loaded is the state of a modelLoader at one moment.
type loaded struct {
	model *models.File // nil before the first
	// missing is the last pointer that led nowhere.
	missing    state.Pointer
	superseded chan struct{}
}

func (l *loaded) lacks(p state.Pointer) bool { return p.Version != "" && p == l.missing }

func newModelLoader(cfg *config.Config, store *cluster.Store, archive cluster.Archive, metrics *metrics, log *zap.Logger) *modelLoader {
	l := &modelLoader{cfg: cfg, store: store, archive: archive, metrics: metrics, log: log, keys: frozenKeys{cfg: cfg, client: archive.Client}, warned: map[string]bool{}}
	l.latest.Store(&loaded{superseded: make(chan struct{})})
	return l
}

func (l *modelLoader) run(ctx context.Context) error {
	for {
		view, changed := l.store.Watch()
		if err := l.load(ctx, view); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-l.keys.due():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// load follows a view's model in service, and its reference and stored keys if the settings need those.
func (l *modelLoader) load(ctx context.Context, view *state.View) error {
	old, wanted := l.latest.Load(), view.InService()
	retargeted, err := l.followReference(view)
	if err != nil {
		return err
	}
	rekeyed, err := l.keys.follow(ctx, view)
	if err != nil {
		return err
	}
	inHand := wanted.Version == "" || old.lacks(wanted) || old.model != nil && old.model.Version == wanted.Version
	if inHand && !retargeted && !rekeyed {
		return nil
	}
	next := &loaded{missing: old.missing, superseded: make(chan struct{})}
	if !inHand {
		if err := l.fetch(ctx, wanted); errors.Is(err, cluster.ErrNoModel) {
			l.log.Error("the model in service is gone from its topic", zap.Error(err))
			next.missing = wanted
		} else if err != nil {
			return err
		}
	}
	if l.stored != nil {
		if next.model, err = l.stored.Serve(l.cfg, l.target); err != nil {
			return err
		}
		next.model = l.keys.addTo(next.model, view)
		l.warnOfGaps(next.model)
	}
	l.latest.Store(next)
	close(old.superseded)
	return nil
}

func (l *modelLoader) fetch(ctx context.Context, wanted state.Pointer) error {
	stored, err := l.archive.Get(ctx, wanted)
	if err != nil {
		return err
	}
	file, err := models.Decode(stored.File)
	if err != nil {
		return fmt.Errorf("model %s: %w", wanted.Version, err)
	}
	if l.stored == nil {
		l.log.Info("serving", zap.String("version", wanted.Version), zap.Stringer("features", file.Model.Features))
	} else {
		l.log.Debug("serving", zap.String("version", wanted.Version))
	}
	l.stored = file
	l.metrics.serve(file.Version, file.Model.Notes)
	return nil
}

// followReference reports whether it took a new target. After a reset the last one stays, as the model does.
func (l *modelLoader) followReference(view *state.View) (changed bool, err error) {
	stored := view.Reference()
	id := [2]int64{stored.Body.TargetEpoch, stored.Body.Sequence}
	known := l.target.Features != nil && id == l.reference
	if known || !stored.Found() || !models.NeedsTarget(l.cfg) {
		return false, nil
	}
	l.reference = id
	l.target, err = cluster.TargetOf(view, l.cfg)
	return true, err
}

// warnOfGaps says, once each, where the settings and a model do not meet.
func (l *modelLoader) warnOfGaps(served *models.File) {
	warn := func(holds bool, message string, fields ...zap.Field) {
		if holds && !l.warned[message] {
			l.warned[message] = true
			l.log.Warn(message, append(fields, zap.String("version", served.Version))...)
		}
	}
	cfg, model := l.cfg, served.Model
	warn(cfg.Annotate && served.Audit.Target == nil, "otstream_novelty is NaN until the fleet has read a target with the features of the model in service")
	warn(cfg.MapOnly && cfg.By != "" && model.By == "" && !l.store.View().Pinned(),
		"neither the fleet nor the model in service has keys yet, and a map-only worker learns none, so the shared map serves all")
	warn(!cfg.MapOnly && len(model.Markers) > len(models.Markers(cfg.Features.MissingValues)),
		"the model in service has markers that this worker was not given, so it learns from them, and its refits drop them (give every worker --missing-value)",
		zap.Strings("markers", model.Markers))
	warn(!cfg.MapOnly && cfg.MaxMove == 0 && model.MaxMove > 0,
		"the model in service has a limit that this worker was not given, so its refits drop it (give every worker --max-move)", zap.Float64("max_move", model.MaxMove))
}
