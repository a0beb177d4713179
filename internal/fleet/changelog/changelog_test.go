package changelog

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/keyed"
	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var (
	features = codec.Features{{Name: "x"}}
	identity = must(ot.NewLinearMap([]float64{0}, mat.NewDense(1, 1, []float64{1}), []float64{0}))
	target   = sync.OnceValue(func() *keyed.Target {
		random, x := rand.New(rand.NewPCG(0, 0)), mat.NewDense(64, 1, nil)
		x.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, x)
		reference := minibatch.NewReference(minibatch.Defaults(), 1)
		reference.Add(minibatch.Rows{X: x})
		return keyed.NewTarget(reference, keyed.Settings{Learn: minibatch.Defaults()})
	})
)

type memoryLog struct {
	records []kafkaio.Record
	end     int64
}

func (l *memoryLog) Append(_ context.Context, records []kafkaio.Record) error {
	for _, r := range records {
		r.Offset, l.end = l.end, l.end+1
		l.records = append(l.records, r)
	}
	return nil
}

func (l *memoryLog) read(wanted func(offset int64) bool) iter.Seq2[kafkaio.Record, error] {
	return func(yield func(kafkaio.Record, error) bool) {
		for _, r := range l.records {
			if wanted(r.Offset) && !yield(r, nil) {
				return
			}
		}
	}
}

func (l *memoryLog) From(_ context.Context, from int64) iter.Seq2[kafkaio.Record, error] {
	return l.read(func(offset int64) bool { return offset >= from })
}

func (l *memoryLog) At(_ context.Context, offsets []int64) iter.Seq2[kafkaio.Record, error] {
	return l.read(func(offset int64) bool { return slices.Contains(offsets, offset) })
}

func (l *memoryLog) compact() {
	last := map[string]int64{}
	for _, r := range l.records {
		last[string(r.Key)] = r.Offset
	}
	l.records = slices.DeleteFunc(l.records, func(r kafkaio.Record) bool { return r.Offset != last[string(r.Key)] })
}

// A bench is one partition, with its present owner.
type bench struct {
	*testing.T
	log    *memoryLog
	scope  Scope
	limits *Limits
	seeds  map[string]codec.KeyMap
	owner  *Owner
	// at is the checkpoint that the owner would write.
	at  protocol.Checkpoint
	now time.Duration
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t, log: new(memoryLog), scope: NewScope(0, "device", features), limits: NewLimits(config.Default().Keys)}
	b.takeOver()
	return b
}

func (b *bench) takeOver() {
	if b.owner != nil {
		b.owner.Close()
	}
	b.owner = must(Restore(b.Context(), b.log, b.scope, b.limits, b.seeds, b.now.Milliseconds()))
}

// send gives the owner a message with a row for each of some keys, and returns what became of the rows, which are all 1.
func (b *bench) send(keys string) (keyed.Counts, *mat.Dense) {
	names := strings.Fields(keys)
	x := mat.NewDense(len(names), 1, slices.Repeat([]float64{1}, len(names)))
	batch, mapped := keyed.Batch{X: x, Keys: names, Offset: b.at.Next, Time: b.now.Milliseconds()}, mat.DenseCopyOf(x)
	b.at.Next++
	return must(b.owner.Advance(b.Context(), target(), identity, batch, mapped)), mapped
}

func (b *bench) write() { check(b.owner.Write(b.Context(), b.at)) }

func (b *bench) tendAfter(wait time.Duration) {
	b.now += wait
	check(b.owner.Tend(b.Context(), b.now.Milliseconds()))
	check(b.owner.Expire(b.Context(), b.now.Milliseconds()))
}

func (b *bench) read(logs ...Log) *Reader {
	r := NewReader(b.scope, nil)
	must(r.CatchUp(b.Context(), append([]Log{b.log}, logs...)))
	return r
}

// requireStored compares the stored keys' rows, and the checkpoint's offset, with a line such as "a:2 b:1 @3".
func (b *bench) requireStored(want string) {
	b.Helper()
	r, got := b.read(), ""
	keys := r.Keys()
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		got += fmt.Sprintf("%s:%d ", name, keys[name].Rows)
	}
	if got += fmt.Sprint("@", r.Checkpoints()[0].Next); got != want {
		b.Fatalf("stored %q, want %q", got, want)
	}
}

func (b *bench) requireAwake(awake, asleep int64) {
	b.Helper()
	if gotAwake, gotAsleep, _ := b.limits.Used(); gotAwake != awake || gotAsleep != asleep {
		b.Fatalf("%d keys are awake and %d asleep, want %d and %d", gotAwake, gotAsleep, awake, asleep)
	}
}

