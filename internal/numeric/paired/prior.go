package paired

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

const (
	identityName = "identity"
	zeroName     = "zero"
	// mostDenseFeatures bounds a map's matrix to 128 MiB. Only a change from the identity can be stored in factors.
	mostDenseFeatures = 4096
)

// A prior is a matrix, or else a diagonal one that may be estimated from the pairs.
type prior struct {
	name   string
	matrix *mat.Dense
	// gains writes the diagonal, estimated without one pair, or from all for allPairs.
	gains func(dst []float64, without int)
}

const allPairs = -1

func constant(name string, gain float64) prior {
	return prior{name: name, gains: func(dst []float64, _ int) { fill(dst, gain) }}
}

func identity() prior { return constant(identityName, 1) }

// ownPriors returns those that need only the pairs, the simplest first.
func (r *ridge) ownPriors() []prior {
	n, d := r.x.Dims()
	if d > mostDenseFeatures {
		return []prior{identity()}
	}
	xx, xy := make([]float64, d), make([]float64, d)
	for i := range n {
		for f, v := range r.x.RawRowView(i) {
			xx[f], xy[f] = xx[f]+v*v, xy[f]+v*r.y.At(i, f)
		}
	}
	// sums returns a feature's sums about the means, less a pair's part in them.
	sums := func(f, without int) (float64, float64) {
		if without == allPairs {
			return xx[f], xy[f]
		}
		v := r.x.At(without, f) * float64(n) / float64(n-1)
		return xx[f] - v*r.x.At(without, f), xy[f] - v*r.y.At(without, f)
	}
	// slope is 1 for a source that does not vary beyond the rounding of its whole sum of squares.
	slope := func(xx, xy, whole float64) float64 {
		if xx <= negligible*whole {
			return 1
		}
		return xy / xx
	}
	shared := func(dst []float64, without int) {
		var allXX, allXY float64
		for f, w := range r.weights {
			xx, xy := sums(f, without)
			allXX, allXY = allXX+w*w*xx, allXY+w*w*xy
		}
		fill(dst, slope(allXX, allXY, float64(n*d)))
	}
	each := func(dst []float64, without int) {
		for f := range dst {
			restXX, restXY := sums(f, without)
			dst[f] = slope(restXX, restXY, xx[f])
		}
	}
	return []prior{identity(), {name: "one gain", gains: shared}, {name: "a gain per feature", gains: each}, constant(zeroName, 0)}
}

// times returns x·prior. For each row of x, without gives the pair that the prior must not have seen.
func (p prior) times(x *mat.Dense, without func(row int) int) *mat.Dense {
	n, d := x.Dims()
	product := mat.NewDense(n, d, nil)
	if p.matrix != nil {
		simd.Mul(product, x, p.matrix)
		return product
	}
	for i := range n {
		p.gains(product.RawRowView(i), without(i))
		floats.Mul(product.RawRowView(i), x.RawRowView(i))
	}
	return product
}

// addTo adds the prior of all pairs to l.
func (p prior) addTo(l *mat.Dense) {
	if p.matrix != nil {
		l.Add(l, p.matrix)
		return
	}
	gains := make([]float64, l.RawMatrix().Cols)
	p.gains(gains, allPairs)
	for f, gain := range gains {
		l.Set(f, f, l.At(f, f)+gain)
	}
}
