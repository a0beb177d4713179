package minibatch

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// meansByShares estimates where each class lies without assigning any label, or
// returns nil. A bag's mean is a mixture of its classes' means, in known shares,
// so they follow from a regression over the bags.
func (m *bagMatcher) meansByShares() *mat.Dense {
	k, d := len(m.t.names), len(m.t.unit)
	shares, centres := mat.NewDense(len(m.open), k, nil), mat.NewDense(len(m.open), d, nil)
	for b, bag := range m.open {
		for _, label := range bag.labels {
			if class := m.t.classOf(row{label: Rows{Labels: []string{label}}.label(0)}); class >= 0 {
				shares.RawRowView(b)[class] += 1 / float64(len(bag.labels))
			}
		}
		for i := range bag.count() {
			if z := bag.z.RawRowView(i); inlier(z) {
				simd.AddScaled(centres.RawRowView(b), 1/float64(bag.count()), z)
			}
		}
	}
	moments, means := mat.NewDense(k, d, nil), mat.NewDense(k, d, nil)
	simd.MulTransA(moments, shares, centres)
	if !solveShrunk(means, shares, 0.05, moments) {
		return nil
	}
	return means
}

// inlier says whether a row in standard space may count toward a mean, which an outlier would drag away.
func inlier(z []float64) bool { return floats.Norm(z, math.Inf(1)) < 100 }

// classDistances returns the log distance from each row of z to the nearest target row of each class.
func (t *target) classDistances(z *mat.Dense) *mat.Dense {
	out := mat.NewDense(z.RawMatrix().Rows, len(t.names), nil)
	out.Apply(func(int, int, float64) float64 { return math.MaxFloat64 }, out)
	distancePoints(z, &t.anchorPoints, func(i int, to []float64) {
		nearest := out.RawRowView(i)
		for j, squared := range to {
			nearest[t.group[j]] = min(nearest[t.group[j]], squared)
		}
	})
	t.logDistances(out.RawMatrix().Data)
	return out
}

// meanDistances returns the log Mahalanobis distance from each row of z to the
// mean of each class among the given rows, or nil if there is no such metric. A
// class that none of them has is put where the target has it.
func (t *target) meanDistances(given []row, z *mat.Dense) *mat.Dense {
	n, d := z.Dims()
	classes, residuals := t.classesOf(given), matrix(given)
	points, counts := mat.NewDense(n+len(t.names), d, nil), make([]float64, len(t.names))
	points.Copy(z)
	for class, fm := range t.groupMoments {
		copy(points.RawRowView(n+class), fm.mean)
	}
	for i, class := range classes {
		counts[class]++
		floats.Scale(1-1/counts[class], points.RawRowView(n+class))
		simd.AddScaled(points.RawRowView(n+class), 1/counts[class], given[i].x)
	}
	for i, class := range classes {
		floats.Sub(residuals.RawRowView(i), points.RawRowView(n+class))
	}
	residuals.Scale(1/math.Sqrt(float64(len(given))), residuals)
	solved := mat.NewDense(d, n+len(t.names), nil)
	if !solveShrunk(solved, residuals, bagShrinkage, mat.DenseCopyOf(points.T())) {
		return nil
	}
	weighted, out := mat.DenseCopyOf(solved.T()), mat.NewDense(n, len(t.names), nil)
	inner := func(a, b int) float64 { return simd.Dot(points.RawRowView(a), weighted.RawRowView(b)) }
	out.Apply(func(i, class int, _ float64) float64 {
		return max(0, inner(i, i)-2*inner(i, n+class)+inner(n+class, n+class))
	}, out)
	t.logDistances(out.RawMatrix().Data)
	return out
}
