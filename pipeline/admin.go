package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A Fleet reads and steers a running fleet through its topics. It sees the
// fleet as it was when opened.
type Fleet struct {
	cfg     config.Config
	client  *kafkaio.Client
	board   *state.Board
	archive state.Archive
}

// OpenFleet connects to the fleet that cfg names. It creates no topic.
func OpenFleet(ctx context.Context, cfg config.Config, log *zap.Logger) (*Fleet, error) {
	cfg = cfg.Resolved()
	client, err := dial(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	f, err := openFleet(ctx, cfg, client)
	if err != nil {
		client.Close()
	}
	return f, err
}

func openFleet(ctx context.Context, cfg config.Config, client *kafkaio.Client) (*Fleet, error) {
	for _, topic := range []string{cfg.Topics.State, cfg.Topics.Models} {
		if _, err := client.Describe(ctx, topic); errors.Is(err, kafkaio.ErrNoTopic) {
			return nil, fmt.Errorf("there is no fleet named %s: topic %s does not exist (check --name)", cfg.Name, topic)
		} else if err != nil {
			return nil, err
		}
	}
	board, err := state.Open(ctx, client, cfg.Topics.State)
	return &Fleet{cfg: cfg, client: client, board: board, archive: state.Archive{Client: client, Topic: cfg.Topics.Models}}, err
}

// Close ends the connection.
func (f *Fleet) Close() { f.client.Close() }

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
}

func (f *Fleet) describe(stored state.Stored) ModelInfo {
	view := f.board.View()
	return ModelInfo{
		Version: stored.Version, Published: stored.Time, Bytes: len(stored.File),
		Current: stored.Version == state.Get(view, state.CurrentKey).Body.Version,
		Pinned:  stored.Version == state.Get(view, state.PinKey).Body.Version,
	}
}

// Models lists the models that the fleet still keeps, oldest first.
func (f *Fleet) Models(ctx context.Context) ([]ModelInfo, error) {
	byVersion := map[string]ModelInfo{}
	for stored, err := range f.archive.From(ctx, kafkaio.Earliest) {
		if err != nil {
			return nil, err
		}
		if byVersion[stored.Version] = f.describe(stored); stored.File == nil {
			delete(byVersion, stored.Version)
		}
	}
	return slices.SortedFunc(maps.Values(byVersion), func(a, b ModelInfo) int { return a.Published.Compare(b.Published) }), nil
}

// find returns the model of a version, of its unique start, or of the word
// "current", which stands for the model in service.
func (f *Fleet) find(ctx context.Context, version string) (state.Stored, error) {
	if version == "" {
		return state.Stored{}, fmt.Errorf("%w: the version is empty", config.ErrInvalid)
	}
	from := state.Pointer{Version: strings.ToLower(version), Offset: kafkaio.Earliest}
	if from.Version == "current" {
		if from = f.board.View().InService(); from.Version == "" {
			return state.Stored{}, fmt.Errorf("fleet %s has no model yet", f.cfg.Name)
		}
	}
	matches := map[string]state.Pointer{}
	for stored, err := range f.archive.From(ctx, from.Offset) {
		if err != nil {
			return stored, err
		}
		if matches[stored.Version] = stored.Pointer; stored.File == nil || !strings.HasPrefix(stored.Version, from.Version) {
			delete(matches, stored.Version)
		}
	}
	if len(matches) > 1 {
		return state.Stored{}, fmt.Errorf("%q starts %d versions (give more of it)", version, len(matches))
	}
	for _, pointer := range matches {
		return f.archive.Get(ctx, pointer)
	}
	return state.Stored{}, fmt.Errorf("fleet %s has no model %q (`otstream model list` shows those that it keeps)", f.cfg.Name, version)
}

// Model describes one model. Here and in Save and Pin, a version may be given
// by a unique start, and "current" is the model in service.
func (f *Fleet) Model(ctx context.Context, version string) (ModelInfo, error) {
	stored, err := f.find(ctx, version)
	if err != nil {
		return ModelInfo{}, err
	}
	file, err := decodeModel(stored.File)
	if err != nil {
		return ModelInfo{}, fmt.Errorf("model %s: %w", stored.Version, err)
	}
	info := f.describe(stored)
	info.Features, info.Notes = columnNames(file.model.Features), file.model.Notes
	return info, nil
}

// DescribeModel describes a model file.
func DescribeModel(path string) (ModelInfo, error) {
	file, err := readModel(path)
	if err != nil {
		return ModelInfo{}, err
	}
	return file.info(), nil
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
	if _, err := decodeModel(stored.File); err != nil {
		return "", fmt.Errorf("model %s: %w", stored.Version, err)
	}
	return stored.Version, f.setPin(ctx, stored.Pointer)
}

// Unpin returns the fleet to its newest model.
func (f *Fleet) Unpin(ctx context.Context) error { return f.setPin(ctx, state.Pointer{}) }

func (f *Fleet) setPin(ctx context.Context, to state.Pointer) error {
	const mostReleased = 100
	old := state.Get(f.board.View(), state.PinKey).Body
	released := map[string]time.Time{}
	newestFirst := slices.SortedFunc(maps.Keys(old.Released), func(a, b string) int { return old.Released[b].Compare(old.Released[a]) })
	for _, version := range newestFirst[:min(len(newestFirst), mostReleased)] {
		released[version] = old.Released[version]
	}
	if old.Version != "" {
		released[old.Version] = time.Now()
	}
	return f.board.Write(ctx, state.PinKey.Record(state.Pin{Pointer: to, Released: released}, nil))
}

// ResetSource forgets all that the fleet has learned of the source. The model
// in service stays until a new one is fitted.
func (f *Fleet) ResetSource(ctx context.Context) error {
	reset := f.board.View().Reset()
	reset.Epoch++
	return f.board.Write(ctx, state.ResetKey.Record(reset, nil))
}

// ResetTarget also forgets the reference and the features. The new reference is
// the target rows that are published after the call.
func (f *Fleet) ResetTarget(ctx context.Context) error {
	target, err := f.client.Describe(ctx, f.cfg.Topics.Target)
	if err != nil {
		return err
	}
	ends, err := endOffsets(ctx, f.client, target)
	if err != nil {
		return err
	}
	old := f.board.View().Reset()
	return f.board.Write(ctx, state.ResetKey.Record(state.Reset{Epoch: old.Epoch + 1, TargetEpoch: old.TargetEpoch + 1, TargetFrom: ends}, nil))
}
