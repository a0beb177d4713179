package cluster

import (
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/minibatch"
)

// TargetOf returns what the fleet's reference, if there is one, lends to a model under some settings.
func TargetOf(view *state.View, cfg *config.Config) (models.Target, error) {
	stored := view.Reference()
	if !stored.Found() || !models.NeedsTarget(cfg) {
		return models.Target{}, nil
	}
	reference, err := state.Payload[minibatch.Reference](stored)
	if err != nil || reference.Rows() == 0 {
		return models.Target{}, err
	}
	return models.NewTarget(cfg, stored.Body.Features, reference), nil
}

// CheckModelFile refuses a worker's model file if it cannot serve as the settings ask.
// A worker that learns will read a target, so its novelty can wait for that.
func CheckModelFile(view *state.View, cfg *config.Config, file *models.File) error {
	target, err := TargetOf(view, cfg)
	switch {
	case err != nil:
	case cfg.MapOnly:
		_, err = file.ServeFully(cfg, target)
	case !state.Get(view, state.CurrentKey).Found(): // or else the file is not used
		_, err = file.Serve(cfg, target)
	}
	return err
}
