package learning

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/samples"
	"github.com/otstream/otstream/ot"
)

func TestOnlyLastingDifferencesBetweenKeysSuggestBy(t *testing.T) {
	const keys, rows, messages = 8, 64, 800
	identity, err := ot.NewLinearMap(make([]float64, 3), mat.NewDense(3, 3, []float64{1, 0, 0, 0, 1, 0, 0, 0, 1}), make([]float64, 3))
	if err != nil {
		t.Fatal(err)
	}
	model := &models.File{Model: &codec.Model{Features: samples.Features, Map: identity, Deviations: []float64{1, 1, 1}}}
	draw := func(seed int) float64 { return rand.New(rand.NewPCG(uint64(seed), 7)).NormFloat64() }
	for name, c := range map[string]struct {
		// message returns the key and the offset of the nth.
		message  func(n int) (int, float64)
		warnings int
	}{
		"devices":            {func(n int) (int, float64) { return n % keys, draw(n % keys) }, 2},
		"slight offsets":     {func(n int) (int, float64) { return n % keys, 0.3 * draw(n%keys) }, 0},
		"alike":              {func(n int) (int, float64) { return n % keys, 0 }, 0},
		"unique keys":        {func(n int) (int, float64) { return n, draw(n) }, 0},
		"long runs":          {func(n int) (int, float64) { return n % keys, 3 * draw(n%keys+keys*(n/keys/8)) }, 0},
		"a drift they share": {func(n int) (int, float64) { return n % keys, float64(n) / 100 }, 0},
	} {
		core, logs := observer.New(zap.WarnLevel)
		cfg, random := config.Default(), rand.New(rand.NewPCG(1, 1))
		p := NewPopulations(&cfg, zap.New(core))
		for n := range messages {
			key, offset := c.message(n)
			x := mat.NewDense(rows, 3, nil)
			x.Apply(func(int, int, float64) float64 { return offset + random.NormFloat64() }, x)
			m := delivery.NewMessage(kafkaio.Record{Key: fmt.Append(nil, key), Value: samples.Message(x)}, &cfg.Limits)
			// The stream pauses once, for longer than the rest between tests.
			p.Observe(protocol.Millis(n)+protocol.Millis(2*n/messages)*2*restTime, []protocol.Message{m}, model)
		}
		if logs.Len() != c.warnings {
			t.Errorf("%s: %d warnings, want %d", name, logs.Len(), c.warnings)
		}
	}
}
