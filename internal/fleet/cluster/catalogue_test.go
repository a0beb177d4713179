package cluster

import (
	"maps"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// catalogued returns a fleet with a stored catalogue of the models m0 to m29.
func catalogued(t *testing.T) (*testFleet, *Cataloguer) {
	f := newTestFleet(t)
	k := &Cataloguer{Archive: f.archive, Store: f.store}
	for i := range 30 {
		must(f.archive.Put(t.Context(), "m"+strconv.Itoa(i), make([]byte, 80_000+i)))
		if i == 20 && f.stores(k, 0) {
			t.Error("less than a fetch of models got a catalogue")
		}
	}
	if !f.stores(k, 0) {
		t.Fatal("there is no catalogue")
	}
	return f, k
}

// stores reports whether an update, some time from now, stores a catalogue.
func (f *testFleet) stores(k *Cataloguer, after time.Duration) bool {
	before := state.Get(f.store.View(), state.CatalogueKey).Body
	check(k.Update(f.Context(), time.Now().Add(after)))
	return state.Get(must(f.store.Sync(f.Context())), state.CatalogueKey).Body != before
}

// requireList compares the list with a scan of the topic, and returns the lowest offset that the list fetched.
func (f *testFleet) requireList(models int) int64 {
	f.Helper()
	want := map[string]Listed{}
	for stored, err := range f.archive.From(f.Context(), kafkaio.Earliest) {
		check(err)
		if want[stored.Version] = (Listed{stored.Offset, stored.Time, len(stored.File)}); stored.File == nil {
			delete(want, stored.Version)
		}
	}
	var lowest atomic.Int64
	lowest.Store(1 << 62)
	f.broker.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if topic := request.(*kmsg.FetchRequest).Topics[0]; topic.Topic == f.archive.Topic {
			lowest.Store(min(lowest.Load(), topic.Partitions[0].FetchOffset))
		}
		return nil, nil, false
	})
	got := must(f.archive.List(f.Context(), f.store.View()))
	same := func(a, b Listed) bool { return a.Offset == b.Offset && a.Time.Equal(b.Time) && a.Bytes == b.Bytes }
	if len(got) != models || !maps.EqualFunc(got, want, same) {
		f.Errorf("the list has %d models, want %d:\n%v\n%v", len(got), models, got, want)
	}
	return lowest.Load()
}

func TestAListReadsOnlyTheCatalogueAndWhatFollows(t *testing.T) {
	f, _ := catalogued(t)
	// An older worker writes just these records.
	must(f.archive.Put(t.Context(), "large", make([]byte, 2*roomOfTopics)))
	check(f.archive.Delete(t.Context(), map[string]int{"m3": 0, "m4": 0}))
	if from := f.requireList(29); from != 30 {
		t.Errorf("it read from offset %d", from)
	}
	if found := must(f.archive.Find(t.Context(), "", f.store.View(), "M17")); len(found.File) != 80_017 {
		t.Errorf("found %d bytes", len(found.File))
	}

	successor := &Cataloguer{Archive: f.archive, Store: f.store}
	if soon, later, unchanged := f.stores(successor, 10*time.Minute), f.stores(successor, 2*time.Hour), f.stores(successor, 4*time.Hour); soon || !later || unchanged {
		t.Errorf("a small change is stored soon: %t, later: %t, and again: %t", soon, later, unchanged)
	}
	if from := f.requireList(29); from <= 33 {
		t.Errorf("it read from offset %d", from)
	}
}

func TestAListMissesNoTombstoneThatCompactionRemoved(t *testing.T) {
	f, _ := catalogued(t)
	admin := must(kgo.NewClient(kgo.SeedBrokers(f.broker.Brokers()...)))
	defer admin.Close()
	must(kadm.NewClient(admin).AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "delete.retention.ms", Value: new("0")}}, "models"))
	tombstone := kafkaio.Record{Time: time.Now().Add(-time.Minute), Key: []byte(modelPrefix + "m3")}
	must(f.archive.append(t.Context(), tombstone))
	must(f.archive.Put(t.Context(), "last", []byte("x")))
	f.broker.Compact()
	f.requireList(30)
}

func TestAListHasAModelWhosePartsLieAroundACatalogue(t *testing.T) {
	f, k := catalogued(t)
	records := split(kafkaio.Record{Key: []byte(modelPrefix + "large"), Value: make([]byte, 1000)}, testRoom, func(_, _ string) int { return 0 })
	check(publish(t.Context(), f.archive.Client, "models", 0, records[0]))
	must(f.archive.Put(t.Context(), "other", []byte("x")))
	f.stores(k, 2*time.Hour)
	check(publish(t.Context(), f.archive.Client, "models", 0, records[1:]...))
	f.requireList(32)
}
