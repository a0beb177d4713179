package kafkaio

import (
	"errors"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

func TestEnsure(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{Compact: true})
	want := Topic{Name: f.topic + ".raced", Partitions: 3, MaxMessageBytes: 40 << 20, Compacted: true, DropsByKey: true}
	forever := limit{value: -1, known: true, own: true}
	want.retention = [...]limit{forever, forever}
	if _, err := f.Describe(f.ctx, want.Name); !errors.Is(err, ErrNoTopic) {
		t.Errorf("a missing topic gave %v", err)
	}
	var racers errgroup.Group
	for range 4 {
		racers.Go(func() error {
			got, err := f.Ensure(f.ctx, TopicSpec{Name: want.Name, Partitions: 3, MaxMessageBytes: 40 << 20, Compact: true})
			if got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
			return err
		})
	}
	must(t, racers.Wait())
	if got, err := f.Ensure(f.ctx, TopicSpec{Name: want.Name, Partitions: 9}); got != want {
		t.Errorf("an existing topic became %+v, %v", got, err)
	}
	f.configure("cleanup.policy", "compact,delete")
	if got, err := f.Describe(f.ctx, f.topic); err != nil || got.Compacted {
		t.Errorf("a topic that also deletes is %+v, %v", got, err)
	}
}

func TestImpossibleTopicsAreRefused(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	for cause, spec := range map[string]TopicSpec{
		"Replication Factor": {Name: f.topic + "r", Replicas: 50},
		"more than Kafka":    {Name: f.topic + "r", Replicas: 1<<16 + 1},
		"letters, digits":    {Name: "two words"},
		"1 to 249":           {Name: ""},
	} {
		if _, err := f.Ensure(f.ctx, spec); !says(err, cause) {
			t.Errorf("%+v gave %v, want %q", spec, err, cause)
		}
	}
}

func TestEnsureAddsPartitionsToATopicThatGrows(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{Compact: true})
	var racers errgroup.Group
	for range 2 {
		racers.Go(func() error {
			_, err := f.Ensure(f.ctx, TopicSpec{Name: f.topic, Partitions: 3, Grows: true})
			return err
		})
	}
	must(t, racers.Wait())
	must(t, f.Publish(f.ctx, f.topic, 2, []Record{{Key: []byte("k"), Value: []byte("a")}}))
}
