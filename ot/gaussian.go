package ot

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/moments"
	"github.com/otstream/otstream/internal/numeric/simd"
)

// FitGaussianMap returns the optimal transport map between two Gaussians with
// the samples' means and covariances Σs and Σt:
//
//	L = Σs^(−½)·(Σs^½·Σt·Σs^½)^½·Σs^(−½)
//
// It needs no coupling, and takes O((n + m)·d² + d³) time. Shrinkage, from 0 to
// 1, multiplies every correlation by 1 − shrinkage: some is needed with fewer
// rows than features, and 1 matches each feature's mean and spread alone. A
// feature that is constant in the source is only shifted. One that is constant
// only in the target is mapped to that constant.
func FitGaussianMap(source, target *mat.Dense, shrinkage float64) (*LinearMap, error) {
	if !(shrinkage >= 0 && shrinkage <= 1) {
		return nil, fmt.Errorf("the shrinkage is %v: it must be from 0 to 1", shrinkage)
	}
	from, err := fitNormal("the source", source)
	if err != nil {
		return nil, err
	}
	to, err := fitNormal("the target", target)
	if err != nil {
		return nil, err
	}
	d := len(from.mean)
	if len(to.mean) != d {
		return nil, fmt.Errorf("the source has %d features and the target %d", d, len(to.mean))
	}
	l := mat.NewDense(d, d, nil)
	var varying []int
	for f := range d {
		if from.spread(f) == 0 {
			l.Set(f, f, 1)
		} else if to.spread(f) > 0 {
			varying = append(varying, f)
		}
	}
	if len(varying) > 0 {
		// With the widest features first, the SVD resolves the narrow ones too.
		slices.SortStableFunc(varying, func(f, g int) int {
			return cmp.Compare(from.spread(g)*to.spread(g), from.spread(f)*to.spread(f))
		})
		part, err := mongeMatrix(from, to, varying, shrinkage)
		if err != nil {
			return nil, err
		}
		for i, f := range varying {
			for j, g := range varying {
				l.Set(f, g, part.At(i, j))
			}
		}
	}
	return NewLinearMap(from.mean, l, to.mean)
}

// mongeMatrix returns L on the given features as R⁻¹·Q·S, where Σs = RᵀR,
// Σt = SᵀS and Q is the orthogonal factor of R·Sᵀ. Unlike the formula with square
// roots this never multiplies covariances, so features of very different scales survive.
func mongeMatrix(from, to normalFit, features []int, shrinkage float64) (*mat.Dense, error) {
	r, err := from.root(features, shrinkage)
	if err != nil {
		return nil, err
	}
	s, err := to.root(features, shrinkage)
	if err != nil {
		return nil, err
	}
	d := len(features)
	work, l := mat.NewDense(d, d, nil), mat.NewDense(d, d, nil)
	simd.MulTransB(work, r, s)
	var svd mat.SVD
	if !svd.Factorize(work, mat.SVDThin) {
		return nil, errors.New("the covariances could not be factorised")
	}
	var u, v mat.Dense
	svd.UTo(&u)
	svd.VTo(&v)
	simd.MulTransB(work, &u, &v)
	simd.Mul(l, work, s)
	upper := blas64.Triangular{Uplo: blas.Upper, Diag: blas.NonUnit, N: d, Stride: d, Data: r.RawMatrix().Data}
	blas64.Trsm(blas.Left, blas.NoTrans, 1, upper, l.RawMatrix())
	return l, nil
}

// normalFit is a sample's mean and covariance.
type normalFit struct {
	name       string
	mean       []float64
	covariance *mat.Dense
}

func fitNormal(name string, x *mat.Dense) (normalFit, error) {
	if err := requireFinite(name, x); err != nil {
		return normalFit{}, err
	}
	n, d := x.Dims()
	m := moments.New(d, 1)
	m.Add(x, mat.NewDense(n, 1, nil), nil)
	m.Fade(1 / m.Weight)
	return normalFit{name, m.MeanX, m.XX}, requireFinite("the covariance of "+name, m.XX)
}

func (g normalFit) spread(feature int) float64 { return math.Sqrt(g.covariance.At(feature, feature)) }

// root returns the upper Cholesky factor of the shrunken covariance of the given features.
func (g normalFit) root(features []int, shrinkage float64) (*mat.Dense, error) {
	const leastOwnSpread = 1e-6 // the share of a feature's spread that the others must leave unexplained
	d := len(features)
	r := mat.NewDense(d, d, nil)
	for i, f := range features {
		r.Set(i, i, g.covariance.At(f, f))
		for j := i + 1; j < d; j++ {
			r.Set(i, j, (1-shrinkage)*g.covariance.At(f, features[j]))
		}
	}
	_, ok := lapack64.Potrf(blas64.Symmetric{Uplo: blas.Upper, N: d, Stride: d, Data: r.RawMatrix().Data})
	for i, f := range features {
		ok = ok && r.At(i, i) > leastOwnSpread*g.spread(f)
	}
	if !ok {
		return nil, fmt.Errorf("the covariance of %s is singular, as it has too few rows or features that repeat others: raise the shrinkage above %v", g.name, shrinkage)
	}
	return r, nil
}
