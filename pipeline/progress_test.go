package pipeline

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap/zaptest/observer"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
	"github.com/otstream/otstream/minibatch"
)

// The tests here run the worker through states in which it could wait for ever.

func (r *rig) refits() int64 { return r.view().Guide().Body.Sequence }

func TestTheRowsAfterAFailedRefitBringAnother(t *testing.T) {
	r := newRig(t, onePartition, func(c *config.Config) { c.RefitRows = 64 })
	r.warm()
	// No refit can work with a reference that has no rows.
	header := r.view().Reference().Body
	header.Sequence++
	r.write(state.ReferenceKey.Record(header, must(minibatch.NewReference(r.cfg.Learn, 3).MarshalBinary())))
	r.sendSource(1, 64)
	r.awaitLog("a refit failed", 1)
	before := r.refits()
	r.sendTarget(600)
	r.eventually("the target is read", func() bool { return r.view().Reference().Body.Sequence > header.Sequence })
	r.sendSource(1, 64)
	r.eventually("there is a refit", func() bool { return r.refits() > before })
}

func TestAResetOfTheTargetDuringTheWarmupLetsItEnd(t *testing.T) {
	r := newRig(t)
	r.start()
	r.sendSource(16, 32)
	r.eventually("the source is surveyed", func() bool { return r.surveyed() == 16*32 })
	r.check(r.fleet().ResetTarget(t.Context()))
	r.sendTarget(600)
	r.awaitRows(0)
}

func TestTwoResetsThroughOneFleetBothHold(t *testing.T) {
	r := newRig(t)
	r.warm()
	fleet := r.fleet()
	r.check(fleet.ResetTarget(t.Context()))
	r.check(fleet.ResetSource(t.Context()))
	if reset := r.view().Reset(); reset.Epoch != 2 || reset.TargetEpoch != 1 {
		t.Fatalf("got %+v, want two resets, one of them of the target", reset)
	}
	r.sendTarget(600)
	r.awaitNewModel()
}

func TestMappingGoesOnWhileModelsCannotBeFetched(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Embedded(t)
	r := newRigOn(t, broker.Brokers(), serveHTTP)
	r.warm()
	loaded := r.current()
	r.awaitAnswer("/metrics", loaded)
	fault := broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: r.cfg.Topics.Models, Err: kerr.KafkaStorageError, Count: -1})
	r.awaitNewModel()
	if versions := r.nextVersions(); versions[loaded] != 4 {
		t.Errorf("records came from %v, want the last model that was loaded", versions)
	}
	fault.Remove()
	r.eventually("a newer model maps", func() bool { return r.nextVersions()[loaded] == 0 })
}

// One fetch holds the messages of many rounds, so no fetch shows how fast the stream grows.
func TestTheBoundIsLiftedForAStreamThatOutrunsTheRounds(t *testing.T) {
	r := newRig(t, onePartition, func(c *config.Config) { c.MaxStaleness, c.StalenessTimeout = 1, 6*time.Second })
	r.warm()
	messages := slices.Repeat([]kafkaio.Record{{Value: r.sourceMessage(1)}}, 200)
	for range 20 {
		r.publish(r.cfg.Topics.Source, 0, messages...)
	}
	r.eventually("the bound is lifted", func() bool {
		r.publish(r.cfg.Topics.Source, 0, messages...)
		return r.logs.FilterMessageSnippet("grows faster than the fleet learns").Len() > 0
	})
}

func TestAMessageStampedAheadDoesNotStarveItsPartition(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Topics.Partitions, c.MaxStaleness, c.Learn.Pull = 2, 128, 1 })
	r.warm()()
	from := len(r.truth)
	r.publish(r.cfg.Topics.Source, 1, kafkaio.Record{Time: r.began.Add(30 * time.Minute), Value: r.sourceMessage(32)})
	r.sendSource(120, 32)
	r.start()
	used := [2]map[string]bool{{}, {}}
	for _, record := range r.awaitRows(from) {
		if ids(record.Value)[0] >= from {
			used[record.partition][record.Header(delivery.HeaderModel)] = true
		}
	}
	shared := 0
	for version := range used[0] {
		if used[1][version] {
			shared++
		}
	}
	if shared < 8 || 2*shared < len(used[0]) {
		t.Errorf("the partitions had %d and %d models, and only %d in common", len(used[0]), len(used[1]), shared)
	}
}

func TestAWorkerThatLearnsRefitsAmongThoseThatDoNot(t *testing.T) {
	r := newRig(t)
	r.warm()
	for range 3 {
		r.start(func(c *config.Config) { c.MapOnly = true })
	}
	r.eventually("each worker has a partition", func() bool {
		return r.logs.FilterMessage("joined the group").Filter(func(e observer.LoggedEntry) bool {
			return len(e.ContextMap()["partitions"].([]any)) == 1
		}).Len() >= 4
	})
	r.awaitNewModel()
}

func TestAPartitionThatNobodyMapsIsReported(t *testing.T) {
	r := newRig(t, serveHTTP, func(c *config.Config) { c.Topics.Partitions, c.SessionTimeout = 2, time.Second })
	if kafkatest.Real() {
		t.Skip("Apache Kafka's sessions take at least six seconds")
	}
	r.warm()
	// This member of the group takes a partition, and never reads it.
	idle := r.kgo(kgo.ConsumerGroup(r.cfg.Group), kgo.ConsumeTopics(r.cfg.Topics.Source), kgo.Balancers(kgo.RangeBalancer()),
		kgo.DisableAutoCommit(), kgo.HeartbeatInterval(100*time.Millisecond))
	r.eventually("a partition is reported", func() bool {
		r.sendSource(2, 1)
		return strings.Contains(r.request(http.MethodGet, "/metrics"), "otstream_partitions_stalled 1")
	})
	r.awaitLog("partitions that no worker maps", 1)
	idle.LeaveGroup()
	r.awaitAnswer("/metrics", "otstream_partitions_stalled 0")
}

func TestAPartitionThatWaitsForAQuotaIsNotTakenForUnmapped(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Embedded(t)
	r := newRigOn(t, broker.Brokers(), onePartition, unmapped, func(c *config.Config) { c.SessionTimeout = time.Second })
	var throttleMillis atomic.Int32
	var refusing atomic.Bool
	throttleMillis.Store(3000)
	refusing.Store(true)
	// The output is refused as well, so that the partition stands still with and without the throttle.
	broker.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		response.ThrottleMillis = throttleMillis.Load()
		response.Topics = []kmsg.ProduceResponseTopic{{Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.NotEnoughReplicas.Code}}}}
		return response, nil, refusing.Load() && request.(*kmsg.ProduceRequest).Topics[0].Topic == r.cfg.Topics.Mapped
	})
	r.start()
	r.awaitLog("joined the group", 1)
	r.sendSource(1, 1)
	r.awaitLog("messages wait in partitions", 1)
	r.requireLogged("this worker over its quota (raise producer_byte_rate", 1)
	r.requireLogged("no worker maps", 0)

	throttleMillis.Store(0)
	r.awaitLog("no worker maps", 1)
	refusing.Store(false)
	r.awaitLog("every partition is mapped again", 1)
}
