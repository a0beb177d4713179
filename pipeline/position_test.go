package pipeline

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

func unmapped(c *config.Config) { c.Warmup = "passthrough" }

func TestAGroupWhoseCommitsExpiredResumesFromTheFleetsCopy(t *testing.T) {
	r := newRig(t, onePartition, unmapped)
	r.sendSource(5, 2)
	stop := r.start()
	r.eventually("all is committed", func() bool { return r.committed() == 5 })
	stop()
	r.check(must(kadm.NewClient(r.kgo()).DeleteGroup(t.Context(), r.cfg.Group)).Err)
	r.start()
	r.eventually("the group has its offset again", func() bool { return r.committed() == 5 })
	r.sendSource(1, 2)
	if records := r.awaitRows(0); len(records) != 6 {
		t.Errorf("6 messages gave %d records", len(records))
	}
	r.awaitLog("resumes from the fleet's own copy", 1)
}

// One fleet runs through the cut. The other starts again once the log has grown past its offset.
func TestACutLogIsResumedWhereItDiverges(t *testing.T) {
	if !kafkatest.Real() {
		t.Skip("only Apache Kafka's log can be cut")
	}
	t.Parallel()
	node := startOwnKafka(t, 1) // this test kills it
	send := func(r *rig, messages int) {
		for range messages {
			r.sendSource(1, 1) // each is a batch
		}
	}
	segment := func(r *rig) string {
		return filepath.Join(node.dir, "0.data", r.cfg.Topics.Source+"-0", fmt.Sprintf("%020d.log", 0))
	}
	var fleets [2]*rig
	var kept [2]int64
	var stop func()
	for i := range fleets {
		r := newRigOn(t, node.brokers(), onePartition, unmapped, func(c *config.Config) { c.Name += strconv.Itoa(i) })
		send(r, 60)
		fleets[i], kept[i] = r, must(os.Stat(segment(r))).Size()
		send(r, 40)
		stop = r.start()
		r.eventually("all is committed", func() bool { return r.committed() == 100 })
	}
	stop()
	node.run("stop") // unlike a kill, this gives the partitions a new leader's epoch on any version
	for _, file := range []string{".kafka_cleanshutdown", "recovery-point-offset-checkpoint"} {
		fleets[0].check(os.Remove(filepath.Join(node.dir, "0.data", file)))
	}
	for i, r := range fleets {
		r.check(os.Truncate(segment(r), kept[i]))
	}
	node.run("start")
	for i, r := range fleets {
		if send(r, 50); i == 1 {
			r.start()
		}
		records := r.awaitRows(0)
		r.awaitLog("read again from where it differs", 1)
		out := ConsumeOptions{Topic: r.cfg.Topics.Mapped, Out: filepath.Join(t.TempDir(), "mapped.csv")}
		if counts := must(Consume(t.Context(), r.cfg, out, r.log)); len(records) != 150 || counts.Rows != 150 {
			t.Errorf("fleet %d: 150 rows gave %d records, of which consume has %+v", i, len(records), counts)
		}
	}
}

// The embedded broker's compaction moves the log's start. Apache Kafka's leaves a gap behind the start.
func TestACompactedSourceHasLostNothing(t *testing.T) {
	r := newRig(t).unprepared(unmapped)
	source := r.cfg.Topics.Source
	r.createTopic(source, 1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0")
	send := func() { r.publish(source, 0, kafkaio.Record{Key: []byte("k"), Value: r.sourceMessage(1)}) }
	send()
	stop := r.start()
	r.eventually("the first message is committed", func() bool { return r.committed() == 1 })
	stop()
	r.eventually("compaction removes a message that was not mapped", func() bool {
		send() // either broker compacts only as it is written to
		return r.read(source)[0].Offset > 1
	})
	r.start()
	if r.awaitRows(len(r.truth) - 1); r.logs.FilterLevelExact(zap.ErrorLevel).Len() > 0 {
		t.Errorf("it logs %v", r.logs.FilterLevelExact(zap.ErrorLevel).All())
	}
}
