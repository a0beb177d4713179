package cluster

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/changelog"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A KeyLog is a partition of the keys topic. It is a changelog.Log.
type KeyLog struct {
	Client    *kafkaio.Client
	Topic     string
	Partition int
}

// Append is part of changelog.Log.
func (l KeyLog) Append(ctx context.Context, records []kafkaio.Record) error {
	return publish(ctx, l.Client, l.Topic, l.Partition, records...)
}

// From is part of changelog.Log.
func (l KeyLog) From(ctx context.Context, offset int64) iter.Seq2[kafkaio.Record, error] {
	return l.Client.ReadToEnd(ctx, l.Topic, l.Partition, offset)
}

// At is part of changelog.Log.
func (l KeyLog) At(ctx context.Context, offsets []int64) iter.Seq2[kafkaio.Record, error] {
	return l.Client.ReadAt(ctx, l.Topic, l.Partition, offsets)
}

// ReadKeys brings a reader to the end of the keys topic, and reports whether that had anything new. A missing topic has nothing.
func ReadKeys(ctx context.Context, client *kafkaio.Client, topic string, reader *changelog.Reader) (changed bool, _ error) {
	t, err := client.Describe(ctx, topic)
	if err != nil && !errors.Is(err, kafkaio.ErrNoTopic) {
		return false, err
	}
	logs := make([]changelog.Log, t.Partitions)
	for id := range logs {
		logs[id] = KeyLog{client, topic, id}
	}
	return reader.CatchUp(ctx, logs)
}

// StoredKeys reads those of a fleet's keys that are wanted, or all for nil. It fails for a fleet that has no by.
func StoredKeys(ctx context.Context, client *kafkaio.Client, cfg *config.Config, view *state.View, wanted func(string) bool) (*changelog.Reader, error) {
	by := view.Source().Body.By
	if by == "" {
		return nil, fmt.Errorf("fleet %s has no keys (run its workers with --by)", cfg.Name)
	}
	reader := changelog.NewReader(changelog.ScopeOf(view, by), wanted)
	_, err := ReadKeys(ctx, client, cfg.Topics.Keys, reader)
	return reader, err
}

// WithKeys returns a model with some of the fleet's stored keys in place of its own. Its version
// and bytes stay those of the file. It fails if the keys are of other features.
func WithKeys(file *models.File, view *state.View, keys map[string]codec.KeyMap) (*models.File, error) {
	if features := view.Reference().Body.Features; !file.Model.Features.Equal(features) {
		return nil, fmt.Errorf("model %s maps %s, and the fleet's keys are not of those features", file.Version, file.Model.Features)
	}
	with, model := *file, *file.Model
	with.Model, model.By, model.Keys = &model, view.Source().Body.By, keys
	return &with, nil
}

// RestartKey asks a key's owners to make it new. The store must not Follow. The checkpoints are the keys topic's.
func RestartKey(ctx context.Context, store *Store, key string, checkpoints map[int]protocol.Checkpoint) error {
	for {
		record, request := protocol.RestartKey(store.View(), key, checkpoints)
		if err := store.Write(ctx, record); err != nil {
			return err
		}
		view, err := store.CatchUp(ctx)
		if err != nil {
			return err
		}
		// If another operator's write came first, this one does not count.
		landed := func(r state.Restart) bool { return string(r.Key) == key && r.Sequence >= request.Sequence }
		if slices.ContainsFunc(state.Get(view, state.RestartsKey).Body.Keys, landed) {
			return nil
		}
	}
}
