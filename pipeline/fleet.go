package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A Fleet reads and steers a running fleet through its topics. Each call sees
// the fleet as it is then. It is safe for concurrent use.
type Fleet struct {
	cfg     config.Config
	log     *zap.Logger
	client  *kafkaio.Client
	archive cluster.Archive

	mu    sync.Mutex // held from a read of the state to the write that follows from it
	store *cluster.Store
}

// OpenFleet connects to the fleet that cfg names. It creates no topic.
func OpenFleet(ctx context.Context, cfg config.Config, log *zap.Logger) (*Fleet, error) {
	cfg = cfg.Resolved()
	client, err := cluster.Dial(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	store, err := cluster.OpenExisting(ctx, client, cfg)
	if err != nil {
		client.Close()
		return nil, err
	}
	return &Fleet{cfg: cfg, log: log, client: client, store: store, archive: cluster.Archive{Client: client, Topic: cfg.Topics.Models}}, nil
}

// Close ends the connection.
func (f *Fleet) Close() { f.client.Close() }

func (f *Fleet) view(ctx context.Context) (*state.View, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.store.CatchUp(ctx)
}

// change writes the record that follows from the fleet's present state.
func (f *Fleet) change(ctx context.Context, next func(*state.View) state.Record) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	view, err := f.store.CatchUp(ctx)
	if err != nil {
		return err
	}
	return f.store.Write(ctx, next(view))
}

func (f *Fleet) find(ctx context.Context, version string) (cluster.Stored, error) {
	view, err := f.view(ctx)
	if err != nil {
		return cluster.Stored{}, err
	}
	return f.archive.Find(ctx, f.cfg.Name, view, version)
}

// ModelInfo describes a model.
type ModelInfo struct {
	Version   string    `json:"version"`
	Published time.Time `json:"published,omitzero"`
	Bytes     int       `json:"bytes"`
	// Current marks the newest model that passed the gate. It is in service
	// unless another is Pinned.
	Current bool `json:"current"`
	Pinned  bool `json:"pinned"`
	// Features and Notes, which say what was chosen and why, are left out of a list.
	Features []string          `json:"features,omitempty"`
	Notes    map[string]string `json:"notes,omitempty"`
	// So are Markers and MaxMove, which are as in codec.Model, and the count of the target's rows in the file.
	Markers    []string `json:"markers,omitempty"`
	MaxMove    float64  `json:"max_move,omitempty"`
	TargetRows int      `json:"target_rows,omitempty"`
	// Effects come from DescribeModel and Fleet.Model. ShiftUnit is what they are measured
	// in: "target deviations", or "raw units" for a model that lacks those.
	ShiftUnit string         `json:"shift_unit,omitempty"`
	Effects   []codec.Effect `json:"effects,omitempty"`
}

func (f *Fleet) describe(version string, published time.Time, bytes int) ModelInfo {
	view := f.store.View()
	return ModelInfo{
		Version: version, Published: published, Bytes: bytes,
		Current: version == state.Get(view, state.CurrentKey).Body.Version,
		Pinned:  version == state.Get(view, state.PinKey).Body.Version,
	}
}

// Models lists the models that the fleet still keeps, oldest first.
func (f *Fleet) Models(ctx context.Context) ([]ModelInfo, error) {
	view, err := f.view(ctx)
	if err != nil {
		return nil, err
	}
	kept, err := f.archive.List(ctx, view)
	if err != nil {
		return nil, err
	}
	oldestFirst := func(a, b string) int {
		return cmp.Or(kept[a].Time.Compare(kept[b].Time), cmp.Compare(kept[a].Offset, kept[b].Offset))
	}
	var all []ModelInfo
	for _, version := range slices.SortedFunc(maps.Keys(kept), oldestFirst) {
		all = append(all, f.describe(version, kept[version].Time.Local(), kept[version].Bytes))
	}
	return all, nil
}

// Model describes one model. Here and in Save and Pin, a version may be given
// by a unique start, and "current" is the model in service.
func (f *Fleet) Model(ctx context.Context, version string) (ModelInfo, error) {
	stored, err := f.find(ctx, version)
	if err != nil {
		return ModelInfo{}, err
	}
	file, err := models.Decode(stored.File)
	if err != nil {
		return ModelInfo{}, fmt.Errorf("model %s: %w", stored.Version, err)
	}
	return f.describe(stored.Version, stored.Time, len(stored.File)).withDetails(file).withEffects(file.Model), nil
}

