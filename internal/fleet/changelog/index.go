package changelog

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/keyed"
)

// An entry is what an Owner knows of a key's best value in the log.
type entry struct {
	rank
	offset, seen int64
	// sleeps says that the value counts, and that the key is not in the table.
	sleeps bool
	// shadowed says that a lower value or a null has landed after it.
	shadowed bool
	// restored says that an earlier owner had the key.
	restored bool
}

func sortedNames[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

func always() bool { return true }

func (o *Owner) sleeps(name string) bool {
	e := o.index[name]
	return e != nil && e.sleeps
}

func (o *Owner) setSleeps(e *entry, sleeps bool) {
	if e.sleeps != sleeps {
		change := int64(-1)
		if e.sleeps = sleeps; sleeps {
			change = 1
		}
		o.asleep += change
		o.limits.asleep.Add(change)
	}
}

func (o *Owner) forget(name string) {
	if e := o.index[name]; e != nil {
		o.setSleeps(e, false)
		delete(o.index, name)
	}
	o.table.Drop(name)
}

// follow brings the index to the log's end. That is how it learns where its own writes are, and of those of a stale worker.
func (o *Owner) follow(ctx context.Context) error {
	o.Unwritten() // every key that has learned then has an entry
	for record, err := range o.log.From(ctx, o.read) {
		if err == nil {
			err = o.note(record)
		}
		if err != nil {
			return err
		}
		o.read = record.Offset + 1
	}
	return nil
}

func (o *Owner) note(record kafkaio.Record) error {
	name, isKey := strings.CutPrefix(string(record.Key), keyPrefix)
	if !isKey && name != checkpointKey {
		return nil
	}
	v, err := o.scope.parse(record.Value)
	if err != nil {
		return err
	}
	if !isKey {
		if o.shadowed = v.checkpointBelow(o.checkpoint); !o.shadowed {
			o.checkpoint, o.checkpoint.payload = v, bytes.Clone(v.payload)
		}
		return nil
	}
	e := o.index[name]
	awake := e != nil && e.rank != voidRank && !e.sleeps
	switch {
	case record.Value == nil && !awake:
		o.forget(name)
	case e != nil && v.below(e.rank):
		e.shadowed = true
	case awake && v.restart > e.restart:
		// Another worker has heard of a request first. This one has yet to restart the key that it has.
	default:
		if e == nil {
			e = new(entry)
			o.index[name] = e
		}
		e.rank, e.offset, e.seen, e.shadowed = v.rank, record.Offset, v.seen, false
		o.setSleeps(e, !awake && !v.void())
	}
	return nil
}

// wake fetches those of some keys that sleep, while there is room. One whose value is gone or damaged is forgotten.
func (o *Owner) wake(ctx context.Context, names []string, hasRoom func() bool) error {
	missing, err := o.fetch(ctx, names, hasRoom)
	if err != nil || len(missing) == 0 {
		return err
	}
	// Compaction has put later values in their place.
	for name := range missing {
		o.forget(name)
	}
	for record, err := range o.log.From(ctx, kafkaio.Earliest) {
		if name, isKey := strings.CutPrefix(string(record.Key), keyPrefix); err == nil && isKey && missing[name] {
			err = o.note(record)
		}
		if err != nil {
			return err
		}
	}
	missing, err = o.fetch(ctx, sortedNames(missing), hasRoom)
	for name := range missing {
		o.forget(name)
	}
	return err
}

// fetch is wake by the index alone. It returns the keys that are not where that says.
func (o *Owner) fetch(ctx context.Context, names []string, hasRoom func() bool) (missing map[string]bool, _ error) {
	if len(names) == 0 || !hasRoom() {
		return nil, nil
	}
	missing = map[string]bool{}
	var offsets []int64
	for _, name := range names {
		if o.sleeps(name) && !missing[name] {
			missing[name], offsets = true, append(offsets, o.index[name].offset)
		}
	}
	slices.Sort(offsets)
	for record, err := range o.log.At(ctx, offsets) {
		if err != nil || !hasRoom() {
			return nil, err
		}
		name := strings.TrimPrefix(string(record.Key), keyPrefix)
		v, err := o.scope.parse(record.Value)
		if err != nil || v.void() || !missing[name] {
			continue // the topic was created anew
		}
		delete(missing, name)
		k, err := keyed.DecodeKey(name, v.payload, o.scope.features)
		if err != nil {
			o.limits.Damaged.Add(1)
			o.forget(name)
			continue
		}
		o.table.Put(k)
		o.setSleeps(o.index[name], false)
	}
	return missing, nil
}
