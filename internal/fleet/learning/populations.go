package learning

import (
	"sync"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/keyed"
)

const (
	// sampledKeys is how many record keys a test follows. With fewer than leastKeys none could be significant.
	sampledKeys, leastKeys = 32, 3
	// halfRows are in each of a key's two means, which puts those within a tenth of a deviation.
	// A message counts for at most messageRows of them, since its rows may be much alike.
	halfRows, messageRows = 128, 32
	// A key's two means are gapRows or gapTime apart, so that a run of one class is not taken for the key's own.
	gapRows, gapTime = 512, 60 * protocol.Second
	// clearShare is the variance between keys, as a share of the target's, from which a map for each is worth its cost.
	clearShare = 0.2
	// populationLevel is the test's level of significance.
	populationLevel = 0.001
	// A test takes at most testTime, and the next follows after restTime.
	testTime, restTime = 600 * protocol.Second, 3600 * protocol.Second
)

// Populations warns when a fleet without by maps several populations that its records' keys tell apart.
//
// For a few keys it takes two means of their mapped rows, some way apart. An offset that belongs
// to the key is in both, and chance and autocorrelation are in their difference, so an F test of
// their sums against their differences tells the two apart. Mapping has removed the common drift.
// It is safe for concurrent use, and a nil one does nothing.
type Populations struct {
	cfg *config.Config
	log *zap.Logger

	mu sync.Mutex
	// starts is when the present test began, or the next will.
	starts   protocol.Millis
	features codec.Features
	keys     map[string]*keyHalves
	complete int
}

type keyHalves struct {
	sums [2][]float64
	rows [2]int
	// skipped counts the rows since the first half was full, at the time filled.
	skipped int
	filled  protocol.Millis
}

// NewPopulations returns a worker's test, which starts with its first messages.
func NewPopulations(cfg *config.Config, log *zap.Logger) *Populations {
	return &Populations{cfg: cfg, log: log}
}

// Observe takes in messages that a model has mapped. Between tests it costs a lock, and in one mostly a look-up for each.
func (p *Populations) Observe(now protocol.Millis, messages []protocol.Message, model *models.File) {
	if p == nil || model == nil || model.Model.By != "" || model.Model.Deviations == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if now < p.starts {
		return
	}
	if p.keys == nil || !p.features.Equal(model.Model.Features) {
		p.starts, p.features, p.keys, p.complete = now, model.Model.Features, map[string]*keyHalves{}, 0
	}
	for _, message := range messages {
		p.add(now, message.(*delivery.Message), model.Model)
	}
	if p.complete >= max(leastKeys, len(p.keys)) || now-p.starts >= testTime {
		if share, chance := p.test(); share >= clearShare && chance < populationLevel {
			p.log.Warn("the rows of different record keys differ in a way that one map cannot correct; if the keys are devices, --by _key gives each a map of its own",
				zap.Int("keys_sampled", p.complete), zap.Float64("variance_between_keys", share))
		}
		p.starts, p.keys = now+restTime, nil
	}
}

func (p *Populations) add(now protocol.Millis, m *delivery.Message, model *codec.Model) {
	k, d := p.keys[string(m.Key())], model.Features.Dims()
	if k == nil {
		if len(p.keys) == sampledKeys || len(m.Key()) == 0 || len(m.Key()) > keyed.MaxKeyBytes {
			return
		}
		k = &keyHalves{sums: [2][]float64{make([]float64, d), make([]float64, d)}}
		p.keys[string(m.Key())] = k
	}
	half := k.rows[0] / halfRows
	switch {
	case k.rows[1] == halfRows:
		return
	case half == 1 && k.skipped < gapRows && now-k.filled < gapTime:
		k.skipped += m.LiveRows()
		return
	}
	input, err := m.Learnable(model.Features, p.cfg)
	if err != nil || input.X == nil {
		return
	}
	rows := min(input.X.RawMatrix().Rows, messageRows, halfRows-k.rows[half])
	mapped := mat.NewDense(rows, d, nil)
	model.Map.ApplyTo(mapped, input.X.Slice(0, rows, 0, d).(*mat.Dense))
	for i := range rows {
		for f, v := range mapped.RawRowView(i) {
			if model.Deviations[f] > 0 {
				k.sums[half][f] += v / model.Deviations[f] / halfRows
			}
		}
	}
	if k.rows[half] += rows; half == 0 {
		k.filled = now
	} else if k.rows[1] == halfRows {
		p.complete++
	}
}

// test returns the variance between the complete keys, and the chance of as much if they were alike.
// It counts all features as one, since they may be that strongly correlated.
func (p *Populations) test() (share, chance float64) {
	if p.complete < leastKeys {
		return 0, 1
	}
	d, freedom := p.features.Dims(), float64(p.complete-1)
	spread := func(sign float64) (squares float64) {
		mean, all := make([]float64, d), [][]float64{}
		for _, k := range p.keys {
			if k.rows[1] == halfRows {
				all = append(all, floats.AddScaledTo(make([]float64, d), k.sums[0], sign, k.sums[1]))
				floats.AddScaled(mean, 1/float64(p.complete), all[len(all)-1])
			}
		}
		for _, v := range all {
			floats.Sub(v, mean)
			squares += floats.Dot(v, v)
		}
		return squares
	}
	sums, differences := spread(1), spread(-1)
	ratio := differences / sums
	if !(ratio < 1) { // also if they overflowed
		return 0, 1
	}
	return (sums - differences) / (4 * freedom * float64(d)), distuv.F{D1: freedom, D2: freedom}.CDF(ratio)
}
