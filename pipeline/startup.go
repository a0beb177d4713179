package pipeline

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/state"
)

func selection(cfg config.Config) codec.Selection {
	return codec.Selection{Features: cfg.Features.Names, Ignore: cfg.Features.Ignore, Label: cfg.Label, Bag: cfg.Bag}
}

// checkState refuses settings that what the fleet has learned does not fit. A
// worker that names no features takes the fleet's.
func checkState(view *state.View, cfg config.Config) error {
	if cfg.MapOnly {
		return nil
	}
	const newTarget = "to change it, stop the workers, run `otstream model reset --target` and publish the target again, or use another --name"
	if reference := view.Reference(); reference.Found() {
		r := reference.Body
		if cfg.Label != r.Label {
			return fmt.Errorf("%w: fleet %s learned with label %q, not %q (%s)", config.ErrInvalid, cfg.Name, r.Label, cfg.Label, newTarget)
		}
		if len(cfg.Features.Names)+len(cfg.Features.Ignore) > 0 || bagIsAmong(r.Features, cfg) {
			features, err := codec.ChooseFeatures(r.Source, r.Target, selection(cfg))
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

// givenModel returns the model file that the settings name, or nil.
func givenModel(cfg config.Config) (*versioned, error) {
	if cfg.Model == "" {
		return nil, nil
	}
	file, err := readModel(cfg.Model)
	if err != nil {
		return nil, fmt.Errorf("%w: model: %w", config.ErrInvalid, err)
	}
	return file, nil
}

// seed writes what a new fleet starts from, before the worker joins the group.
func (w *worker) seed(ctx context.Context, topics topics, file *versioned) error {
	if w.cfg.From == "latest" && state.Get(w.board.View(), state.StartKey).Body.Group != w.cfg.Group {
		ends, err := endOffsets(ctx, w.client, topics.source)
		if err != nil {
			return err
		}
		if err := w.board.Write(ctx, state.StartKey.Record(state.Start{Group: w.cfg.Group, Offsets: ends}, nil)); err != nil {
			return err
		}
	}
	if file != nil {
		return w.seedModel(ctx, file)
	}
	return nil
}

// seedModel puts the model file in service, unless a learning fleet has a model.
func (w *worker) seedModel(ctx context.Context, file *versioned) error {
	if pinned := w.board.View().InService().Version; w.board.View().Pinned() && pinned != file.version {
		w.log.Warn("a model is pinned, and serves in place of the model file until `otstream model unpin`", zap.String("version", pinned))
	}
	if len(w.cfg.Features.Names)+len(w.cfg.Features.Ignore) == 0 {
		w.cfg.Features.Names = columnNames(file.model.Features)
	}
	current := state.Get(w.board.View(), state.CurrentKey)
	if current.Body.Version == file.version {
		return nil
	}
	if current.Found() && !w.cfg.MapOnly {
		w.log.Info("the fleet has a model, so the model file is not used", zap.String("version", current.Body.Version))
		return nil
	}
	pointer, err := w.archive.Put(ctx, file.version, file.data)
	if err != nil {
		return err
	}
	next := state.Current{Pointer: pointer, Sequence: current.Body.Sequence + 1, Time: time.Now(), FromFile: true}
	return w.board.Write(ctx, state.CurrentKey.Record(next, nil))
}
