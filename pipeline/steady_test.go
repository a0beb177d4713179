package pipeline

import (
	"testing"
	"time"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/samples"
)

// Partition 0 has the rows whose first feature is low, so neither is a fair sample, and each needs a baseline of its own.
func TestASteadyBacklogIsNotLearnedUntilItChanges(t *testing.T) {
	const half, rows = 60_000, 200
	r := newRig(t, func(c *config.Config) { c.Topics.Partitions = 2 })
	r.sendTarget(2000)
	records := map[int][]kafkaio.Record{}
	for len(r.truth) < 2*half {
		x, ids := r.drifted(rows)
		if len(r.truth) > half {
			x.Apply(func(_, _ int, v float64) float64 { return v + 30 }, x)
		}
		places := map[int][]int{}
		for i, id := range ids {
			p := 0
			if r.truth[id][0] > r.truth[0][0] {
				p = 1
			}
			places[p] = append(places[p], i)
		}
		whole := must(codec.DecodeMessage(samples.Message(x, codec.Values{Name: "id", Data: ids}), codec.DefaultLimits()))
		for p, own := range places {
			records[p] = append(records[p], kafkaio.Record{Time: r.began.Add(time.Duration(ids[0]/rows) * time.Millisecond), Value: must(must(whole.Take(own)).Encode(1 << 20))[0]})
		}
	}
	for p, batch := range records {
		r.publish(r.cfg.Topics.Source, p, batch...)
	}
	r.start()
	r.start()
	mapped := r.awaitRows(0)
	before, after := r.errorFrom(mapped, 4000, half-rows), r.errorFrom(mapped, half+3000, 2*half)
	if before > 0.5 || after > 0.5 || r.admitted() > half {
		t.Errorf("%d rows were learned from, and the error is %.2f before the change and %.2f after it", r.admitted(), before, after)
	}
}
