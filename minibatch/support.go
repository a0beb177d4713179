package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// support is where mapped rows lie while the sensors have not changed, whatever the mix of classes.
type support struct {
	t       *target
	rows    *mat.Dense // in standard space
	points  *simd.Points
	moments featureMoments // of a fair sample of it
	// spacing is, for each row, the log distance at which a usual source row nearby finds its nearest.
	spacing []float64
	// ofSource is true if the rows are the source's own, and not the target's anchors.
	ofSource bool
}

// supportFor returns the target's support if the pool's images lie on it. If they do not, as
// when no affine map undoes the drift, their own is the better guide.
func (t *target) supportFor(images *mat.Dense) support {
	_, gaps := t.gaps(pick(images, thin(numbers(images.RawMatrix().Rows), recentRows)))
	if usual := median(gaps); usual < supportGap {
		s := support{t: t, rows: t.anchors, points: &t.anchorPoints, moments: t.standardMoments}
		for _, g := range first(t.group, t.anchorPoints.Len()) {
			s.spacing = append(s.spacing, t.spacing[g]+usual)
		}
		return s
	}
	s := support{t: t, rows: images, points: new(simd.Points), moments: momentsOf(rowsOf(images)), ofSource: true}
	s.points.Set(images)
	_, squared := nearestPoints(images, s.points, true)
	s.spacing = t.logDistances(squared)
	return s
}

// gaps returns the log ratio of each row's distance from the support to a usual row's.
func (s support) gaps(z *mat.Dense) []float64 {
	nearest, squared := nearestPoints(z, s.points, false)
	gaps := s.t.logDistances(squared)
	for i, j := range nearest {
		gaps[i] -= s.spacing[j]
	}
	return gaps
}

// oneClusterOf reports whether z's rows lack the part of the support's variance that lies between its
// clusters: they are far narrower, and far less correlated. A loss of gain leaves the correlations.
func (s support) oneClusterOf(z *mat.Dense) bool {
	var ratios []float64
	for f, variance := range momentsOf(rowsOf(z)).variance {
		ratios = append(ratios, ridged(variance)/ridged(s.moments.variance[f]))
	}
	return median(ratios) < narrowRatio && correlation(z) < narrowRatio*correlation(s.rows)
}

// correlation returns the sum of the squared correlations among z's first features.
func correlation(z *mat.Dense) (sum float64) {
	n, d := z.Dims()
	var c mat.SymDense
	stat.CorrelationMatrix(&c, z.Slice(0, n, 0, min(d, maxRelatedFeatures)), nil)
	for f := range c.SymmetricDim() {
		for k := range f {
			if r := c.At(f, k); finite(r) {
				sum += r * r
			}
		}
	}
	return sum
}

// registrationRounds is the number of rounds in each of register's three stages.
const registrationRounds = 4

// register returns the nearby gains and offsets that put z's rows on the support, whatever part
// of it they cover, by iterative closest points (Besl and McKay, 1992). It frees the offset
// of one feature, as after a fault; then all offsets; and then the gains.
func (s support) register(z *mat.Dense) *mapping {
	have := momentsOf(rowsOf(z))
	m := identity(len(have.mean))
	m.centre, m.offset = have.mean, slices.Clone(have.mean)
	faulty := -1
	for round := range 3 * registrationRounds {
		nearest, _ := nearestPoints(m.apply(z), s.points, false)
		partners := pick(s.rows, nearest)
		want := momentsOf(rowsOf(partners))
		if round == 0 {
			residuals := floats.SubTo(make([]float64, len(m.offset)), want.mean, m.offset)
			floats.Mul(residuals, residuals)
			faulty = floats.MaxIdx(residuals)
		}
		if round < registrationRounds {
			m.offset[faulty] = want.mean[faulty]
			continue
		}
		m.offset = want.mean
		for f := 0; round >= 2*registrationRounds && f < len(m.gains); f++ {
			m.gains[f] = gainBetween(mat.Col(nil, f, z), mat.Col(nil, f, partners))
		}
	}
	return m
}

// gainBetween returns the ratio of the partners' width to the values', or 1 if it could come
// of the pairing alone: a loose partner is nearer the middle than its row.
func gainBetween(values, partners []float64) float64 {
	r := stat.Correlation(values, partners, nil)
	ratio := math.Sqrt((stat.Variance(partners, nil) + narrowVariance) / (stat.Variance(values, nil) + narrowVariance))
	if r > tightCorrelation && math.Abs(math.Log(ratio)) > (1-r*r)/2 {
		return ratio
	}
	return 1
}
