package pipeline

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

func TestKeysSurviveAWorkerThatDiesWithoutACheckpoint(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Embedded(t, kfake.GroupMinSessionTimeout(time.Second))
	d := newDevices(newRigOn(t, broker.Brokers(), byDevice, func(c *config.Config) { c.SessionTimeout = 2 * time.Second }))
	d.send(10, 0, 1, 2, 3)
	first := d.start()
	d.awaitRows(0)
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

	err := Run(t.Context(), func() config.Config { c := d.cfg; c.By = ""; return c }(), d.log)
	if !errors.Is(err, config.ErrInvalid) || !strings.Contains(err.Error(), `by "device"`) {
		t.Errorf("a worker without by gave %v", err)
	}
}

func TestAFleetWithoutKeysHasNoKeysTopic(t *testing.T) {
	r := newRig(t)
	if _, err := r.client.Describe(t.Context(), r.cfg.Topics.Keys); !errors.Is(err, kafkaio.ErrNoTopic) {
		t.Errorf("got %v", err)
	}
}
