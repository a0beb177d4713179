package pipeline

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/jobs/topics"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
	"github.com/otstream/otstream/minibatch"
)

func TestKeysSurviveAWorkerThatDiesWithoutACheckpoint(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Embedded(t, kfake.GroupMinSessionTimeout(time.Second))
	d := newDevices(newRigOn(t, broker.Brokers(), byDevice, func(c *config.Config) { c.SessionTimeout = 2 * time.Second }))
	d.send(10, 0, 1, 2, 3)
	slow := broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Topic: d.cfg.Topics.Keys, Err: kerr.LeaderNotAvailable, Count: -1})
	first := d.start(serveHTTP)
	d.awaitAnswer("/readyz", "restoring the keys of partition")
	slow.Remove()
	d.awaitRows(0)
	d.awaitAnswer("/readyz", "200")
	second := d.start()
	d.awaitLog("restored the keys", 4)

	resume := broker.Stall(d.cfg.Topics.Keys)
	before := d.storedRows()
	d.requireCorrected(d.send(2, 0, 1, 2, 3), true)
	second() // it cannot write, and gives up
	if now := d.storedRows(); !maps.Equal(now, before) {
		t.Fatalf("the stored keys went from %v to %v", before, now)
	}
	resume()
	d.requireCorrected(d.send(1, 0, 1, 2, 3), true)
	first()
	if stored := d.storedRows(); !maps.Equal(stored, d.rows) {
		t.Errorf("after a clean stop the keys have the rows %v, want %v", stored, d.rows)
	}
	if notes := must(d.fleet().Model(t.Context(), "current")).Notes; notes["keys.recipe"] == "" {
		t.Errorf("the notes say nothing of the keys: %v", notes)
	}

	d.refused(func(c *config.Config) { c.By = "" }, `by "device"`)
}

func TestOperatingAFleetOfKeys(t *testing.T) {
	d := newDevices(newRig(t, byRecordKey, func(c *config.Config) { c.Keys.Max = 3 }))
	ctx := t.Context()
	d.send(10, 0, 1, 2)
	stop := d.start(serveHTTP)
	d.awaitRows(0)

	d.requireCorrected(d.send(1, 0, 1, 2), true)
	d.requireGauge("otstream_keys_awake", 3, 3)
	d.eventually("the status counts the keys' runs", func() bool {
		r := must(topics.Status(ctx, d.cfg, d.log)).Rows.Recent
		return r.Messages == 33 && r.Keyless == 0 && 3 <= r.KeyRuns && r.KeyRuns <= r.Messages
	})
	if targetKeys := must(state.Payload[minibatch.Reference](d.view().Reference())).Fair(d.cfg.Learn).Keys; !slices.Contains(targetKeys, "trainer") {
		t.Error("the reference lacks the target's keys")
	}

	d.requireCorrected(d.send(1, 3), false)
	delete(d.rows, "d3")
	d.awaitLog("keys.max", 1)
	d.requireGauge("otstream_key_rows_refused_total", 50, 50)
	d.awaitAnswer("/", "Some keys get the shared map")

	must(d.fleet().Pin(ctx, "current"))
	if d.logs.FilterMessageSnippet("--all-keys").Len() != 1 {
		t.Error("no warning says that the pin turns the keys' maps off")
	}
	d.awaitAnswer("/metrics", "otstream_model_pinned 1")
	d.requireCorrected(d.send(1, 0, 2), false)
	d.check(d.fleet().Unpin(ctx))

	d.check(topics.RestartKey(ctx, d.cfg, "d1", d.log))
	d.rows["d1"] = 0
	d.awaitStored()
	stop()

	// A map-only worker and a backfill apply the stored keys, and change none.
	stop = d.start(func(c *config.Config) { c.MapOnly, c.By = true, "" })
	first := d.send(1, 0, 2)
	d.requireCorrected(first, true)
	stop()
	result := must(Backfill(ctx, d.cfg, BackfillOptions{Model: "current"}, d.log))
	if miss := d.errorFrom(d.read(result.Topic), first, len(d.truth)); miss > 1.5 {
		t.Errorf("the backfill is off by %.2f", miss)
	}
	if rows := d.storedRows()["d0"]; rows != d.rows["d0"]-50 {
		t.Errorf("a key has %d rows", rows)
	}

	// A file without keys serves alone.
	shared := filepath.Join(t.TempDir(), "shared.arrow")
	must(d.fleet().Save(ctx, "current", shared))
	stop = d.start(func(c *config.Config) { c.MapOnly, c.By, c.Model = true, "", shared })
	d.requireCorrected(d.send(1, 0, 2), false)
	stop()

	// A model file with one key seeds it, once a reset has voided all.
	file := filepath.Join(t.TempDir(), "d2.arrow")
	must(topics.SaveKey(ctx, d.cfg, "current", "d2", file, d.log))
	d.start()
	d.awaitStored() // it has replayed what the map-only worker committed
	d.check(d.fleet().ResetSource(ctx))
	if stored := d.stored(); len(stored) > 0 {
		t.Errorf("the reset left %v", stored)
	}
	seeded := newDevices(newRigOn(t, d.cfg.Brokers, byRecordKey))
	seeded.start(func(c *config.Config) { c.Model = file })
	seeded.send(10, 0)
	seeded.awaitLog("restored the keys", 2)
	first = len(seeded.truth)
	seeded.publish(seeded.cfg.Topics.Source, 0, seeded.message(2, 1))
	seeded.requireCorrected(first, true)
}

func TestKeysOutliveRetentionAndASourceThatIsCreatedAnewWithMorePartitions(t *testing.T) {
	d := newDevices(newRig(t, byDevice, onePartition))
	d.send(10, 0, 1)
	stop := d.start()
	d.awaitRows(0)
	stop()

	// Retention takes messages that were committed and not learned from.
	stop = d.start(func(c *config.Config) { c.MapOnly = true })
	d.awaitRows(d.send(1, 0))
	stop()
	d.expire(d.cfg.Topics.Source, 0)
	d.rows["d0"] -= 50
	stop = d.start()
	d.awaitLog("retention deleted some messages that the stored keys", 1)
	d.requireCorrected(d.send(1, 0), true)
	stop()

	d.deleteTopic(d.cfg.Topics.Source)
	d.cfg.Topics.Partitions, d.cfg.Group = 2, d.cfg.Group+"-anew"
	must(cluster.EnsureTopics(t.Context(), d.client, d.cfg))
	stop = d.start()
	d.requireCorrected(d.send(1, 0), true)
	d.awaitRows(d.send(1, 1))
	d.publish(d.cfg.Topics.Source, 0, d.message(1, 1))
	d.awaitLog("two partitions", 1)
	d.awaitRows(0)
	stop()
	if stored := d.stored(); stored["d0"].Rows != d.rows["d0"] || !slices.Equal(stored["d1"].Partitions, []int{0, 1}) {
		t.Errorf("the stored keys are %v", stored)
	}
}

func TestAFleetWithoutKeysHasNoKeysTopic(t *testing.T) {
	r := newRig(t)
	if _, err := r.client.Describe(t.Context(), r.cfg.Topics.Keys); !errors.Is(err, kafkaio.ErrNoTopic) {
		t.Errorf("got %v", err)
	}
}
