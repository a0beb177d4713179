package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// OpenExisting reads the state of a fleet that must exist. It creates no topic.
func OpenExisting(ctx context.Context, client *kafkaio.Client, cfg config.Config) (*Store, error) {
	for _, topic := range []string{cfg.Topics.State, cfg.Topics.Models} {
		if _, err := client.Describe(ctx, topic); errors.Is(err, kafkaio.ErrNoTopic) {
			return nil, fmt.Errorf("there is no fleet named %s: topic %s does not exist (check --name)", cfg.Name, topic)
		} else if err != nil {
			return nil, err
		}
	}
	return OpenStore(ctx, client, cfg.Topics.State)
}

// ClaimSource is protocol.ClaimSource for a worker's settings. One that learns
// nothing may apply the fleet's model to any stream.
func ClaimSource(view *state.View, cfg *config.Config) ([]state.Record, error) {
	if cfg.MapOnly {
		return nil, nil
	}
	claim, err := protocol.ClaimSource(cfg.Topics.Source, cfg.By, view)
	if err != nil {
		return nil, fmt.Errorf("%w: fleet %s %w", config.ErrInvalid, cfg.Name, err)
	}
	return claim, nil
}

// CheckState refuses settings that what the fleet has learned does not fit. A
// worker that names no features takes the fleet's.
func CheckState(view *state.View, cfg config.Config) error {
	if cfg.MapOnly {
		if by := view.Source().Body.By; by != "" && cfg.By != "" && by != cfg.By {
			return fmt.Errorf("%w: fleet %s has maps by %q, not by %q (without --by, a map-only worker takes the fleet's)", config.ErrInvalid, cfg.Name, by, cfg.By)
		}
		return nil
	}
	if _, err := ClaimSource(view, &cfg); err != nil {
		return err
	}
	const newTarget = "to change it, stop the workers, run `otstream model reset --target` and publish the target again, or use another --name"
	if reference := view.Reference(); reference.Found() {
		r := reference.Body
		if cfg.Outcome() != r.Label {
			return fmt.Errorf("%w: fleet %s learned with label %q, not %q (%s)", config.ErrInvalid, cfg.Name, r.Label, cfg.Outcome(), newTarget)
		}
		if len(cfg.Features.Names)+len(cfg.Features.Ignore) > 0 || isAmong(r.Features, cfg.Bag) || isAmong(r.Features, cfg.By) {
			features, err := codec.ChooseFeatures(r.Source, r.Target, cfg.Selection())
			if err != nil || !features.Equal(r.Features) {
				return fmt.Errorf("%w: fleet %s learned on the features %s, and these settings choose others (%s)", config.ErrInvalid, cfg.Name, r.Features, newTarget)
			}
		}
	}
	if guide := view.Guide(); guide.Found() && guide.Body.Map != cfg.Learn.Map {
		return fmt.Errorf("%w: fleet %s learned a %s map, not a %s one (to change it, stop the workers and run `otstream model reset --source`)",
			config.ErrInvalid, cfg.Name, guide.Body.Map, cfg.Learn.Map)
	}
	return nil
}

// isAmong says whether a fleet that started without bags or keys took their column for a feature.
func isAmong(features codec.Features, column string) bool {
	return slices.ContainsFunc(features, func(c codec.Column) bool { return strings.EqualFold(c.Name, column) })
}