func TestOnlyChangedKeysAreWrittenAndTheCheckpointLast(t *testing.T) {
	b := newBench(t)
	b.send("a b a")
	b.write()
	b.send("b")
	if b.owner.Unwritten() == 0 {
		t.Error("no bytes wait")
	}
	b.write()
	var keys []string
	for _, r := range b.log.records {
		keys = append(keys, string(r.Key))
	}
	if got := strings.Join(keys, " "); got != "key/a key/b checkpoint key/b checkpoint" || b.owner.Unwritten() != 0 {
		t.Errorf("wrote %s, and %d bytes wait", got, b.owner.Unwritten())
	}
	b.takeOver()
	b.requireAwake(2, 0)
	b.at.Next = 1
	b.send("a b") // a replay, which only b has had
	b.write()
	b.requireStored("a:3 b:2 @2")
	b.owner.Close()
	b.requireAwake(0, 0)
}

func TestALateWriteIsMendedBeforeCompaction(t *testing.T) {
	for name, between := range map[string]func(*bench){
		"awake":     func(*bench) {},
		"asleep":    func(b *bench) { b.tendAfter(2 * time.Hour) },
		"new owner": func(b *bench) { b.owner.Close(); b.owner = nil },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.send("a")
			b.write()
			stale := slices.Clone(b.log.records)
			b.send("a")
			b.write()
			between(b)
			check(b.log.Append(t.Context(), stale))
			if b.requireStored("a:2 @2"); b.owner == nil {
				b.takeOver()
			}
			b.tendAfter(0)
			b.log.compact()
			b.requireStored("a:2 @2")
			end := b.log.end
			if b.tendAfter(0); b.log.end != end {
				t.Error("the mending goes on")
			}
		})
	}
}

func TestAKeySleepsWakesAndExpires(t *testing.T) {
	b := newBench(t)
	b.send("a b")
	b.tendAfter(2 * time.Hour)
	b.requireAwake(2, 0) // they are not written yet
	b.write()
	b.tendAfter(0)
	b.requireAwake(0, 2)
	b.takeOver()
	b.requireAwake(0, 2)

	// A repeat of a write takes the place of the record that the index knows.
	check(b.log.Append(t.Context(), slices.Clone(b.log.records)))
	b.log.compact()
	b.send("a")
	b.requireAwake(1, 1)
	b.write()
	b.requireStored("a:2 b:1 @2")

	b.now += b.limits.Retention - time.Hour
	check(b.owner.Tend(t.Context(), b.now.Milliseconds())) // as before a backlog is read
	b.requireStored("a:2 b:1 @2")
	b.tendAfter(0)
	b.requireAwake(0, 1)
	b.requireStored("a:2 @2")
	b.send("b")
	b.write()
	check(b.log.Append(t.Context(), []kafkaio.Record{{Key: []byte("key/b")}})) // the tombstone, late
	b.tendAfter(0)
	b.requireStored("a:2 b:1 @3")
}

func TestASleeperWithoutRoomGetsTheSharedMapAndKeepsItsState(t *testing.T) {
	b := newBench(t)
	b.limits = NewLimits(config.KeySettings{Max: 1, MaxBytes: 1 << 20, Sleep: time.Hour, Retention: 100 * time.Hour})
	b.takeOver()
	b.send("a")
	b.write()
	b.tendAfter(2 * time.Hour)
	b.send("b")
	if counts, _ := b.send("a a b c"); counts.Refused != 3 {
		t.Errorf("got %+v", counts)
	}
	b.write()
	b.tendAfter(2 * time.Hour)
	b.requireAwake(1, 1) // the index is full too
	b.requireStored("a:1 b:2 @3")
}

func TestEverNewKeysStayBoundedThroughRestarts(t *testing.T) {
	b := newBench(t)
	b.limits = NewLimits(config.KeySettings{Max: 1, MaxBytes: 1 << 20, Sleep: time.Hour, Retention: 100 * time.Hour})
	for _, name := range []string{"e", "d", "c", "b", "a"} {
		b.takeOver()
		b.send(name)
		b.write()
		b.tendAfter(2 * time.Hour)
	}
	b.requireStored("a:1 b:1 @5")
}

func TestARestartAppliesOnce(t *testing.T) {
	b := newBench(t)
	b.send("a b a")
	b.write()
	stale := slices.Clone(b.log.records[:2])
	b.tendAfter(2 * time.Hour)
	requests := []state.Restart{{Key: []byte("a"), Sequence: 1}, {Key: []byte("unknown"), Sequence: 2}}
	check(b.owner.Restart(t.Context(), requests))
	b.write()
	check(b.log.Append(t.Context(), stale))
	b.requireStored("a:0 b:1 @1")
	b.send("a")
	b.write()
	b.takeOver()
	check(b.owner.Restart(t.Context(), requests))
	b.write()
	b.requireStored("a:1 b:1 @2")
}

