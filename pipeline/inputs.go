package pipeline

import (
	"context"
	"time"

	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/protocol"
)

// inputs gathers what the protocol's roles decide from.
type inputs struct {
	store  *cluster.Store
	loader *modelLoader
	clock  clock
}

// An input is a protocol.Input, with the model that it names and the signs that it is out of date.
type input struct {
	protocol.Input
	model                     *models.File
	viewChanged, modelChanged <-chan struct{}
}

func (s inputs) take() input {
	view, viewChanged := s.store.Watch()
	loaded := s.loader.latest.Load()
	in := input{protocol.Input{Now: s.clock.now(), View: view, Missing: loaded.missing}, loaded.model, viewChanged, loaded.superseded}
	if loaded.model != nil {
		in.Loaded = loaded.model.Version
	}
	return in
}

func (in input) wait(ctx context.Context, wait protocol.Wait) error {
	select {
	case <-in.viewChanged:
	case <-in.modelChanged:
	case <-time.After(time.Duration(wait.Most) * time.Millisecond):
	case <-ctx.Done():
	}
	return ctx.Err()
}
