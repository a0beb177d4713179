package minibatch

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

const (
	// inflationLags are tried because the rows of as many partitions may be interleaved.
	inflationLags = 16
	// inflationBatches is few, so that a batch outlasts most correlation.
	inflationBatches = 8
)

// autocorrelated reports whether rows in order of time are worth far fewer independent ones.
func autocorrelated(rows []row) bool { return median(inflations(rows)) > highInflation }

// inflations returns, for each feature of rows in order of time, how many of them are worth one
// independent row for its mean. That is the larger of two estimates: from the feature's
// autocorrelation, as for a first-order process, and from the means of batches. The second
// is a median over the features, as one feature's own step would raise it too.
func inflations(rows []row) []float64 {
	n, d := len(rows), len(rows[0].x)
	out, byBatches, values := make([]float64, d), make([]float64, d), make([]float64, n)
	for f := range d {
		if out[f], byBatches[f] = 1, 1; n < minChangeRows {
			continue
		}
		values = column(values, rows, f)
		floats.AddConst(-mean(values), values)
		total := simd.Dot(values, values)
		if !(total > 0 && finite(total)) {
			continue
		}
		rho := 0.0
		for lag := 1; lag <= inflationLags; lag++ {
			rho = max(rho, simd.Dot(values[lag:], values[:n-lag])/total)
		}
		means := make([]float64, inflationBatches)
		for k := range means {
			means[k] = mean(values[k*n/inflationBatches : (k+1)*n/inflationBatches])
		}
		out[f], byBatches[f] = (1+rho)/(1-rho), stat.Variance(means, nil)*float64(n*n)/inflationBatches/total
	}
	for f := 0; f < d && d > 2; f++ {
		out[f] = max(out[f], median(byBatches))
	}
	return out
}
