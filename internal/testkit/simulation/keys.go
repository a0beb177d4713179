package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/changelog"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/keyed"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

// shortSleep is a keys.sleep, in milliseconds, that passes often in a run.
const shortSleep = 8000

// Keys are those of packages changelog and keyed. A message has one key, and counts as one row of one feature.
var (
	keyNames = []string{"a", "a", "a", "b", "b", "c", "d"}
	identity = must(ot.NewLinearMap([]float64{0}, mat.NewDense(1, 1, []float64{1}), []float64{0}))
	target   = sync.OnceValue(func() *keyed.Target {
		random, x := rand.New(rand.NewPCG(0, 0)), mat.NewDense(64, 1, nil)
		x.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, x)
		reference := minibatch.NewReference(minibatch.Defaults(), 1)
		reference.Add(minibatch.Rows{X: x})
		return keyed.NewTarget(reference, keyed.Settings{Learn: minibatch.Defaults()})
	})
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err) // the simulated log never fails
	}
}

func scopeOf(epoch int64) changelog.Scope {
	return changelog.NewScope(epoch, "key", codec.Features(columns))
}

// partitionKeys are the keys of one owner of a partition.
type partitionKeys struct {
	fleet *fleet
	id    int
	epoch int64
	owner *changelog.Owner
	// first is set until they have a checkpoint.
	first bool
}

func (t *partition) doForKeys(p *process, action protocol.Action, in protocol.Input) {
	f, ctx := t.worker.fleet, context.Background()
	f.tracef("%s does %T%+v in partition %d", t.worker.name, action, action, t.id)
	switch a := action.(type) {
	case protocol.DropKeys:
		t.keys = nil
	case protocol.RestoreKeys:
		settings := config.Default().Keys
		if t.worker.settings.KeySleep == shortSleep {
			settings.Sleep = shortSleep * 1e6 // nanoseconds
		}
		k := &partitionKeys{fleet: f, id: t.id, epoch: in.View.Reset().Epoch}
		k.owner = must(changelog.Restore(ctx, keyLogClient{f, &t.log.keys, p, t.worker}, scopeOf(k.epoch), changelog.NewLimits(settings), nil, int64(in.Now)))
		t.keys, k.first = k, k.owner.Checkpoint() == nil
		t.machine.KeysRestored(k.owner.Checkpoint(), t.log.end)
	case protocol.ReplayKeys:
		var messages []protocol.Message
		for _, m := range t.log.from(a.From) {
			if m.offset < a.To {
				messages = append(messages, m)
			}
		}
		p.sleep(f.latency())
		t.machine.KeysLearned(t.keys.learn(messages))
	case protocol.RestartKeys:
		check(t.keys.owner.Restart(ctx, a.Keys))
	case protocol.WriteKeys:
		for k := range t.keys.owner.Table().All() {
			f.require(k.Next() <= max(0, t.log.committed), "key %s of partition %d is written ahead of the commit", k.Name(), t.id)
		}
		f.require(a.Checkpoint.Next <= max(0, t.log.committed), "the checkpoint of partition %d is ahead of the commit", t.id)
		if t.keys.first {
			t.keys.first = false
			t.log.keys.noteStart(t.keys.epoch, a.Checkpoint.Next)
		}
		check(t.keys.owner.Write(ctx, a.Checkpoint))
		t.machine.KeysWritten()
	case protocol.TendKeys:
		check(t.keys.owner.Tend(ctx, int64(in.Now)))
	default:
		panic(fmt.Sprintf("a partition cannot carry out %T", a))
	}
}

// learn returns the arguments of Partition.KeysLearned. A message's bytes are a few times those of a key.
func (k *partitionKeys) learn(messages []protocol.Message) (sourceBytes, keyBytes int64) {
	for _, sent := range messages {
		if m := sent.(*message); m.rows > 0 {
			batch := keyed.Batch{X: mat.NewDense(1, 1, []float64{float64(m.offset % 3)}), Keys: []string{m.key}, Offset: m.offset, Time: int64(k.fleet.scheduler.now)}
			must(k.owner.Advance(context.Background(), target(), identity, batch, nil))
		}
	}
	return int64(1000 * len(messages)), k.owner.Unwritten()
}

// requireUpToDate checks the keys that are awake before the message at an offset is mapped.
func (k *partitionKeys) requireUpToDate(offset int64) {
	for _, name := range keyNames {
		if key := k.owner.Table().Get(name); key != nil {
			// A worker that has lost the partition may have read its successor's keys.
			k.fleet.requireRows(k.id, k.epoch, name, key.Rows(), max(offset, key.Next()))
		}
	}
}

// requireRows checks that a key has learned once from each of its messages before an offset. It
// may start at any first checkpoint of the epoch, and a restart may have come at any commit since its request.
func (f *fleet) requireRows(id int, epoch int64, name string, rows, before int64) {
	log := f.source[id]
	count := func(from int64) (n int64) {
		for _, m := range log.from(from) {
			if m.offset < before && m.key == name && m.rows > 0 {
				n++
			}
		}
		return n
	}
	start := log.keys.starts[epoch]
	least, most := count(start.latest), count(start.earliest)
	if log.keys.restarted[name] {
		least = 0
	}
	f.require(least <= rows && rows <= most, "key %s of partition %d has learned %d messages before offset %d, not %d to %d", name, id, rows, before, least, most)
}

func (f *fleet) storedKeys(log *sourceLog) *changelog.Reader {
	reader := changelog.NewReader(scopeOf(f.state.view.Reset().Epoch), nil)
	must(reader.CatchUp(context.Background(), []changelog.Log{keyLogClient{fleet: f, log: &log.keys}}))
	return reader
}

func (f *fleet) restartKey() {
	name, checkpoints := pick(f, keyNames...), map[int]protocol.Checkpoint{}
	for id, log := range f.source {
		if c, found := f.storedKeys(log).Checkpoints()[0]; found {
			checkpoints[id] = c
		}
		log.keys.noteRestart(name)
	}
	record, _ := protocol.RestartKey(f.state.view, name, checkpoints)
	f.write("the operator", record)
}

// checkStoredKeys lets the learning workers' partitions fall idle, and compacts their keys.
func (f *fleet) checkStoredKeys() {
	if !f.keyed {
		return
	}
	f.scheduler.runFor(12 * second)
	for id, log := range f.source {
		if f.group.owner(id).settings.MapOnly {
			continue
		}
		log.keys.compact()
		stored := f.storedKeys(log)
		c, keys := stored.Checkpoints()[0], stored.Keys()
		f.require(c.Next == log.end, "the checkpoint of partition %d stays at %d of %d", id, c.Next, log.end)
		f.require(c.Restarts == state.Get(f.state.view, state.RestartsKey).Body.Sequence, "partition %d has not dealt with every restart", id)
		for _, name := range slices.Compact(slices.Clone(keyNames)) {
			f.requireRows(id, f.state.view.Reset().Epoch, name, keys[name].Rows, log.end)
		}
	}
}
