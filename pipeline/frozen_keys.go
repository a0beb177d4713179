package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/changelog"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// frozenKeys follows the maps of a fleet's stored keys for a map-only worker, every refit_interval.
// It reads all partitions, since such a worker may map a topic that is partitioned otherwise.
type frozenKeys struct {
	cfg    *config.Config
	client *kafkaio.Client
	// alone is the version of a model file that was given without a by, which gets no stored keys.
	alone string

	reader *changelog.Reader // nil while no stored keys are to be applied
	read   time.Time
	maps   map[string]codec.KeyMap
}

// due fires when follow should look again.
func (f *frozenKeys) due() <-chan time.Time {
	if f.reader == nil {
		return nil
	}
	return time.After(f.cfg.RefitInterval - time.Since(f.read))
}

// follow reports whether the maps have changed. There are none while a model serves alone.
func (f *frozenKeys) follow(ctx context.Context, view *state.View) (changed bool, err error) {
	by := view.Source().Body.By
	servesAlone := view.Pinned() || f.alone != "" && f.alone == view.InService().Version
	if !f.cfg.MapOnly || by == "" || servesAlone || !view.Reference().Found() {
		changed, f.reader, f.maps = f.reader != nil, nil, nil
		return changed, nil
	}
	if scope := changelog.ScopeOf(view, by); f.reader == nil || f.reader.Scope() != scope {
		f.reader, changed = changelog.NewReader(scope, nil), true
	} else if time.Since(f.read) < f.cfg.RefitInterval {
		return false, nil
	}
	grew, err := cluster.ReadKeys(ctx, f.client, f.cfg.Topics.Keys, f.reader)
	if err != nil {
		return false, fmt.Errorf("read %s: %w", f.cfg.Topics.Keys, err)
	}
	if f.read = time.Now(); changed || grew {
		f.maps = f.reader.Maps()
	}
	return changed || grew, nil
}

// addTo gives a model the stored keys, unless it has its own or other features.
func (f *frozenKeys) addTo(model *models.File, view *state.View) *models.File {
	if f.reader != nil && model.Model.By == "" {
		if with, err := cluster.WithKeys(model, view, f.maps); err == nil {
			return with
		}
	}
	return model
}
