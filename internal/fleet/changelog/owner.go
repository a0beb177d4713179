package changelog

import (
	"context"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/keyed"
	"github.com/otstream/otstream/ot"
)

// batchBytes is about how much is appended at once. A broker hands out whole batches, so
// it is also what waking one key costs. Less would slow a checkpoint by its round trips.
const batchBytes = 512 << 10

// An Owner has the keys of one source partition, during one generation of the group. A
// key is awake in its table, or sleeps in the log. It is not safe for concurrent use.
type Owner struct {
	log    Log
	scope  Scope
	limits *Limits
	seeds  map[string]codec.KeyMap
	table  *keyed.Table

	// index has every key that is in the log, or waits to be written there.
	index map[string]*entry
	// read is the offset in the log up to which the index has followed it.
	read int64
	// unwritten has the keys that wait, with the bytes that each was last seen to have.
	unwritten      map[string]int
	unwrittenBytes int64
	asleep, held   int64

	// checkpoint is the best in the log. shadowed says that a lower one has landed after it.
	checkpoint value
	shadowed   bool
	rewinds    int64
}

// Restore reads a partition's keys, and wakes those that have not been silent for long.
// A key that has no state starts from its seed, if there is one. now is in Unix milliseconds.
func Restore(ctx context.Context, log Log, scope Scope, limits *Limits, seeds map[string]codec.KeyMap, now int64) (*Owner, error) {
	o := &Owner{
		log: log, scope: scope, limits: limits, seeds: seeds, table: keyed.NewTable(scope.features, limits.budget),
		index: map[string]*entry{}, unwritten: map[string]int{}, checkpoint: value{rank: voidRank},
	}
	err := o.follow(ctx)
	if err == nil {
		var recent []string
		for name, e := range o.index {
			if e.restored = e.sleeps; e.sleeps && now-e.seen < limits.Sleep.Milliseconds() {
				recent = append(recent, name)
			}
		}
		err = o.wake(ctx, recent, limits.hasRoom)
	}
	if err != nil {
		o.Close()
		return nil, err
	}
	if stored := o.Checkpoint(); stored != nil {
		o.rewinds = stored.Rewinds
		if o.table.SetPopulation(o.checkpoint.payload) != nil {
			limits.Damaged.Add(1) // it is learned again
		}
	}
	return o, nil
}

// Close gives the keys' memory back, and writes nothing.
func (o *Owner) Close() {
	o.table.Close()
	o.limits.asleep.Add(-o.asleep)
	o.limits.Held.Add(-o.held)
	o.asleep, o.held = 0, 0
}

// Len returns the number of keys, awake or asleep.
func (o *Owner) Len() int { return o.table.Len() + int(o.asleep) }

// Checkpoint returns the best one that the log was seen to hold, or nil.
func (o *Owner) Checkpoint() *protocol.Checkpoint { return o.checkpoint.checkpoint() }

// Table returns the keys that are awake, to look at.
func (o *Owner) Table() *keyed.Table { return o.table }

// Advance is Table.Advance for the message at b.Offset, or for one that no key is to learn from if
// that is negative. It first wakes the keys that sleep. Those for which there is no room get the shared map.
func (o *Owner) Advance(ctx context.Context, target *keyed.Target, shared ot.Map, b keyed.Batch, mapped *mat.Dense) (keyed.Counts, error) {
	if b.Offset >= 0 {
		b.Offset = position(o.rewinds, b.Offset)
	}
	refused := 0
	if sleepers := o.seedOrList(b.Keys); sleepers != nil {
		if err := o.wake(ctx, sleepers, o.limits.hasRoom); err != nil {
			return keyed.Counts{}, err
		}
		b.Keys, refused = o.withoutSleepers(b.Keys)
	}
	counts := o.table.Advance(target, shared, b, mapped)
	counts.Refused += refused
	return counts, nil
}

// Label is Table.Label for a key that the partition has, which it wakes. It returns the key, or nil if there is none or no room for it.
func (o *Owner) Label(ctx context.Context, target *keyed.Target, name, id string, x []float64, label string) (*keyed.Key, error) {
	if o.sleeps(name) {
		if err := o.wake(ctx, []string{name}, o.limits.hasRoom); err != nil {
			return nil, err
		}
	}
	k := o.table.Get(name)
	if k != nil {
		o.table.Label(target, name, id, x, label)
	}
	return k, nil
}

