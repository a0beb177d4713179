package pipeline

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

func (r *rig) kgo(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(r.cfg.Brokers...))...))
	r.Cleanup(client.Close)
	return client
}

// expire deletes what a partition holds, as retention would.
func (r *rig) expire(topic string, partition int32) {
	r.Helper()
	response := must((&kmsg.DeleteRecordsRequest{TimeoutMillis: 10000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: -1}}},
	}}).RequestWith(r.Context(), r.kgo()))
	if code := response.Topics[0].Partitions[0].ErrorCode; code != 0 {
		r.Fatalf("deleting records gave error code %d", code)
	}
}

// Each run fails one request: the first of its kind, then the second, until a
// run ends without reaching it. In a crash, the worker is replaced at that point.
func TestFailingEachRequestInTurnLosesNothing(t *testing.T) {
	t.Parallel()
	var sweeps sync.WaitGroup
	defer sweeps.Wait()
	for _, target := range []struct {
		request kafkatest.Request
		topic   string
	}{
		{kafkatest.Fetch, "source"}, {kafkatest.Fetch, "target"}, {kafkatest.Fetch, "state"}, {kafkatest.Fetch, "models"},
		{kafkatest.Produce, "mapped"}, {kafkatest.Produce, "dead"}, {kafkatest.Produce, "state"}, {kafkatest.Produce, "models"},
		{kafkatest.Commit, "source"},
	} {
		for _, mode := range []string{"refused", "unanswered", "crash"} {
			sweeps.Go(func() {
				// Polling for fetches never ends by itself.
				most := 30
				if testing.Short() {
					most = 3
				}
				for n, struck := 1, true; struck && n <= most; n++ {
					fault := kafkatest.Fault{Request: target.request, Topic: target.topic, N: n, Applied: mode != "refused"}
					t.Run(fmt.Sprint(target.request.Name(), "_", target.topic, "_", mode, "_", n), func(t *testing.T) {
						if struck = survives(t, fault, mode == "crash"); !struck && n == 1 {
							t.Error("the fault never struck")
						}
					})
				}
			})
		}
	}
}

func survives(t *testing.T, fault kafkatest.Fault, crash bool) (struck bool) {
	broker := kafkatest.Embedded(t)
	r := newRigOn(t, broker.Brokers(), func(c *config.Config) {
		c.Topics.Partitions, c.WarmupRows, c.MaxStaleness, c.Learn.SplitRows = 2, 16, 96, 16
		c.Learn.Prior, c.Learn.Pull, c.SessionTimeout, c.StalenessTimeout = "feature", 1, 6*time.Second, 2*time.Second
	})
	r.sendTarget(32)
	r.publish(r.cfg.Topics.Source, 1, kafkaio.Record{Value: []byte("hello world")})
	r.sendSource(8, 40)

	ctx, cancel := context.WithCancel(t.Context())
	if fault.Topic = r.cfg.Name + "." + fault.Topic; crash {
		fault.Then = cancel
	}
	hit := broker.Fail(fault)
	var first sync.WaitGroup
	defer first.Wait()
	defer cancel()
	first.Go(func() {
		if err := Run(ctx, r.cfg, r.log); err != nil {
			t.Errorf("worker: %v", err)
		}
	})
	replaced := false
	r.eventually("all is committed", func() bool {
		if ctx.Err() != nil && !replaced {
			first.Wait()
			r.start()
			replaced = true
		}
		return r.committed() == 9
	})
	select {
	case <-hit:
		struck = true
	default:
	}
	r.awaitRows(0)
	r.awaitDead(1)
	if r.admitted() > len(r.truth) {
		t.Errorf("admitted %d rows of %d", r.admitted(), len(r.truth))
	}
	return struck
}

// committed sums the group's offsets.
func (r *rig) committed() (sum int64) {
	client := must(kgo.NewClient(kgo.SeedBrokers(r.cfg.Brokers...)))
	defer client.Close()
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = r.cfg.Group
	var response *kmsg.OffsetFetchResponse
	r.eventually("the group has a coordinator", func() bool {
		var err error
		response, err = request.RequestWith(r.Context(), client)
		return err == nil
	})
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			sum += max(0, partition.Offset)
		}
	}
	return sum
}

func TestNothingIsCommittedOrLearnedWhileOutputIsRefused(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Embedded(t)
	r := newRigOn(t, broker.Brokers(), serveHTTP)
	r.warm()
	committed, admitted := r.committed(), r.admitted()
	resume := broker.Stall(r.cfg.Topics.Mapped)
	r.sendSource(8, 32)
	r.awaitAnswer("/readyz", "503 the output of partition")
	if r.committed() != committed || r.admitted() != admitted {
		t.Errorf("offsets went from %d to %d, and rows admitted from %d to %d", committed, r.committed(), admitted, r.admitted())
	}
	resume()
	r.awaitRows(0)
}

