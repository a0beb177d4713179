package pipeline

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// adopt makes the model file's markers and limit the worker's, so that the models
// that follow it have them too. It refuses a file that cannot serve as the settings ask.
func (w *worker) adopt(file *models.File) error {
	if file == nil {
		return nil
	}
	if err := cluster.CheckModelFile(w.store.View(), &w.cfg, file); err != nil {
		return err
	}
	w.cfg.Features.MissingValues = models.Markers(w.cfg.Features.MissingValues, file.Model.Markers)
	w.cfg.MaxMove = cmp.Or(w.cfg.MaxMove, file.Model.MaxMove)
	return nil
}

// seed writes what a new fleet starts from, before the worker joins the group.
func (w *worker) seed(ctx context.Context, topic kafkaio.Topic, file *models.File) error {
	if err := w.claimSource(ctx); err != nil {
		return err
	}
	source, err := describeSource(ctx, w.client, topic)
	if err != nil {
		return err
	}
	if settings := protocolSettings(&w.cfg); settings.NeedsStart(w.store.View(), source) {
		ends, err := cluster.EndOffsets(ctx, w.client, topic)
		if err != nil {
			return err
		}
		if err := w.store.Write(ctx, settings.Start(w.store.View(), source, ends)...); err != nil {
			return err
		}
	}
	if file != nil {
		return w.seedModel(ctx, file)
	}
	return nil
}

// claimSource returns once the fleet is tied to this worker's source. It fails if
// another worker has tied it to another, be it a moment earlier.
func (w *worker) claimSource(ctx context.Context) error {
	for {
		claim, err := cluster.ClaimSource(w.store.View(), &w.cfg)
		if err != nil || claim == nil {
			return err
		}
		if err := w.store.WriteAndSync(ctx, claim...); err != nil {
			return err
		}
	}
}

// seedModel puts the model file in service, unless a learning fleet has a model.
func (w *worker) seedModel(ctx context.Context, file *models.File) error {
	if pinned := w.store.View().InService().Version; w.store.View().Pinned() && pinned != file.Version {
		w.log.Warn("a model is pinned, and serves in place of the model file until `otstream model unpin`", zap.String("version", pinned))
	}
	if len(w.cfg.Features.Names)+len(w.cfg.Features.Ignore) == 0 {
		w.cfg.Features.Names = file.Columns()
	}
	current := state.Get(w.store.View(), state.CurrentKey)
	if current.Body.Version == file.Version {
		return nil
	}
	if current.Found() && !w.cfg.MapOnly {
		w.log.Info("the fleet has a model, so the model file is not used", zap.String("version", current.Body.Version))
		return nil
	}
	pointer, err := w.archive().Put(ctx, file.Version, file.Data)
	if err != nil {
		return err
	}
	next := state.Current{Pointer: pointer, Sequence: current.Body.Sequence + 1, Time: time.Now(), FromFile: true}
	return w.store.Write(ctx, state.CurrentKey.Record(next, nil))
}
