package topics

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/changelog"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/keyed"
)

// A StoredKey is one of a fleet's keys, as of its partition's last checkpoint. Its Recipe is "none" while the shared map serves it.
type StoredKey struct {
	models.KeyInfo
	Held     bool      `json:"held"`
	LastSeen time.Time `json:"last_seen"`
	// Partitions have a map for it. The figures are of the first, where it was seen last.
	Partitions []int `json:"partitions"`
}

// storedKeys is a fleet with some of its keys read.
type storedKeys struct {
	client *kafkaio.Client
	store  *cluster.Store
	reader *changelog.Reader
}

func withStoredKeys(ctx context.Context, cfg config.Config, wanted func(string) bool, log *zap.Logger, use func(storedKeys) error) (err error) {
	var s storedKeys
	if s.client, err = cluster.Dial(ctx, cfg, log); err != nil {
		return err
	}
	defer s.client.Close()
	if s.store, err = cluster.OpenExisting(ctx, s.client, cfg); err != nil {
		return err
	}
	if s.reader, err = cluster.StoredKeys(ctx, s.client, &cfg, s.store.View(), wanted); err != nil {
		return err
	}
	return use(s)
}

func (s storedKeys) model(ctx context.Context, cfg config.Config, version string) (*models.File, error) {
	stored, err := cluster.Archive{Client: s.client, Topic: cfg.Topics.Models}.Find(ctx, cfg.Name, s.store.View(), version)
	if err != nil {
		return nil, err
	}
	return models.Decode(stored.File)
}

func only(key string) func(string) bool { return func(name string) bool { return name == key } }

// Keys lists a fleet's stored keys, with those that moved most first. Here and below, the settings must be resolved.
func Keys(ctx context.Context, cfg config.Config, log *zap.Logger) ([]StoredKey, error) {
	keys := []StoredKey{}
	err := withStoredKeys(ctx, cfg, nil, log, func(s storedKeys) error {
		for name, k := range s.reader.Keys() {
			info := models.KeyInfo{Key: name, Recipe: "none", Rows: k.Rows, Moved: k.Moved}
			if k.Map != nil {
				info.Recipe = string(k.Map.Recipe)
			}
			keys = append(keys, StoredKey{info, k.Held, time.UnixMilli(k.Seen).UTC(), k.Partitions})
		}
		return nil
	})
	slices.SortFunc(keys, func(a, b StoredKey) int { return cmp.Or(cmp.Compare(b.Moved, a.Moved), cmp.Compare(a.Key, b.Key)) })
	return keys, err
}

// ModelWithKey returns one of a fleet's models, with the map that is stored for one key as
// its only one. A model that came with a map for that key is returned as it is.
func ModelWithKey(ctx context.Context, cfg config.Config, version, key string, log *zap.Logger) (file *models.File, err error) {
	err = withStoredKeys(ctx, cfg, only(key), log, func(s storedKeys) error {
		if file, err = s.model(ctx, cfg, version); err != nil || file.Model.Keys[key].Map != nil {
			return err
		}
		switch k, found := s.reader.Keys()[key]; {
		case !found:
			return fmt.Errorf("fleet %s has stored no key %.80q (`otstream model keys` lists them; a new one is stored within minutes)", cfg.Name, key)
		case k.Map == nil:
			return fmt.Errorf("key %.80q has no map of its own after %d rows, so the shared map serves it", key, k.Rows)
		case len(k.Partitions) > 1:
			log.Warn("the key has a map in several partitions, and this is the one that was used last", zap.Ints("partitions", k.Partitions))
		}
		file, err = cluster.WithKeys(file, s.store.View(), s.reader.Maps())
		return err
	})
	return file, err
}

// SaveKey writes what ModelWithKey returns to a file, atomically, and returns that file's version.
func SaveKey(ctx context.Context, cfg config.Config, version, key, path string, log *zap.Logger) (string, error) {
	file, err := ModelWithKey(ctx, cfg, version, key, log)
	if err != nil {
		return "", err
	}
	return saveModel(file, path)
}

// SaveAllKeys is SaveKey with every stored map in place of any that the model has. It also returns their number.
func SaveAllKeys(ctx context.Context, cfg config.Config, version, path string, log *zap.Logger) (saved string, keys int, err error) {
	err = withStoredKeys(ctx, cfg, nil, log, func(s storedKeys) error {
		file, err := s.model(ctx, cfg, version)
		if err == nil {
			file, err = cluster.WithKeys(file, s.store.View(), s.reader.Maps())
		}
		if err != nil {
			return err
		}
		keys = len(file.Model.Keys)
		saved, err = saveModel(file, path)
		return err
	})
	return saved, keys, err
}

// saveModel encodes a model anew, since its keys are not in the file's bytes.
func saveModel(file *models.File, path string) (version string, err error) {
	if file, err = models.Encode(file.Model); err != nil {
		return "", err
	}
	return file.Version, renameio.WriteFile(path, file.Data, 0o666)
}

// RestartKey makes the fleet forget what it has learned of one key: at once, or when a worker next runs.
func RestartKey(ctx context.Context, cfg config.Config, key string, log *zap.Logger) error {
	if key == "" || len(key) > keyed.MaxKeyBytes {
		return fmt.Errorf("%w: a key has 1 to %d bytes", config.ErrInvalid, keyed.MaxKeyBytes)
	}
	return withStoredKeys(ctx, cfg, only(key), log, func(s storedKeys) error {
		if len(s.reader.Keys()) == 0 {
			log.Warn("the fleet has stored no such key, so nothing changes unless the key is only minutes old (`otstream model keys` lists them)")
		}
		return cluster.RestartKey(ctx, s.store, key, s.reader.Checkpoints())
	})
}