// Restored reports whether an earlier owner had stored a key.
func (o *Owner) Restored(name string) bool {
	e := o.index[name]
	return e != nil && e.restored
}

// seedOrList gives their seeds to those of some keys that are new, and returns those that sleep.
func (o *Owner) seedOrList(names []string) (sleepers []string) {
	if o.asleep == 0 && len(o.seeds) == 0 {
		return nil
	}
	for i, name := range names {
		if i > 0 && name == names[i-1] || o.table.Get(name) != nil {
			continue
		}
		if o.sleeps(name) {
			sleepers = append(sleepers, name)
		} else if seed := o.seeds[name]; seed.Map != nil && len(name) <= keyed.MaxKeyBytes && o.limits.hasRoom() {
			o.table.Put(keyed.NewKey(strings.Clone(name), seed.Map))
		}
	}
	return sleepers
}

// withoutSleepers makes null the keys that still sleep, which the table would take for new if room came free.
func (o *Owner) withoutSleepers(names []string) (left []string, removed int) {
	left = slices.Clone(names)
	for i, name := range names {
		if o.sleeps(name) {
			left[i], removed = "", removed+1
		}
	}
	return left, removed
}

// Unwritten returns about how many bytes the keys take that wait to be written.
func (o *Owner) Unwritten() int64 {
	for _, k := range o.table.Changed() {
		o.markUnwritten(k)
	}
	return o.unwrittenBytes
}

func (o *Owner) markUnwritten(k *keyed.Key) {
	name, bytes := k.Name(), k.Bytes()
	o.unwrittenBytes += int64(bytes - o.unwritten[name])
	o.unwritten[name] = bytes
	if e := o.index[name]; e == nil || e.rank == voidRank {
		o.index[name] = new(entry)
	} else {
		o.setSleeps(e, false)
	}
}

// Restart makes new each key that the partition has, unless it has had that request.
func (o *Owner) Restart(ctx context.Context, requests []state.Restart) error {
	o.Unwritten()
	for _, r := range requests {
		name := string(r.Key)
		if err := o.wake(ctx, []string{name}, always); err != nil {
			return err
		}
		if e := o.index[name]; e != nil && o.table.Get(name) != nil && e.restart < r.Sequence {
			o.table.Restart(name)
			e.restart = r.Sequence
		}
	}
	return nil
}

// Write appends the keys that wait, and then the checkpoint. All that they have learned must be committed.
func (o *Owner) Write(ctx context.Context, c protocol.Checkpoint) error {
	o.Unwritten()
	if err := o.writeKeys(ctx, sortedNames(o.unwritten)); err != nil {
		return err
	}
	o.rewinds = c.Rewinds
	v := value{rank: rank{c.Restarts, position(c.Rewinds, c.Next)}, topicID: c.TopicID, payload: o.table.Population()}
	return o.append(ctx, []kafkaio.Record{o.scope.record(checkpointKey, v)})
}

// writeKeys appends some keys that are awake, a batch at a time, so that their state is not in memory twice.
func (o *Owner) writeKeys(ctx context.Context, names []string) error {
	for len(names) > 0 {
		var records []kafkaio.Record
		for bytes := 0; len(records) < len(names) && bytes < batchBytes; {
			k := o.table.Get(names[len(records)])
			e := o.index[k.Name()]
			e.position, e.seen = k.Next(), k.Seen()
			record := o.scope.record(keyPrefix+k.Name(), value{rank: e.rank, seen: e.seen, payload: k.Encode()})
			records, bytes = append(records, record), bytes+record.Size()
		}
		if err := o.append(ctx, records); err != nil {
			return err
		}
		for _, name := range names[:len(records)] {
			o.unwrittenBytes -= int64(o.unwritten[name])
			delete(o.unwritten, name)
		}
		names = names[len(records):]
	}
	return nil
}

func (o *Owner) append(ctx context.Context, records []kafkaio.Record) error {
	if err := o.log.Append(ctx, records); err != nil {
		return err
	}
	for _, r := range records {
		o.limits.Written.Add(int64(len(r.Key) + len(r.Value)))
	}
	return nil
}
