package pipeline

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/samples"
)

// triangle draws three classes at the corners of a triangle, turned by some
// corners. Only labels can tell that a turned triangle has moved.
func (r *rig) triangle(rows, turn int) (x *mat.Dense, labels []int64) {
	x = mat.NewDense(rows, 3, nil)
	for i := range rows {
		labels = append(labels, r.random.Int64N(3))
		for j := range 3 {
			x.Set(i, j, 0.3*r.random.NormFloat64())
		}
		x.RawRowView(i)[labels[i]] += 4
		row := x.RawRowView(i)
		copy(row, slices.Concat(row[turn:], row[:turn]))
	}
	return x, labels
}

// sendBags publishes turned rows in bags of four, three rows to a message, so
// that every bag is split.
func (r *rig) sendBags(count int) {
	x, labels := r.triangle(4*count, 1)
	var ids []int64
	for bag := range slices.Chunk(labels, 4) {
		r.random.Shuffle(4, func(i, j int) { bag[i], bag[j] = bag[j], bag[i] })
		ids = append(ids, slices.Repeat([]int64{int64(len(ids) / 4)}, 4)...)
	}
	var records []kafkaio.Record
	for from := 0; from < len(ids); from += 3 {
		to := min(from+3, len(ids))
		records = append(records, kafkaio.Record{Value: samples.Message(x.Slice(from, to, 0, 3).(*mat.Dense),
			codec.Values{Name: "label", Data: labels[from:to]}, codec.Values{Name: "tray", Data: ids[from:to]})})
	}
	r.publish(r.cfg.Topics.Source, 0, records...)
}

// turnsBack says whether the record that was mapped last has its rows at their classes' corners.
func (r *rig) turnsBack() bool {
	x, labels := r.triangle(30, 1)
	r.sent++
	r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Key: fmt.Append(nil, r.sent), Value: samples.Message(x)})
	var mapped []placed
	r.eventually("the probe is mapped", func() bool {
		mapped = r.read(r.cfg.Topics.Mapped)
		return len(mapped) > 0 && string(mapped[len(mapped)-1].Key) == fmt.Sprint(r.sent)
	})
	x = values(mapped[len(mapped)-1].Value, samples.Features)
	for i, label := range labels {
		if math.Abs(x.At(i, int(label))-4) > 2 {
			return false
		}
	}
	return true
}

func newBagRig(t *testing.T, wait time.Duration) *rig {
	r := newRig(t, func(c *config.Config) { c.Label, c.Bag, c.BagWait, c.Topics.Partitions = "label", "tray", wait, 1 })
	x, labels := r.triangle(300, 0)
	r.publish(r.cfg.Topics.Target, 0, kafkaio.Record{Value: samples.Message(x, codec.Values{Name: "label", Data: labels}, codec.Values{Name: "tray", Data: labels})})
	return r
}

func TestBagsSteerTheFirstModel(t *testing.T) {
	r := newBagRig(t, time.Hour)
	r.sendBags(64)
	r.start()
	if !r.turnsBack() {
		t.Error("the first model ignores the bags")
	}
}

func TestBagsSplitOverMessagesSteerARunningWorker(t *testing.T) {
	r := newBagRig(t, time.Second)
	x, _ := r.triangle(256, 1)
	r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: samples.Message(x)})
	r.start()
	if r.turnsBack() {
		t.Fatal("the turn was found without labels, so this test shows nothing")
	}
	r.sendBags(32)
	r.eventually("the bags have steered the map", r.turnsBack)
	r.eventually("every row is admitted once", func() bool { return r.admitted() == 256+4*32+30*r.sent })
}

func TestALongBacklogOfBagsIsMappedAndLearned(t *testing.T) {
	r := newBagRig(t, time.Hour)
	r.sendBags(600)
	stop := r.start(func(c *config.Config) { c.StalenessTimeout = time.Hour })
	if !r.turnsBack() {
		t.Error("the last model ignores the bags")
	}
	if stop(); r.admitted() != 4*600+30 {
		t.Errorf("%d rows were admitted by the end, want %d", r.admitted(), 4*600+30)
	}
}