func TestKeysOutliveARewindAndNotAnotherScope(t *testing.T) {
	b := newBench(t)
	b.at.Next = 100
	b.send("a")
	b.at = protocol.Checkpoint{Rewinds: 1, TopicID: "new"}
	b.write()
	b.takeOver()
	if got := b.owner.Checkpoint(); *got != b.at {
		t.Errorf("the checkpoint is %+v", got)
	}
	b.send("a")
	b.write()
	b.requireStored("a:2 @1")
	for _, b.scope = range []Scope{NewScope(1, "device", features), NewScope(1, "_key", features), NewScope(1, "_key", codec.Features{{Name: "y"}}), NewScope(0, "device", codec.Features{{Name: "y"}})} {
		if b.takeOver(); b.owner.Checkpoint() != nil || b.owner.Len() > 0 {
			t.Errorf("%+v has the keys of another", b.scope)
		}
		b.at = protocol.Checkpoint{}
		b.send("a")
		b.write()
		b.requireStored("a:1 @1")
	}
}

func TestASeedServesOnlyAKeyWithoutState(t *testing.T) {
	b := newBench(t)
	b.send("a")
	b.write()
	seed := codec.KeyMap{Map: &keymap.Map{Recipe: keymap.Offsets, Centre: []float64{0}, Offset: []float64{70}, Gains: []float64{1}}}
	b.seeds, b.now = map[string]codec.KeyMap{"a": seed, "b": seed}, 2*time.Hour
	b.takeOver()
	if _, mapped := b.send("a b"); mapped.At(0, 0) == 71 || mapped.At(1, 0) != 71 {
		t.Errorf("got %v", mapped.RawMatrix().Data)
	}
}

func TestAKeyInTwoPartitionsIsShownAsSeenLast(t *testing.T) {
	b, other := newBench(t), newBench(t)
	b.send("a a")
	b.write()
	other.now = time.Second
	other.send("a")
	other.write()
	if k := b.read(other.log).Keys()["a"]; k.Rows != 1 || !slices.Equal(k.Partitions, []int{1, 0}) {
		t.Errorf("got %+v", k)
	}
}

func TestADamagedKeyStartsAnewAndALaterFormatIsRefused(t *testing.T) {
	b := newBench(t)
	check(b.log.Append(t.Context(), []kafkaio.Record{
		b.scope.record("key/a", value{payload: []byte{0xff}}), {Key: []byte("key/b"), Value: []byte{0xff}}, {Key: []byte("later/kind"), Value: []byte{8, 4}},
	}))
	b.takeOver()
	b.send("a b")
	b.write()
	if b.requireStored("a:1 b:1 @1"); b.limits.Damaged.Load() != 1 {
		t.Errorf("%d keys count as damaged", b.limits.Damaged.Load())
	}
	check(b.log.Append(t.Context(), []kafkaio.Record{{Key: []byte("key/a"), Value: []byte{8, 4}}}))
	if _, err := Restore(t.Context(), b.log, b.scope, b.limits, nil, 0); !errors.Is(err, errLaterFormat) {
		t.Errorf("got %v", err)
	}
}

// storedValue is in format 1, which every later release must read.
const storedValue = "080210061a08058410ae20d32a5020e092808080808002280a3080a0abfef9623a05746f70696342077061796c6f6164"

func TestTheStoredFormStays(t *testing.T) {
	scope := NewScope(3, "device", codec.Features{{Name: "x"}, {Name: "v", Width: 2}})
	want := value{rank{5, position(2, 1200)}, 1_700_000_000_000, "topic", []byte("payload")}
	if got := hex.EncodeToString(scope.record("", want).Value); got != storedValue {
		t.Errorf("wrote %s", got)
	}
	withLaterField := append(must(hex.DecodeString(storedValue)), 9<<3, 1)
	got := must(scope.parse(withLaterField))
	if fmt.Sprint(got) != fmt.Sprint(want) || *got.checkpoint() != (protocol.Checkpoint{Rewinds: 2, TopicID: "topic", Next: 1200, Restarts: 5}) {
		t.Errorf("read %+v", got)
	}
}

func FuzzRestore(f *testing.F) {
	scope := NewScope(0, "device", features)
	f.Add(scope.record("", value{rank{1, 2}, 3, "topic", new(keyed.Key).Encode()}).Value)
	f.Add([]byte{0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		b := newBench(t)
		check(b.log.Append(t.Context(), []kafkaio.Record{{Key: []byte("key/a"), Value: data}, {Key: []byte(checkpointKey), Value: data}}))
		if _, err := scope.parse(data); errors.Is(err, errLaterFormat) {
			return
		}
		b.takeOver()
		b.send("a")
		b.write()
		b.tendAfter(0)
		b.read()
	})
}
