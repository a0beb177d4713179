package keyed

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/spare"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// couple turns each row of logs, the logarithms of a row's likelihood under each of some
// clusters, into its shares of them. Sinkhorn steps of the given power then draw the
// clusters' totals toward shares, as in unbalanced transport (Chizat et al., 2018).
func couple(logs *mat.Dense, shares []float64, power float64) (totals []float64) {
	n, k := logs.Dims()
	for i := range n {
		row := logs.RawRowView(i)
		floats.AddConst(-floats.Max(row), row)
		for j, v := range row {
			row[j] = max(v, -600)
		}
		simd.Exp(row, row, 1)
	}
	weights, totals := append([]float64(nil), shares...), make([]float64, k)
	for step := 0; step < 10 && power > 0; step++ {
		clear(totals)
		for i := range n {
			simd.AddScaled(totals, 1/simd.Dot(logs.RawRowView(i), weights)/float64(n), logs.RawRowView(i))
		}
		for j, total := range totals {
			weights[j] = shares[j] * math.Pow(total+1e-9, -power)
		}
	}
	clear(totals)
	for i := range n {
		row := logs.RawRowView(i)
		floats.Mul(row, weights)
		floats.Scale(1/floats.Sum(row), row)
		simd.AddScaled(totals, 1/float64(n), row)
	}
	return totals
}

// transport alternates between coupling the mapped rows with the anchors and refitting a
// matrix in closed form, from the better of two maps. It is pulled toward some gains.
func (f *fitter) transport(incumbent, scaled *candidate, gains []float64) *candidate {
	a := f.t.anchors
	n, d := f.x.Dims()
	start := scaled
	if f.fair(incumbent) && incumbent.gap < scaled.gap {
		start = incumbent
	}
	centre := columnMeans(f.rows.z)
	u := shifted(f.rows.z, -1, centre)
	// The matrix is fitted to rows that the gains have scaled, so that the pull has one unit.
	simd.Rescale(u, u, make([]float64, d), gains, make([]float64, d))
	uu := secondMoments(u)
	z := start.images.z
	residuals := addScaled(z, -1, vec.PickRows(a.centres, start.nearest)).RawMatrix().Data
	variance := simd.Dot(residuals, residuals) / float64(len(residuals))
	var matrix *mat.Dense
	var offset []float64
	plan := mat.NewDense(n, len(a.shares), spare.Borrow[float64](n*len(a.shares)))
	defer spare.GiveBack(plan.RawMatrix().Data)
	for range 4 {
		costs := a.distances(z)
		for i := range n {
			floats.AddScaledTo(plan.RawRowView(i), a.barred[f.rows.class[i]+1], -0.5/(variance+minVariance), costs.RawRowView(i))
		}
		totals := couple(plan, a.shares, relaxation)
		variance = simd.Dot(plan.RawMatrix().Data, costs.RawMatrix().Data) / float64(n*d)
		spare.GiveBack(costs.RawMatrix().Data)
		offset = times(totals, a.centres)
		ub := crossProduct(1/float64(n), u, product(plan, a.centres))
		matrix = f.solve(uu, ub, totals, offset, transportPull*variance*windowRows/f.effective)
		z = shifted(product(u, matrix), 1, offset)
	}
	return f.try(f.t.denseMap(centre, product(diagonal(gains), matrix), offset), matrixFreedom(d))
}

// matrixFreedom counts the parameters of a covariance. The pull decides most of the rotation.
func matrixFreedom(d int) float64 { return float64(d * (d + 1) / 2) }

// solve returns the matrix that gives rows u the covariance of the anchors that they were coupled with and of the
// rows about those, and among such matrices takes them nearest to their partners b (orthogonal Procrustes). A
// regression would shrink each cluster toward its anchor.
func (f *fitter) solve(uu covariance, ub *mat.Dense, totals, offset []float64, pull float64) *mat.Dense {
	a, d := f.t.anchors, uu.d
	spread := shifted(a.centres, -1, offset)
	for j, total := range totals {
		floats.Scale(math.Sqrt(total*float64(len(totals))), spread.RawRowView(j))
	}
	// within has the floor already.
	want := secondMoments(spread).mix(1, a.within, 1).factor()
	whiten := uu.floored().factor().whitener()
	root := covariance(want).matrix()
	pulled := addScaled(ub, pull, diagonal(ones(d)))
	var svd mat.SVD
	if !svd.Factorize(product(crossProduct(1, whiten, pulled), root), mat.SVDThin) {
		return diagonal(ones(d))
	}
	var left, right mat.Dense
	svd.UTo(&left)
	svd.VTo(&right)
	out := mat.NewDense(d, d, nil)
	simd.MulTransB(out, product(whiten, &left), product(root, &right))
	return out
}