func TestAReplayIsMappedAgainAndNotLearnedAgain(t *testing.T) {
	r := newRig(t)
	r.warm()()
	r.sendSource(4, 32)
	stop := r.start(func(c *config.Config) { c.Group = c.Name + "-replay" })
	r.eventually("the old messages come out twice", func() bool { return len(r.read(r.cfg.Topics.Mapped)) == 16+16+4 })
	if stop(); r.admitted() != len(r.truth) {
		t.Errorf("admitted %d rows of %d", r.admitted(), len(r.truth))
	}
}

func TestAStaleWriteIsIgnoredAndRewritten(t *testing.T) {
	r := newRig(t)
	r.warm()

	keys := []string{string(state.SummaryKey(1)), string(state.GuideKey), string(state.CurrentKey)}
	last := func() map[string]kafkaio.Record {
		records := map[string]kafkaio.Record{}
		for _, record := range r.read(r.cfg.Topics.State) {
			records[string(record.Key)] = record.Record
		}
		return records
	}
	stale := last()
	r.awaitNewModel()
	r.settle()
	fresh, current := last(), r.current()
	for _, key := range keys {
		r.publish(r.cfg.Topics.State, 0, stale[key])
	}
	r.eventually("the last write of each key is the fresh one again", func() bool {
		now := last()
		for _, key := range keys {
			if string(now[key].Value) != string(fresh[key].Value) {
				return false
			}
		}
		return true
	})
	from := len(r.truth)
	r.sendSource(1, 5)
	if versions := versionsFrom(r.awaitRows(from), from); versions[current] != 1 {
		t.Errorf("the next record came from %v, want %s", versions, current)
	}
}

func TestTheFleetOutlivesRetention(t *testing.T) {
	r := newRig(t, serveHTTP)
	stop := r.warm()
	stop()
	r.sendSource(3, 10, 2)
	r.expire(r.cfg.Topics.Source, 2)
	r.expire(r.cfg.Topics.Target, 0)
	from := len(r.truth)
	r.logs.TakeAll()
	r.start()
	r.awaitLog("retention deleted source messages", 1)
	r.awaitAnswer("/metrics", "otstream_offsets_lost_total 3")
	r.awaitAnswer("/", "Retention has deleted 3 messages", "3 messages lost to retention")
	r.awaitNewModel()
	if miss := r.errorFrom(r.awaitRows(from), from, len(r.truth)); miss > 1 {
		t.Errorf("with the target gone, rows are %.2f from the truth", miss)
	}
}

func TestAddedPartitionsAreMappedAndLearned(t *testing.T) {
	r := newRig(t)
	r.warm()
	request := kmsg.CreatePartitionsRequest{TimeoutMillis: 10000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: r.cfg.Topics.Source, Count: 6}}}
	must(request.RequestWith(t.Context(), r.kgo()))
	r.sendSource(8, 32, 4, 5)
	r.awaitRows(0)
	r.settle()
}

func TestAbortedInputIsNeitherMappedNorLearned(t *testing.T) {
	r := newRig(t)
	r.warm()
	producer := r.kgo(kgo.TransactionalID(r.cfg.Name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	send := func(commit kgo.TransactionEndTry, value []byte) {
		r.check(producer.BeginTransaction())
		r.check(producer.ProduceSync(t.Context(), &kgo.Record{Topic: r.cfg.Topics.Source, Value: value}).FirstErr())
		r.check(producer.EndTransaction(t.Context(), commit))
	}
	aborted := r.sourceMessage(100)
	r.truth = r.truth[:len(r.truth)-100]
	send(kgo.TryAbort, aborted)
	send(kgo.TryCommit, r.sourceMessage(7))
	r.eventually("the markers are committed too", func() bool { return r.committed() == 16+4 })
	if r.settle(); len(r.awaitRows(0)) != 17 {
		t.Errorf("%d records came out, want 17", len(r.awaitRows(0)))
	}
}

func TestASuccessorTakesOverRefitting(t *testing.T) {
	r := newRig(t)
	stop := r.warm()
	r.start()
	r.awaitLog("joined the group", 3)
	stop()
	r.awaitNewModel()
	r.settle()
}

func TestALostModelIsPublishedAgain(t *testing.T) {
	r := newRig(t)
	r.warm()()
	lost := state.Current{Pointer: state.Pointer{Version: "0000"}, Sequence: 1000}
	r.write(state.CurrentKey.Record(lost, nil))
	r.start()
	if versions := r.nextVersions(); versions["0000"] > 0 || r.current() == "0000" {
		t.Errorf("records came from %v", versions)
	}
}
