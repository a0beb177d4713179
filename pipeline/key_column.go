package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
)

const (
	// tailMessages is how many of each partition's last messages are searched for the column of keys.
	tailMessages = 16
	// mostNamed bounds the columns that an error lists.
	mostNamed = 32
)

var errNoKeyColumn = errors.New("the source has no column")

// checkColumn fails if by names a column that neither some fetched messages nor the source's last ones have.
// It does so only before the fleet is Tracking, and before the worker has seen the column. It takes nil.
func (k *partitionKeys) checkColumn(ctx context.Context, view *state.View, source protocol.Topic, messages []protocol.Message) error {
	if k == nil || k.cfg.By == delivery.RecordKey || k.worker.sawColumn.Load() {
		return nil
	}
	var names []string
	has := func(m *delivery.Message) bool {
		batch, err := m.Batch()
		if err != nil || batch.Rows() == 0 {
			return false
		}
		names = batch.Names()
		return m.HasColumn(k.cfg.By)
	}
	found := protocol.PhaseOf(view) == protocol.Tracking
	for _, m := range messages {
		found = found || has(m.(*delivery.Message))
	}
	if !found && names == nil {
		return nil
	}
	// A backlog may be from before the producers added the column.
	for id := 0; id < source.Partitions && !found; id++ {
		first, end, err := k.client.Bounds(ctx, source.Name, id)
		if err != nil {
			return fmt.Errorf("find the offsets of %s: %w", source.Name, err)
		}
		for m, err := range k.decoder.Each(ctx, k.client.ReadToEnd(ctx, source.Name, id, max(first, end-tailMessages))) {
			if err != nil {
				return fmt.Errorf("read %s: %w", source.Name, err)
			}
			found = found || has(m)
		}
	}
	if found {
		k.worker.sawColumn.Store(true)
		return nil
	}
	listed := fmt.Sprintf("%.80q", names[:min(len(names), mostNamed)])
	if len(names) > mostNamed {
		listed += fmt.Sprintf(" and %d more", len(names)-mostNamed)
	}
	return fmt.Errorf("%w: %w %q: the messages of %s have %s (give --by one of those, or %s for the record's key)",
		config.ErrInvalid, errNoKeyColumn, k.cfg.By, source.Name, listed, delivery.RecordKey)
}

// releaseBy unties a fleet that is warming up from the worker's by, so that a corrected one
// is not refused. Call it once the worker's parts have ended, since they would tie it again.
func (w *worker) releaseBy(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	view, err := w.store.CatchUp(ctx)
	if err != nil || view.Source().Body.By != w.cfg.By || protocol.PhaseOf(view) == protocol.Tracking {
		return err
	}
	return w.store.Write(ctx, protocol.ResetSource(view, view.Reset().Millis))
}
