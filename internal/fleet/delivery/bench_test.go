package delivery

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/format/events"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// BenchmarkEvents maps a thousand JSON messages of one event and 16 features, without Kafka.
func BenchmarkEvents(b *testing.B) {
	var features codec.Features
	for j := range 16 {
		features = append(features, codec.Column{Name: fmt.Sprintf("f%03d", j)})
	}
	random, records := rand.New(rand.NewPCG(1, 2)), make([]kafkaio.Record, 1000)
	for i := range records {
		var event strings.Builder
		for _, f := range features {
			fmt.Fprintf(&event, ",%q:%v", f.Name, 5*random.NormFloat64())
		}
		records[i].Value = fmt.Appendf(nil, `{"time":%d,"device":"device-7"%s}`, 1_700_000_000_000+i, &event)
	}
	bench := newBench(b, features)
	var memory events.Memory
	b.ReportAllocs()
	for b.Loop() {
		bench.mapAll(Join(must(bench.decoder.MessagesIn(b.Context(), records, &memory)))).release()
		memory.Reset(true)
	}
}
