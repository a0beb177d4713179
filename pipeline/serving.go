package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/internal/fleet/state"
)

// serving holds the model that the state topic puts in service.
type serving struct {
	*worker
	loaded atomic.Pointer[versioned]
	// missing is the last pointer that led nowhere.
	missing atomic.Pointer[state.Pointer]
	loading sync.Mutex
}

// model returns the model in service, or nil before there is one. It is at
// least as new as any view that the caller has seen.
func (s *serving) model(ctx context.Context) (*versioned, error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	wanted, loaded := s.board.View().InService(), s.loaded.Load()
	if wanted.Version == "" || s.lacks(wanted) || loaded != nil && loaded.version == wanted.Version {
		return loaded, nil
	}
	stored, err := s.archive.Get(ctx, wanted)
	if errors.Is(err, state.ErrNoModel) {
		s.log.Error("the model in service is gone from its topic", zap.Error(err))
		s.missing.Store(&wanted)
		return loaded, nil
	}
	if err != nil {
		return nil, err
	}
	model, err := decodeModel(stored.File)
	if err != nil {
		return nil, fmt.Errorf("model %s: %w", wanted.Version, err)
	}
	if loaded == nil {
		s.log.Info("serving", zap.String("version", model.version), zap.Stringer("features", model.model.Features))
	} else {
		s.log.Debug("serving", zap.String("version", model.version))
	}
	s.loaded.Store(model)
	s.metrics.serve(model.version, model.model.Notes)
	return model, nil
}

// lacks reports whether the models topic was found not to hold a model.
func (s *serving) lacks(p state.Pointer) bool {
	missing := s.missing.Load()
	return missing != nil && *missing == p
}

// follow loads each model as it is announced, so that an idle worker is ready.
func (s *serving) follow(ctx context.Context) error {
	for {
		view := s.board.View()
		if _, err := s.model(ctx); err != nil {
			return err
		}
		if err := awaitChange(ctx, view, time.Hour); err != nil {
			return err
		}
	}
}
