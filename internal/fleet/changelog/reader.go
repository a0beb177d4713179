package changelog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/keyed"
)

// A Digest is a stored key without what only its learner needs. Its Map is nil while the shared one serves it.
type Digest struct {
	codec.KeyMap
	Name string
	Held bool
	// Seen is when it last sent, in Unix milliseconds.
	Seen int64
	// Partitions have state for it. The digest is of the first, where it sent last.
	Partitions []int
}

// A Reader follows every partition of the keys topic, and writes nothing. It is not safe for concurrent use.
type Reader struct {
	scope      Scope
	wanted     func(name string) bool
	partitions []*readPartition
}

type readPartition struct {
	next       int64
	keys       map[string]rankedDigest
	checkpoint value
}

type rankedDigest struct {
	rank
	Digest
}

// NewReader returns a reader of the keys for which wanted is true, or of all if it is nil.
func NewReader(scope Scope, wanted func(name string) bool) *Reader {
	return &Reader{scope: scope, wanted: wanted}
}

// Scope returns that of the reader's keys.
func (r *Reader) Scope() Scope { return r.scope }

// CatchUp reads the topic's partitions to their ends, and reports whether they had anything new.
func (r *Reader) CatchUp(ctx context.Context, logs []Log) (changed bool, _ error) {
	for id, log := range logs {
		if id == len(r.partitions) {
			r.partitions = append(r.partitions, &readPartition{keys: map[string]rankedDigest{}, checkpoint: value{rank: voidRank}})
		}
		p := r.partitions[id]
		for record, err := range log.From(ctx, p.next) {
			if err == nil {
				err = r.note(p, record)
			}
			if err != nil {
				return false, err
			}
			p.next, changed = record.Offset+1, true
		}
	}
	return changed, nil
}

func (r *Reader) note(p *readPartition, record kafkaio.Record) error {
	name, isKey := strings.CutPrefix(string(record.Key), keyPrefix)
	if !isKey && name != checkpointKey || isKey && r.wanted != nil && !r.wanted(name) {
		return nil
	}
	v, err := r.scope.parse(record.Value)
	switch {
	case err != nil:
		return err
	case isKey && record.Value == nil:
		delete(p.keys, name)
	case !isKey && !v.checkpointBelow(p.checkpoint):
		p.checkpoint, p.checkpoint.payload = v, nil
	case isKey && !v.below(p.keys[name].rank):
		delete(p.keys, name) // if it is damaged, its owner starts it anew
		if k, err := keyed.DecodeKey(name, v.payload, r.scope.features); err == nil {
			p.keys[name] = rankedDigest{v.rank, Digest{KeyMap: codec.KeyMap{Map: k.Map(), Rows: k.Rows(), Moved: k.Moved()}, Name: name, Held: k.Held(), Seen: k.Seen()}}
		}
	}
	return nil
}

// Checkpoints returns that of each partition that has one.
func (r *Reader) Checkpoints() map[int]protocol.Checkpoint {
	all := map[int]protocol.Checkpoint{}
	for id, p := range r.partitions {
		if c := p.checkpoint.checkpoint(); c != nil {
			all[id] = *c
		}
	}
	return all
}

// Keys returns the stored keys by name.
func (r *Reader) Keys() map[string]Digest {
	all := map[string]Digest{}
	for id, p := range r.partitions {
		for name, k := range p.keys {
			other, found := all[name]
			if found && cmp.Or(cmp.Compare(other.Seen, k.Seen), cmp.Compare(other.Rows, k.Rows)) >= 0 {
				other.Partitions = append(other.Partitions, id)
				all[name] = other
			} else {
				k.Partitions = slices.Insert(other.Partitions, 0, id)
				all[name] = k.Digest
			}
		}
	}
	return all
}

// Maps returns the keys that have a map of their own, as a model has them.
func (r *Reader) Maps() map[string]codec.KeyMap {
	maps := map[string]codec.KeyMap{}
	for name, k := range r.Keys() {
		if k.Map != nil {
			maps[name] = k.KeyMap
		}
	}
	return maps
}