// DescribeModel describes a model file.
func DescribeModel(path string) (ModelInfo, error) {
	file, err := models.Read(path)
	if err != nil {
		return ModelInfo{}, err
	}
	return describeFile(file).withEffects(file.Model), nil
}

func describeFile(file *models.File) ModelInfo {
	return ModelInfo{Version: file.Version, Bytes: len(file.Data)}.withDetails(file)
}

func (m ModelInfo) withDetails(file *models.File) ModelInfo {
	model := file.Model
	m.Features, m.Notes, m.Markers, m.MaxMove = file.Columns(), model.Notes, model.Markers, model.MaxMove
	if model.Target != nil {
		m.TargetRows, _ = model.Target.Rows.Dims()
	}
	return m
}

func (m ModelInfo) withEffects(model *codec.Model) ModelInfo {
	if m.Effects, m.ShiftUnit = model.Effects(), "target deviations"; model.Deviations == nil {
		m.ShiftUnit = "raw units"
	}
	return m
}

// Save writes a model to a file, atomically, and returns its full version.
func (f *Fleet) Save(ctx context.Context, version, path string) (string, error) {
	stored, err := f.find(ctx, version)
	if err != nil {
		return "", err
	}
	return stored.Version, renameio.WriteFile(path, stored.File, 0o666)
}

// Pin holds every worker on a model, and returns its full version. The fleet
// goes on learning, so that Unpin returns to a model that is up to date.
func (f *Fleet) Pin(ctx context.Context, version string) (string, error) {
	stored, err := f.find(ctx, version)
	if err != nil {
		return "", err
	}
	file, err := models.Decode(stored.File)
	if err != nil {
		return "", fmt.Errorf("model %s: %w", stored.Version, err)
	}
	if by := f.store.View().Source().Body.By; by != "" && file.Model.By == "" {
		f.log.Warn("this model has no keys, so the pin turns off every key's own map, and the shared map serves all rows until `otstream model unpin` "+
			"(to freeze the keys, save them with `otstream model get current --all-keys --out F`, and run the workers with --map-only --model F and no pin)", zap.String("by", by))
	}
	return stored.Version, f.change(ctx, pinTo(stored.Pointer))
}

// Unpin returns the fleet to its newest model.
func (f *Fleet) Unpin(ctx context.Context) error { return f.change(ctx, pinTo(state.Pointer{})) }

// mostReleased bounds the ended pins that are remembered.
const mostReleased = 100

func pinTo(to state.Pointer) func(*state.View) state.Record {
	return func(view *state.View) state.Record {
		old, released := state.Get(view, state.PinKey).Body, map[string]time.Time{}
		newestFirst := slices.SortedFunc(maps.Keys(old.Released), func(a, b string) int { return old.Released[b].Compare(old.Released[a]) })
		for _, version := range newestFirst[:min(len(newestFirst), mostReleased)] {
			released[version] = old.Released[version]
		}
		if old.Version != "" {
			released[old.Version] = time.Now()
		}
		return state.PinKey.Record(state.Pin{Pointer: to, Since: time.Now(), Released: released}, nil)
	}
}

// ResetSource forgets all that the fleet has learned of the source, and which
// topic that is. The model in service stays until a new one is fitted.
func (f *Fleet) ResetSource(ctx context.Context) error {
	return f.change(ctx, func(view *state.View) state.Record { return protocol.ResetSource(view, time.Now().UnixMilli()) })
}

// ResetTarget also forgets the reference and the features. The new reference is
// the target rows that are published after the call.
func (f *Fleet) ResetTarget(ctx context.Context) error {
	target, err := f.client.Describe(ctx, f.cfg.Topics.Target)
	if err != nil {
		return err
	}
	ends, err := cluster.EndOffsets(ctx, f.client, target)
	if err != nil {
		return err
	}
	return f.change(ctx, func(view *state.View) state.Record { return protocol.ResetTarget(view, ends, time.Now().UnixMilli()) })
}
