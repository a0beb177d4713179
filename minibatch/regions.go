package minibatch

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/kmeans"
)

// regions divide standard space by the nearest of a few centres, and say how a sample falls into them.
type regions struct {
	centres *mat.Dense
	shares  []float64
	rows    int
}

func newRegions(z *mat.Dense, rng *rand.Rand) *regions {
	n, _ := z.Dims()
	rs := &regions{centres: kmeans.Fit(z, min(maxRegions, 1+n/minRegionRows), rng), rows: n}
	rs.shares = rs.sharesOf(z)
	return rs
}

func (rs *regions) sharesOf(z *mat.Dense) []float64 {
	shares := make([]float64, rs.centres.RawMatrix().Rows)
	of, _ := nearestRows(z, rs.centres, false)
	for _, k := range of {
		shares[k] += 1 / float64(len(of))
	}
	return shares
}

// imbalance returns the squared Hellinger distance between the regions' shares of z and
// of the sample, from 0 to 1, less what sampling alone gives; and the deviation of that.
func (rs *regions) imbalance(z *mat.Dense) (distance, deviation float64) {
	for k, share := range rs.sharesOf(z) {
		distance += square(math.Sqrt(share)-math.Sqrt(rs.shares[k])) / 2
	}
	// Under sampling alone the distance is this unit times a chi-squared variable.
	unit, freedom := (1/float64(z.RawMatrix().Rows)+1/float64(rs.rows))/8, float64(len(rs.shares)-1)
	return max(0, distance-unit*freedom), unit * math.Sqrt(2*freedom)
}

// matchMoments returns z's rows with each feature given the wanted mean and variance.
func (t *target) matchMoments(z *mat.Dense, want featureMoments) *mat.Dense {
	return newPrior(priorFeature, true, momentsOf(rowsOf(z)), want, t.unit, nil).apply(z)
}

// rowsOf returns views of z's rows.
func rowsOf(z *mat.Dense) []row {
	rows := make([]row, z.RawMatrix().Rows)
	for i := range rows {
		rows[i] = row{x: z.RawRowView(i), weight: 1}
	}
	return rows
}
