package pipeline

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

func TestAFleetLearnsEachJSONEventOnceThroughAWarmUpAndABacklog(t *testing.T) {
	const events = 1500
	r := newRig(t, func(c *config.Config) {
		c.Messages.Format, c.Topics.Partitions, c.By, c.MaxStaleness = "json", 1, delivery.RecordKey, 300
	})
	r.sendTarget(600)
	x, ids := r.drifted(events)
	var records []kafkaio.Record
	for i, id := range ids {
		value := fmt.Appendf(nil, `{"id":%d,"x":%v,"y":%v,"z":%v}`, id, x.At(i, 0), x.At(i, 1), x.At(i, 2))
		if records = append(records, kafkaio.Record{Key: []byte{'a' + byte(i%3)}, Value: value}); i%500 == 100 {
			records = append(records, kafkaio.Record{Value: value[1:]})
		}
	}
	r.publish(r.cfg.Topics.Source, 0, records...)
	r.start()
	r.settle()
	mapped, squares := r.read(r.cfg.Topics.Mapped), 0.0
	for i, record := range mapped {
		var e struct{ ID, X, Y, Z float64 }
		if r.check(json.Unmarshal(record.Value, &e)); int(e.ID) != i {
			t.Fatalf("record %d is %s", i, record.Value)
		}
		x, y, z := e.X-r.truth[i][0], e.Y-r.truth[i][1], e.Z-r.truth[i][2]
		squares += x*x + y*y + z*z
	}
	if miss, dead := math.Sqrt(squares/3/events), len(r.read(r.cfg.Topics.Dead)); len(mapped) != events || dead != 3 || miss > 1 {
		t.Errorf("%d are mapped and miss by %.2f, and %d are dead", len(mapped), miss, dead)
	}
}
