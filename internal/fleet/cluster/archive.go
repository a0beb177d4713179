package cluster

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	modelPrefix = "all/model/"
	// AbandonedAfter is the age from which a model's parts have no writer any more. Put gives
	// up after half of it, which outlasts any quota, and the rest allows for clocks that differ.
	AbandonedAfter = 24 * time.Hour
)

// ErrNoModel means that the models topic does not hold a version.
var ErrNoModel = errors.New("no such model")

// An Archive is the models topic. A key there is all/model/VERSION, and its value a model file.
// One other key has the catalogue.
type Archive struct {
	Client *kafkaio.Client
	Topic  string
}

// A Stored is one record of the archive.
type Stored struct {
	state.Pointer
	Time time.Time
	// File is the model file, or nil where the record deletes the version.
	File []byte
	// Parts counts the records that a file was split into, if it did not fit in one.
	Parts int
}

// Put appends a model file.
func (a Archive) Put(ctx context.Context, version string, file []byte) (state.Pointer, error) {
	offset, err := a.append(ctx, kafkaio.Record{Time: time.Now(), Key: []byte(modelPrefix + version), Value: file})
	return state.Pointer{Version: version, Offset: offset}, err
}

// append returns an offset at or shortly before the record's own.
func (a Archive) append(ctx context.Context, record kafkaio.Record) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, AbandonedAfter/2)
	defer cancel()
	_, end, err := a.Client.Bounds(ctx, a.Topic, 0)
	if err != nil {
		return 0, fmt.Errorf("find the end of %s: %w", a.Topic, err)
	}
	return end, publishInParts(ctx, a.Client, a.Topic, func(_, _ string) int { return 0 }, record)
}

// Delete marks versions, each with its number of parts, for compaction to remove.
func (a Archive) Delete(ctx context.Context, versions map[string]int) error {
	var tombstones []kafkaio.Record
	for version, parts := range versions {
		tombstones = append(tombstones, kafkaio.Record{Key: []byte(modelPrefix + version)})
		for index := range parts {
			tombstones = append(tombstones, kafkaio.Record{Key: []byte(partKey(modelPrefix+version, 0, index))})
		}
	}
	return publish(ctx, a.Client, a.Topic, 0, tombstones...)
}

// Orphans returns the versions that have only parts, none of them written after a horizon, each with
// its number of parts. It reads the topic up to the horizon, and on from there only while it suspects some.
func (a Archive) Orphans(ctx context.Context, horizon time.Time) (map[string]int, error) {
	orphans, spared := map[string]int{}, map[string]bool{}
	for r, err := range a.Client.ReadToEnd(ctx, a.Topic, 0, kafkaio.Earliest) {
		if err != nil {
			return nil, err
		}
		recent := r.Time.After(horizon)
		if recent && len(orphans) == 0 {
			break
		}
		key, _, index, isPart := parsePartKey(r.Key)
		if !isPart {
			key = string(r.Key)
		}
		switch version, isModel := strings.CutPrefix(key, modelPrefix); {
		case !isModel || int64(index) > r.Offset: // not ours: a part follows those before it
		case recent || !isPart:
			spared[version] = true
			delete(orphans, version)
		case !spared[version] && r.Value != nil:
			orphans[version] = max(orphans[version], index+1)
		}
	}
	return orphans, nil
}

// Get returns the model that a pointer names.
func (a Archive) Get(ctx context.Context, p state.Pointer) (Stored, error) {
	for stored, err := range a.From(ctx, p.Offset) {
		if err != nil {
			return stored, err
		}
		if stored.Version == p.Version && stored.File != nil {
			return stored, nil
		}
	}
	return Stored{}, fmt.Errorf("%w in %s: %s", ErrNoModel, a.Topic, p.Version)
}

// From yields the records from an offset to the topic's present end, oldest
// first. An error is the last thing that it yields.
func (a Archive) From(ctx context.Context, offset int64) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		parts := assembler{}
		for record, err := range a.Client.ReadToEnd(ctx, a.Topic, 0, offset) {
			if err != nil {
				yield(Stored{}, err)
				return
			}
			r := parts.add(record)
			version, isModel := strings.CutPrefix(string(r.Key), modelPrefix)
			if r.complete && isModel && !yield(Stored{state.Pointer{Version: version, Offset: r.Offset}, r.Time, r.Value, r.parts}, nil) {
				return
			}
		}
	}
}

// Find returns the model of a version, of its unique start, or of the word
// "current", which stands for the model in service.
func (a Archive) Find(ctx context.Context, fleet string, view *state.View, version string) (Stored, error) {
	if version == "" {
		return Stored{}, fmt.Errorf("%w: the version is empty", config.ErrInvalid)
	}
	matches, err := a.matching(ctx, view, strings.ToLower(version))
	switch {
	case err != nil:
		return Stored{}, err
	case len(matches) == 0:
		return Stored{}, fmt.Errorf("fleet %s has no model %q (`otstream model list` shows those that it keeps)", fleet, version)
	case len(matches) > 1:
		return Stored{}, fmt.Errorf("%q starts %d versions (give more of it)", version, len(matches))
	case matches[0].Version == "":
		return Stored{}, fmt.Errorf("fleet %s has no model yet", fleet)
	}
	return a.Get(ctx, matches[0])
}

func (a Archive) matching(ctx context.Context, view *state.View, start string) (matches []state.Pointer, err error) {
	if start == "current" {
		return []state.Pointer{view.InService()}, nil
	}
	kept, err := a.List(ctx, view)
	for version, listed := range kept {
		if strings.HasPrefix(version, start) {
			matches = append(matches, state.Pointer{Version: version, Offset: listed.Offset})
		}
	}
	return matches, err
}
