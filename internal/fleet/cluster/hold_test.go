package cluster

import (
	"bytes"
	"context"
	"runtime"
	"sync"
	"testing"

	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

// roomOfTopics is the max.message.bytes of a testFleet's topics.
const roomOfTopics = 100_000

// A testFleet is a state and a models topic on an embedded broker, with a store that follows.
type testFleet struct {
	*testing.T
	broker  *kafkatest.Broker
	store   *Store
	archive Archive
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newTestFleet(t *testing.T) *testFleet {
	t.Parallel()
	broker, cfg := kafkatest.Embedded(t), config.Default()
	cfg.Brokers = broker.Brokers()
	client := must(Dial(t.Context(), cfg.Resolved(), zap.NewNop()))
	t.Cleanup(client.Close)
	for _, name := range []string{"state", "models"} {
		must(client.Ensure(t.Context(), kafkaio.TopicSpec{Name: name, Partitions: 1, Replicas: 1, MaxMessageBytes: roomOfTopics, Compact: true}))
	}
	f := &testFleet{t, broker, must(OpenStore(t.Context(), client, "state")), Archive{client, "models"}}
	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	following.Go(func() {
		if err := f.store.Follow(t.Context()); context.Cause(t.Context()) == nil {
			t.Error(err)
		}
	})
	return f
}

func summaryOf(partition, next, size int) state.Record {
	return state.SummaryKey(partition).Record(state.Summary{Next: int64(next)}, bytes.Repeat([]byte{byte('a' + next)}, size))
}

func TestAStoreKeepsOnlyTheBodyOfOthersSummaries(t *testing.T) {
	const partitions, size = 64, 1 << 18
	live := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // a pool is emptied by the second
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	store, before := newStore(nil, "state"), live()
	for id := range partitions {
		r := summaryOf(id, 7, size)
		check(store.take([]kafkaio.Record{{Key: []byte(r.Key), Value: r.Value}}, int64(id+1)))
	}
	if kept := live() - before; kept > 4*size || store.View().Summary(partitions-1).Body.Next != 7 {
		t.Errorf("it keeps %d bytes, and the body %+v", kept, store.View().Summary(partitions-1).Body)
	}
}

func TestANewOwnerGetsTheBestSummaryWhole(t *testing.T) {
	f := newTestFleet(t)
	want := []state.Record{summaryOf(0, 2, 10), summaryOf(1, 2, 3*roomOfTopics), summaryOf(2, 2, 10)}
	check(f.store.WriteAndSync(t.Context(), summaryOf(1, 1, 10), want[0], want[1], want[2], summaryOf(2, 1, 10)))
	if _, shadowed := f.store.View().Shadowed(want[2].Key); shadowed {
		t.Error("it would mend a summary that it does not hold")
	}
	holds := func(partitions ...int) {
		t.Helper()
		view := must(f.store.Hold(t.Context(), partitions))
		for _, id := range partitions {
			e := view.Summary(id)
			if p := must(state.Payload[payload](e)); p == nil || !bytes.Equal(state.SummaryKey(id).Record(e.Body, *p).Value, want[id].Value) {
				t.Fatalf("holding %v, partition %d has %+v and another payload", partitions, id, e.Body)
			}
			if _, shadowed := view.Shadowed(want[id].Key); shadowed != (id == 2) {
				t.Errorf("holding %v, partition %d is to be mended: %t", partitions, id, shadowed)
			}
		}
	}
	holds(1)
	holds(0, 2)
	want[0], want[1] = summaryOf(0, 3, 10), summaryOf(1, 3, 2*roomOfTopics)
	check(f.store.Write(t.Context(), want[0], want[1]))
	holds(0, 1, 2)
}
