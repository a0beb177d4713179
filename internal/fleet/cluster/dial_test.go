package cluster

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

func TestTheLimitOnMessagesBoundsACompressedBatch(t *testing.T) {
	const size = 70_000_000
	cfg, topic := config.Default(), kafkatest.Name(t)
	cfg.Brokers = kafkatest.Brokers(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(cfg.Brokers...), kgo.ProducerBatchMaxBytes(80<<20), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	check(err)
	defer producer.Close()
	for i, limit := range []int{cfg.Limits.MessageBytes, 128 << 20} {
		cfg.Limits.MessageBytes = limit
		client, err := Dial(t.Context(), cfg, zap.NewNop())
		check(err)
		t.Cleanup(client.Close)
		if i == 0 {
			_, err = client.Ensure(t.Context(), kafkaio.TopicSpec{Name: topic, Partitions: 1})
			check(err)
			check(producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: make([]byte, size)}).FirstErr())
		}
		fetched, err := client.Cursor(topic, 0, 0).Fetch(t.Context(), longPoll)
		check(err)
		if r := fetched.Records[0]; (len(r.Value) == size) != (limit > size) {
			t.Errorf("with a limit of %d it has %d bytes: %v", limit, len(r.Value), r.Unreadable)
		}
	}
}
