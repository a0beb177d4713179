package pipeline

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// wide returns a message of rows with many features, all at an offset.
func (r *rig) wide(rows, features int, offset float64) kafkaio.Record {
	x := mat.NewDense(rows, features, nil)
	x.Apply(func(int, int, float64) float64 { return offset + r.random.NormFloat64() }, x)
	return kafkaio.Record{Value: must(must(codec.NewBatch(codec.Values{Name: "v", Data: x})).Encode(1 << 30))[0]}
}

func TestStateAndModelsThatDoNotFitAMessageGoInParts(t *testing.T) {
	const features, limit = 96, 64 << 10
	r := newRig(t, onePartition, func(c *config.Config) { c.Topics.MaxStateBytes = limit })
	r.publish(r.cfg.Topics.Target, 0, r.wide(600, features, 0))
	for round := 1; round <= 2; round++ { // the second worker has only the topics
		r.publish(r.cfg.Topics.Source, 0, r.wide(600, features, 5))
		stop := r.start()
		r.eventually("a refit follows", func() bool {
			return r.view().Guide().Body.Admitted == int64(600*round) && r.committed() == int64(round)
		})
		stop()
	}
	for _, record := range r.read(r.cfg.Topics.Mapped) {
		if mean := mat.Sum(values(record.Value, r.view().Reference().Body.Features)) / (600 * features); mean < -0.1 || mean > 0.1 {
			t.Errorf("the rows are %.2f off", mean)
		}
	}

	archive := cluster.Archive{Client: r.client, Topic: r.cfg.Topics.Models}
	stored := must(archive.Find(t.Context(), r.cfg.Name, r.view(), "current"))
	if stored.Parts < 2 || len(must(archive.Get(t.Context(), stored.Pointer)).File) <= limit {
		t.Fatalf("the model has %d bytes in %d parts", len(stored.File), stored.Parts)
	}
	r.check(archive.Delete(t.Context(), map[string]int{stored.Version: stored.Parts}))
	last := map[string][]byte{}
	for _, record := range r.read(r.cfg.Topics.Models) {
		last[string(record.Key)] = record.Value
	}
	for key, value := range last {
		if strings.HasSuffix(key, stored.Version) && value != nil {
			t.Errorf("compaction would keep %s", key)
		}
	}
}

func TestPartsWhoseWriterDiedAreDeleted(t *testing.T) {
	const old, recent = 25 * time.Hour, 13 * time.Hour
	r := newRig(t, onePartition, func(c *config.Config) { c.ModelRetention = time.Second })
	want := map[string]bool{} // whether each key keeps its value
	put := func(key string, age time.Duration, kept bool) {
		r.publish(r.cfg.Topics.Models, 0, kafkaio.Record{Time: time.Now().Add(-age), Key: []byte(key), Value: make([]byte, 100)})
		want[key] = kept
	}
	part := func(version string, index int) string { return fmt.Sprintf("part/0/%d/all/model/%s", index, version) }
	put(part("died", 0), old, false)
	put(part("died", 1), old, false)
	put(part("whole", 0), old, true)
	put(part("written-again", 0), old, true)
	put(part("pinned", 0), old, true)
	put(part("foreign", 1<<30), old, true)
	put(part("under-way", 0), recent, true)
	put(part("written-again", 1), 0, true)
	put("all/model/whole", old, true)
	put(part("whole", 1), old, true) // of a second writer, which died
	r.write(state.PinKey.Record(state.Pin{Pointer: state.Pointer{Version: "pinned"}}, nil))

	archive := cluster.Archive{Client: r.client, Topic: r.cfg.Topics.Models}
	store := must(cluster.OpenStore(t.Context(), r.client, r.cfg.Topics.State))
	r.check(newModelExpiry(store, archive, r.cfg.ModelRetention, r.log).sweep(t.Context(), time.Now()))
	got := map[string]bool{}
	for _, record := range r.read(r.cfg.Topics.Models) {
		got[string(record.Key)] = record.Value != nil
	}
	for key, kept := range want {
		if got[key] != kept {
			t.Errorf("%s is kept: %t", key, got[key])
		}
	}
	if again := must(archive.Orphans(t.Context(), time.Now().Add(-cluster.AbandonedAfter))); len(again) != 1 || again["pinned"] != 1 {
		t.Errorf("the next search finds %v", again)
	}
}
