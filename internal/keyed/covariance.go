package keyed

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// A covariance is that of d features: in full for up to maxDense, and otherwise its diagonal alone.
type covariance struct {
	d      int
	values []float64
}

func isDense(d int) bool { return d <= maxDense }

func diagonalCovariance(variances []float64) covariance {
	if d := len(variances); isDense(d) {
		return covariance{d, diagonal(variances).RawMatrix().Data}
	}
	return covariance{len(variances), variances}
}

func isotropic(d int, variance float64) covariance {
	return diagonalCovariance(slices.Repeat([]float64{variance}, d))
}

// secondMoments returns the covariance of rows about zero.
func secondMoments(x *mat.Dense) covariance {
	n, d := x.Dims()
	if isDense(d) {
		return covariance{d, crossProduct(1/float64(n), x, x).RawMatrix().Data}
	}
	means, variances := columnMoments(x)
	return covariance{d, vec.Plus(variances, floats.MulTo(means, means, means))}
}

// covarianceOf is for rows in standard space, whose means are not so large as to swamp it.
func covarianceOf(z *mat.Dense) covariance {
	means := columnMeans(z)
	return secondMoments(z).mix(1, secondMoments(mat.NewDense(1, len(means), means)), -1)
}

// matrix is for a covariance that is kept in full.
func (c covariance) matrix() *mat.Dense { return mat.NewDense(c.d, c.d, c.values) }

// mix returns p·c + q·other.
func (c covariance) mix(p float64, other covariance, q float64) covariance {
	out := covariance{c.d, floats.ScaleTo(make([]float64, len(c.values)), p, c.values)}
	simd.AddScaled(out.values, q, other.values)
	return out
}

func (c covariance) floored() covariance { return c.mix(1, isotropic(c.d, noiseFloor), 1) }

func (c covariance) times(v []float64) []float64 {
	if isDense(c.d) {
		return times(v, c.matrix())
	}
	return floats.MulTo(make([]float64, c.d), v, c.values)
}

func (c covariance) variances() []float64 {
	if isDense(c.d) {
		return diagonalOf(c.matrix())
	}
	return c.values
}

// correlation returns the mean squared correlation of two features, or NaN if there is only a diagonal.
func (c covariance) correlation() float64 {
	variances, sum, pairs := c.variances(), 0.0, 0.0
	for i := 0; i < c.d && isDense(c.d); i++ {
		for j, v := range c.values[i*c.d:][:i] {
			sum, pairs = sum+v*v/(variances[i]*variances[j]+minVariance), pairs+1
		}
	}
	return sum / pairs
}

// A factor is the Cholesky factor L of a covariance L·Lᵀ, laid out as that is. Where
// the covariance is not positive definite it holds NaNs, and so does all that comes of it.
type factor covariance

func (c covariance) factor() factor {
	if !isDense(c.d) {
		return factor{c.d, vec.Each(c.values, math.Sqrt)}
	}
	// At these sizes gonum's Cholesky spends most of its time on the condition number.
	d, l := c.d, make([]float64, len(c.values))
	for i := range d {
		for j := range i {
			l[i*d+j] = (c.values[i*d+j] - simd.Dot(l[i*d:][:j], l[j*d:][:j])) / l[j*d+j]
		}
		l[i*d+i] = math.Sqrt(c.values[i*d+i] - simd.Dot(l[i*d:][:i], l[i*d:][:i]))
	}
	return factor{d, l}
}

// whiten returns L⁻¹·v.
func (l factor) whiten(v []float64) []float64 {
	d, w := l.d, make([]float64, l.d)
	if !isDense(d) {
		return floats.DivTo(w, v, l.values)
	}
	for i := range w {
		w[i] = (v[i] - simd.Dot(l.values[i*d:][:i], w[:i])) / l.values[i*d+i]
	}
	return w
}

// solve returns the inverse of the covariance times v.
func (l factor) solve(v []float64) []float64 {
	d, w := l.d, l.whiten(v)
	if !isDense(d) {
		return floats.DivTo(w, w, l.values)
	}
	for i := d - 1; i >= 0; i-- {
		w[i] /= l.values[i*d+i]
		simd.AddScaled(w[:i], -w[i], l.values[i*d:][:i])
	}
	return w
}

// distance is the squared Mahalanobis length of v.
func (l factor) distance(v []float64) float64 {
	w := l.whiten(v)
	return simd.Dot(w, w)
}

// logVolume is half the logarithm of the covariance's determinant.
func (l factor) logVolume() float64 { return floats.Sum(vec.Each(covariance(l).variances(), math.Log)) }

// whitener returns the matrix W for which v·W is whiten(v). It and inverse are for a covariance that is kept in full.
func (l factor) whitener() *mat.Dense {
	w := diagonal(ones(l.d))
	for i := range l.d {
		w.SetRow(i, l.whiten(w.RawRowView(i)))
	}
	return w
}

func (l factor) whitenRows(x *mat.Dense) *mat.Dense {
	if isDense(l.d) {
		return product(x, l.whitener())
	}
	w := mat.DenseCopyOf(x)
	for i := range count(w) {
		floats.Div(w.RawRowView(i), l.values)
	}
	return w
}

func (l factor) inverse() *mat.Dense {
	w, out := l.whitener(), mat.NewDense(l.d, l.d, nil)
	simd.MulTransB(out, w, w)
	return out
}

// shrink returns the posterior mean of a vector of mean zero and the given spread, from a
// measurement with the given noise. A measurement that the two make unlikely widens the
// spread, as under Student's t, so that a key unlike the others is still followed.
// freedom is the number of parameters that the measurement has in effect decided.
func shrink(measured []float64, spread, noise covariance) (posterior []float64, freedom float64) {
	total := spread.mix(1, noise, 1).factor()
	if excess := total.distance(measured) / float64(len(measured)); excess > 1 {
		spread = spread.mix(excess, spread, 0)
		total = spread.mix(1, noise, 1).factor()
	}
	noises := noise.variances()
	for f, variance := range spread.variances() {
		freedom += variance / (variance + noises[f])
	}
	return spread.times(total.solve(measured)), freedom
}
