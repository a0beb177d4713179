package pipeline

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

func TestAWorkerThatEndsBeforeItsCommitRepeatsOnlyAtLeastOnce(t *testing.T) {
	t.Parallel()
	for delivery, copies := range map[string]int{"at_least_once": 2, "exactly_once": 1} {
		t.Run(delivery, func(t *testing.T) {
			t.Parallel()
			broker := kafkatest.Embedded(t)
			r := newRigOn(t, broker.Brokers(), onePartition, func(c *config.Config) {
				c.Delivery, c.Warmup, c.SessionTimeout = delivery, "passthrough", 6*time.Second
			})
			message, bad := r.messageWithNaN()
			r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: message}, kafkaio.Record{Value: []byte("hello world")})
			fault := broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit, kmsg.EndTxn}, Err: kerr.CoordinatorLoadInProgress, Count: -1})
			stop := r.start()
			r.eventually("the output is written", func() bool {
				return r.client.Offsets(t.Context(), r.cfg.Topics.Dead, []int{0}, kafkaio.HighWatermark)[0] > 0
			})
			stop()
			fault.Remove()
			r.start()
			r.eventually("all is committed", func() bool { return r.committed() == 2 })
			if mapped, dead := r.awaitRows(0, bad), r.awaitDead(1)["source/0/1"]; len(mapped) != copies || len(dead) != copies {
				t.Errorf("there are %d copies of the output, and %d of the dead letter", len(mapped), len(dead))
			}
		})
	}
}
