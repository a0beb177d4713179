package paired

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

const (
	// modelRidge is the share of the target's variance below which a model is taken to ignore a direction as
	// noise. Much above it the small directions that a spectrum's models read are lost; much below, noise decides.
	modelRidge = 1e-5
	// metricRows bounds the rows, and so the directions, that the metric is made from.
	metricRows = 256
)

// A metric measures an error as a model of the target would feel it. Plain distance does not: nearly all
// of a spectrum's variance is its baseline, which a calibration is built to ignore. With w the variance along
// an axis of the standardised target, and t = modelRidge·Σw, a ridge regression of a random response
// has the weight √w/(w + t) there. The plain distance is added, for the directions that few rows miss.
type metric struct {
	weights []float64  // standardise a row
	axes    *mat.Dense // a row for each axis, scaled so that the target's rows have a mean square of 1 over all
}

// newMetric takes the pairs' targets, and any others.
func newMetric(paired, others *mat.Dense) (*metric, error) {
	rows := paired
	if others != nil {
		rows = new(mat.Dense)
		rows.Stack(paired, others)
	}
	rows, _ = centred(rows)
	m := &metric{weights: inverseDeviations(rows)}
	drawn := spread(rows.RawMatrix().Rows, metricRows)
	axes, squares, err := principalAxes(scaleColumns(vec.PickRows(rows, drawn), m.weights))
	if err != nil {
		return nil, err
	}
	if t := modelRidge * floats.Sum(squares); t > 0 {
		var total float64
		for k, w := range squares {
			floats.Scale(math.Sqrt(w)/(w+t), axes.RawRowView(k))
			total += w * w / ((w + t) * (w + t)) / float64(len(drawn))
		}
		axes.Scale(1/math.Sqrt(total), axes)
	}
	m.axes = scaleColumns(axes, m.weights)
	return m, nil
}

// plain returns the metric without its axes.
func (m *metric) plain() *metric {
	return &metric{m.weights, mat.NewDense(1, len(m.weights), nil)}
}

// embed returns rows whose Euclidean lengths are those of the metric.
func (m *metric) embed(rows *mat.Dense) *mat.Dense {
	n, d := rows.Dims()
	along := mat.NewDense(n, m.axes.RawMatrix().Rows, nil)
	simd.MulTransB(along, rows, m.axes)
	weights := floats.ScaleTo(make([]float64, d), 1/math.Sqrt(float64(d)), m.weights)
	var embedded mat.Dense
	embedded.Augment(along, scaleColumns(rows, weights))
	return &embedded
}

func (m *metric) lengths(rows *mat.Dense) []float64 {
	embedded := m.embed(rows)
	lengths := make([]float64, embedded.RawMatrix().Rows)
	for i := range lengths {
		lengths[i] = math.Sqrt(simd.Dot(embedded.RawRowView(i), embedded.RawRowView(i)))
	}
	return lengths
}

// rms returns the root mean square of errors, in the target's standard deviations.
func (m *metric) rms(errors *mat.Dense) float64 {
	n, d := errors.Dims()
	return scaleColumns(errors, m.weights).Norm(2) / math.Sqrt(float64(n*d))
}
