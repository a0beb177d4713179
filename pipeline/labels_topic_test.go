package pipeline

import (
	"testing"

	"github.com/otstream/otstream/internal/fleet/join"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

func TestARecreatedLabelsTopicIsReadFromItsStart(t *testing.T) {
	r := newRig(t, withClass, withID)
	r.sendClassifiedTarget()
	r.sendSource(16, 32)
	r.start()
	r.awaitRows(0)
	r.sendLabels(0, 0, r.classes(0, 10)...)
	r.awaitLabels(join.Counts{Joined: 10}, 10)

	r.deleteTopic(r.cfg.Topics.Labels)
	r.sendSource(2, 32)
	r.awaitRows(0)
	must(r.client.Ensure(t.Context(), kafkaio.TopicSpec{Name: r.cfg.Topics.Labels, Partitions: 2}))
	// The new topic is longer than the old, so its offsets alone do not show the change.
	r.sendLabels(0, 30, r.classes(30, 35)...)
	r.sendLabels(0, 520, r.classes(520, 525)...)
	r.awaitLabels(join.Counts{Joined: 20}, 20)
}
