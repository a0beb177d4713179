package pipeline

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	// watermarkPoll is how often a worker asks where its partitions end.
	watermarkPoll = time.Second
	// pollPatience keeps a leader that does not answer from holding up the figures of the others.
	pollPatience = 3 * time.Second
	// oldestLag is the age past which a partition's lag is withdrawn, as no figure is better than a wrong one.
	oldestLag = 5 * protocol.Second
)

// A lagMeter keeps the lag of a generation's partitions as the broker would give
// it: from the committed offset to the high watermark.
type lagMeter struct {
	client *kafkaio.Client
	topic  string
	gauges *prometheus.GaugeVec
	clock  clock

	mu      sync.Mutex
	ends    map[int]protocol.Watermark
	offsets map[int]int64
}

func newLagMeter(client *kafkaio.Client, topic string, gauges *prometheus.GaugeVec, clock clock) *lagMeter {
	return &lagMeter{client: client, topic: topic, gauges: gauges, clock: clock, ends: map[int]protocol.Watermark{}, offsets: map[int]int64{}}
}

func (m *lagMeter) run(ctx context.Context, partitions []int) error {
	for ticks := time.Tick(watermarkPoll); len(partitions) > 0; {
		poll, cancel := context.WithTimeout(ctx, pollPatience)
		ends := m.client.Offsets(poll, m.topic, partitions, kafkaio.HighWatermark)
		cancel()
		m.mu.Lock()
		for id, end := range ends {
			m.ends[id] = protocol.Watermark{Offset: end, At: m.clock.now()}
		}
		for _, id := range partitions {
			m.export(id)
		}
		m.mu.Unlock()
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (m *lagMeter) watermark(id int) protocol.Watermark {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ends[id]
}

func (m *lagMeter) committed(id int, offset int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.offsets[id] = offset
	m.export(id)
}

func (m *lagMeter) export(id int) {
	end, polled := m.ends[id]
	if offset, started := m.offsets[id]; polled && started && m.clock.now()-end.At <= oldestLag {
		m.gauges.WithLabelValues(strconv.Itoa(id)).Set(float64(max(0, end.Offset-offset)))
	} else {
		m.gauges.DeleteLabelValues(strconv.Itoa(id))
	}
}
