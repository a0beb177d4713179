package cluster

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/otstream/otstream/internal/fleet/state"
)

const (
	catalogueKey    = "all/catalogue"
	catalogueFormat = 1
)

// A Listed is what a catalogue says of a model.
type Listed struct {
	Offset int64     `json:"offset"`
	Time   time.Time `json:"time"`
	Bytes  int       `json:"bytes"`
}

// A catalogue lists, by version, the models that the topic's records before offset Next leave. It is a
// checkpoint: a reader goes on from there, so it is as good whoever has written models since.
type catalogue struct {
	Format  int               `json:"format"`
	TopicID string            `json:"topic_id,omitempty"`
	Next    int64             `json:"next"`
	Models  map[string]Listed `json:"models"`

	// stored and storedBytes are the time and size of its last copy in the topic, if there is one.
	stored      time.Time
	storedBytes int
	// unlistedBytes is the size of the models and tombstones that have come since.
	unlistedBytes int
}

// List returns the models that the archive keeps, by version. It reads the last
// catalogue and the models since, or all models if no catalogue will do.
func (a Archive) List(ctx context.Context, view *state.View) (map[string]Listed, error) {
	c, err := a.storedCatalogue(ctx, view)
	if err == nil {
		err = a.update(ctx, &c)
	}
	return c.Models, err
}

// storedCatalogue returns the zero catalogue if there is none that this release can read.
func (a Archive) storedCatalogue(ctx context.Context, view *state.View) (catalogue, error) {
	pointer := state.Get(view, state.CatalogueKey)
	if !pointer.Found() {
		return catalogue{}, nil
	}
	parts := assembler{}
	for record, err := range a.Client.ReadToEnd(ctx, a.Topic, 0, pointer.Body.Offset) {
		if err != nil {
			return catalogue{}, err
		}
		if wholeKey(record.Key) != catalogueKey {
			continue
		}
		r := parts.add(record)
		c := catalogue{stored: r.Time, storedBytes: len(r.Value)}
		if r.complete && json.Unmarshal(r.Value, &c) == nil && c.Format == catalogueFormat {
			return c, nil
		}
	}
	return catalogue{}, nil
}

// update brings a catalogue to the topic's end, from the topic's start if it cannot go on from where it is.
func (a Archive) update(ctx context.Context, c *catalogue) error {
	id, err := a.Client.TopicID(ctx, a.Topic)
	if err != nil {
		return err
	}
	if c.Models != nil && c.TopicID == id {
		if missed, err := a.extend(ctx, c); err != nil || !missed {
			return err
		}
	}
	c.Format, c.TopicID, c.Next, c.Models = catalogueFormat, id, 0, map[string]Listed{}
	_, err = a.extend(ctx, c)
	return err
}

// extend takes in the records from c.Next on. It reports whether it may have missed a change: a record
// that compaction has removed may have been a tombstone, and a model's parts may start before c.Next.
func (a Archive) extend(ctx context.Context, c *catalogue) (missed bool, err error) {
	_, end, err := a.Client.Bounds(ctx, a.Topic, 0)
	if err != nil {
		return false, err
	}
	parts, expected := assembler{}, c.Next
	missed = c.Next > end
	for record, err := range a.Client.ReadToEnd(ctx, a.Topic, 0, c.Next) {
		if err != nil {
			return false, err
		}
		missed, expected = missed || record.Offset != expected, record.Offset+1
		r := parts.add(record)
		if isPart := wholeKey(record.Key) != string(record.Key); isPart && record.Value != nil {
			continue // the catalogue stays before it until its manifest has come
		}
		c.Next = expected
		version, isModel := strings.CutPrefix(string(r.Key), modelPrefix)
		if !isModel {
			continue
		}
		switch c.unlistedBytes += r.Size(); {
		case !r.complete:
			missed = true
		case r.Value == nil:
			delete(c.Models, version)
		default:
			c.Models[version] = Listed{Offset: r.Offset, Time: r.Time, Bytes: len(r.Value)}
		}
	}
	if expected < end {
		missed, c.Next = true, end
	}
	return missed, nil
}
