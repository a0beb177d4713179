package state

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const modelPrefix = scope + "model/"

// ErrNoModel means that the models topic does not hold a version.
var ErrNoModel = errors.New("no such model")

// An Archive is the models topic.
type Archive struct {
	Client *kafkaio.Client
	Topic  string
}

// A Stored is one record of the archive.
type Stored struct {
	Pointer
	Time time.Time
	// File is the model file, or nil where the record deletes the version.
	File []byte
}

// Put appends a model file.
func (a Archive) Put(ctx context.Context, version string, file []byte) (Pointer, error) {
	_, end, err := a.Client.Bounds(ctx, a.Topic, 0)
	if err != nil {
		return Pointer{}, fmt.Errorf("find the end of %s: %w", a.Topic, err)
	}
	record := kafkaio.Record{Time: time.Now(), Key: []byte(modelPrefix + version), Value: file}
	return Pointer{Version: version, Offset: end}, publish(ctx, a.Client, a.Topic, record)
}

// Delete marks versions for compaction to remove.
func (a Archive) Delete(ctx context.Context, versions []string) error {
	if len(versions) == 0 {
		return nil
	}
	tombstones := make([]kafkaio.Record, len(versions))
	for i, version := range versions {
		tombstones[i].Key = []byte(modelPrefix + version)
	}
	return publish(ctx, a.Client, a.Topic, tombstones...)
}

// Get returns the model that a pointer names.
func (a Archive) Get(ctx context.Context, p Pointer) (Stored, error) {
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
		for record, err := range a.Client.ReadToEnd(ctx, a.Topic, 0, offset) {
			if err != nil {
				yield(Stored{}, err)
				return
			}
			version, isModel := strings.CutPrefix(string(record.Key), modelPrefix)
			if isModel && !yield(Stored{Pointer{version, record.Offset}, record.Time, record.Value}, nil) {
				return
			}
		}
	}
}
