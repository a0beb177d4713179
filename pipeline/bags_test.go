package pipeline

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/minibatch"
)

// bagLesson reads rows written as bag:label. A row that ends in ! lacks a feature.
func bagLesson(text string) lesson {
	l := lesson{bags: new(bagColumns)}
	for i, field := range strings.Fields(text) {
		field, lost := strings.CutSuffix(field, "!")
		id, label, _ := strings.Cut(field, ":")
		l.bags.ids, l.bags.labels = append(l.bags.ids, id), append(l.bags.labels, label)
		if !lost {
			l.bags.complete = append(l.bags.complete, i)
		}
	}
	l.rows.X = mat.NewDense(len(l.bags.complete), 1, nil)
	return l
}

func TestShelfHoldsABagUntilItIsWhole(t *testing.T) {
	var s bagShelf
	start := time.Unix(1000, 0)
	expect := func(quietSince time.Time, hurry bagHurry, want ...string) {
		t.Helper()
		var got []string
		for _, bag := range s.take(100, quietSince, hurry) {
			flaw, _, _ := strings.Cut(bag.flaw(), ",")
			got = append(got, strings.TrimSpace(fmt.Sprint(bag.id, " ", len(bag.values), bag.labels, " ", flaw)))
		}
		if !slices.Equal(got, want) {
			t.Errorf("closed %q, want %q", got, want)
		}
	}
	before := start.Add(-time.Second)

	if plain := s.hold(bagLesson("a:1 :7 b:2 a:3! :"), start); !slices.Equal(plain.Labels, []string{"7", ""}) {
		t.Errorf("the rows in no bag have the labels %q", plain.Labels)
	}
	s.hold(bagLesson("a:4 b:"), start)
	s.hold(lesson{rows: minibatch.Rows{X: mat.NewDense(99, 1, nil)}}, start)
	expect(before, noHurry)
	s.hold(bagLesson("c:5"), start)
	expect(before, noHurry, "a 2 [1 3 4]")
	expect(start, noHurry, "b 2 [2]", "c 1 [5] it has one row")

	s.hold(bagLesson("a:1 a:2 d:3 d:4"), start)
	expect(before, soon, "a 2 [1 2]")
	expect(before, lastCall, "d 2 [3 4] some of its rows may be missing")

	s.hold(bagLesson("e:1 e:2"), start)
	s.hold(lesson{skipped: 5}, start)
	expect(start, noHurry, "e 2 [1 2] some of its rows may be missing")

	if plain := s.hold(bagLesson(strings.Repeat("f:1 ", 2000)), start); rowCount(plain) != 2000 || slices.Contains(plain.Labels, "1") {
		t.Errorf("%d rows of an overlarge bag went on at once, want all, unlabelled", rowCount(plain))
	}
}

func TestShelfBoundsItsMemory(t *testing.T) {
	var s bagShelf
	l, now := bagLesson("a:1 b:1 a:1 b:1"), time.Now()
	l.rows.X = mat.NewDense(4, mostHeldValues/4, nil)
	if s.hold(l, now); len(s.take(100, now.Add(-time.Hour), noHurry)) != 1 {
		t.Error("a full shelf closed no bag")
	}
}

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
		records = append(records, kafkaio.Record{Value: encode(x.Slice(from, to, 0, 3).(*mat.Dense),
			codec.Values{Name: "label", Data: labels[from:to]}, codec.Values{Name: "tray", Data: ids[from:to]})})
	}
	r.publish(r.cfg.Topics.Source, 0, records...)
}

// turnsBack says whether the record that was mapped last has its rows at their classes' corners.
func (r *rig) turnsBack() bool {
	x, labels := r.triangle(30, 1)
	r.sent++
	r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Key: fmt.Append(nil, r.sent), Value: encode(x)})
	var mapped []placed
	r.eventually("the probe is mapped", func() bool {
		mapped = r.read(r.cfg.Topics.Mapped)
		return len(mapped) > 0 && string(mapped[len(mapped)-1].Key) == fmt.Sprint(r.sent)
	})
	x = values(mapped[len(mapped)-1].Value, testFeatures)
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
	r.publish(r.cfg.Topics.Target, 0, kafkaio.Record{Value: encode(x, codec.Values{Name: "label", Data: labels}, codec.Values{Name: "tray", Data: labels})})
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
	r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: encode(x)})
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
