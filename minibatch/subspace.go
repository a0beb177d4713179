package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/moments"
	"github.com/otstream/otstream/internal/numeric/simd"
)

// This file has what is particular to wide rows. Their map is the prior plus a term of low
// rank, (x − centre)·u·v. centre and u give a row's coordinates in a subspace, and are fixed
// for an epoch. v is the regression, on those, of what transport adds to the prior.

const (
	// subspaceAxes hold the classes of an embedding and cross-talk of low rank. More add noise, as a split has only a few rows to each.
	subspaceAxes = 48
	// rowsPerAxis leave most of the rows' freedom off the axes.
	rowsPerAxis = 4
	// leastUniqueness, in standard space, keeps the usual gain for a feature that the axes explain all but fully.
	leastUniqueness = 0.001
	// maxUniquenessFactor is more than cross-talk takes off a gain. A feature that asks for more has nothing of its own in these rows.
	maxUniquenessFactor = 8
	// maxAxes bounds a stored subspace, with room for a later release to take more.
	maxAxes = 512
	// powerIterations are enough for the axes that stand out, and the others may be any.
	powerIterations = 3
	// maxDenseFeatures is the most at which the first release tries transport by default. Up to
	// there a diagonal map is exported as a matrix, so that its workers can share the fleet.
	maxDenseFeatures = 809
)

// wide reports whether the pool has too few rows to determine a dense matrix.
func (s Settings) wide(features int) bool { return features > s.poolRows(features) }

// linearBasis returns a mapping that serves only for its inputs: the features or, for wide rows,
// their coordinates along the leading principal axes of the pool, as the prior maps it.
func (r *refitter) linearBasis(prior *mapping) *mapping {
	d := r.g.features
	if !r.s.wide(d) {
		return identity(d)
	}
	rows := r.g.rowsToFit()
	centre := momentsOf(rows).mean
	scale := floats.MulTo(make([]float64, d), prior.gains, r.t.perUnit)
	z := matrix(rows)
	simd.Rescale(z, z, centre, scale, r.t.zeros)
	axes, variance := leadingAxes(z, min(subspaceAxes, len(rows)))
	// A leading axis has the variance of many features. Scaled to 1 on average, it feels a pull as a feature does.
	// Ten times less pull lets noise turn the rows, which costs 2 to 5 points of accuracy.
	u := mat.DenseCopyOf(axes.T())
	for f := range d {
		floats.Scale(scale[f]/math.Sqrt(max(variance, 1)), u.RawRowView(f))
	}
	return &mapping{centre: centre, u: u}
}

// transportStart returns the prior that transport starts from. Cross-talk of low rank changes each feature's variance,
// and a gain that undid that would distort all the rest of it. So for wide rows the gains match what lies off the
// leading axes on each side, which factor analysis calls the uniquenesses.
func (r *refitter) transportStart(base *candidate) *candidate {
	rows, t := r.g.rowsToFit(), r.t
	if !r.s.wide(r.g.features) || base.recipe.prior != priorFeature || !r.s.Bias {
		return base
	}
	n, gains, factors := min(len(rows), t.fairAnchors), slices.Clone(base.prior.gains), identity(r.g.features).gains
	prior := &mapping{centre: base.prior.centre, gains: gains, offset: base.prior.offset}
	want := uniquenesses(mat.DenseCopyOf(head(t.y, n)))
	// The axes depend on the gains.
	for range 3 {
		for f, have := range uniquenesses(t.standardise(prior.apply(matrix(thin(rows, n))))) {
			factors[f] *= math.Sqrt((want[f] + leastUniqueness) / (have + leastUniqueness))
		}
		usual := median(factors)
		for f, factor := range factors {
			if factor > maxUniquenessFactor*usual || slices.Contains(r.report.Stuck, f) {
				factors[f] = usual
			}
		}
		floats.MulTo(gains, base.prior.gains, factors)
	}
	start := *base
	start.prior, start.mapping = prior, prior
	return &start
}

// uniquenesses returns each feature's variance off the leading axes of the rows z, which it overwrites.
func uniquenesses(z *mat.Dense) []float64 {
	n, d := z.Dims()
	simd.Rescale(z, z, momentsOf(rowsOf(z)).mean, identity(d).gains, make([]float64, d))
	k := min(subspaceAxes, 1+n/rowsPerAxis)
	axes, _ := leadingAxes(z, k)
	along, explained := mat.NewDense(n, k, nil), borrow(n, d)
	defer giveBack(explained)
	simd.MulTransB(along, z, axes)
	simd.Mul(explained, along, axes)
	z.Sub(z, explained)
	variances := momentsOf(rowsOf(z)).variance
	for f := range variances {
		// A feature that draws an axis to itself would otherwise seem to need a higher gain, and draw it further.
		leverage := square(mat.Norm(axes.ColView(f), 2))
		variances[f] /= square(max(1-leverage, leastUniqueness))
	}
	return variances
}

// followedGains returns the gains of a prior from transportStart, after each feature's variance has gone from one set of moments to the next.
func (m *mapping) followedGains(before, now featureMoments, stuck []int) []float64 {
	gains := slices.Clone(m.gains)
	for f := range gains {
		if change := math.Sqrt(before.variance[f] / now.variance[f]); change > 0 && finite(change) && !slices.Contains(stuck, f) {
			gains[f] *= change
		}
	}
	return gains
}

// leadingAxes returns, as rows, an orthonormal basis of about the k leading principal axes of the centred rows z,
// and the mean variance along them. Those past z's rank are zero. It is subspace iteration
// (Halko, Martinsson and Tropp, 2011), and takes O(k·n·d) time.
func leadingAxes(z *mat.Dense, k int) (axes *mat.Dense, variance float64) {
	n, d := z.Dims()
	axes, along, rng := mat.NewDense(k, d, nil), mat.NewDense(n, k, nil), newRand()
	along.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, along)
	for range powerIterations {
		simd.MulTransA(axes, along, z)
		orthonormalise(axes)
		simd.MulTransB(along, z, axes)
	}
	return axes, square(mat.Norm(along, 2)) / float64(n*k)
}

// orthonormalise is the modified Gram-Schmidt process on m's rows. One that depends on those before it becomes zero.
func orthonormalise(m *mat.Dense) {
	const rounding = 1e-10
	for i := range m.RawMatrix().Rows {
		axis := m.RawRowView(i)
		before := floats.Norm(axis, 2)
		for j := range i {
			simd.AddScaled(axis, -simd.Dot(axis, m.RawRowView(j)), m.RawRowView(j))
		}
		if length := floats.Norm(axis, 2); length > rounding*before {
			floats.Scale(1/length, axis)
		} else {
			clear(axis)
		}
	}
}

// regressInSubspace is regress for a basis that has a subspace. The result keeps its centre and u.
func (m *mapping) regressInSubspace(s Settings, sums *moments.Moments, basis *mapping, pull float64) (*mapping, error) {
	k, d := sums.Dims()
	nothing := moments.Affine{Centre: basis.inputs(mat.NewDense(1, d, m.centre)).RawRowView(0), L: mat.NewDense(k, d, nil), Offset: make([]float64, d)}
	fit, err := sums.Ridge(nothing, mat.NewDiagDense(k, slices.Repeat([]float64{pull * sums.Weight}, k)), s.Bias)
	if err != nil {
		return nil, err
	}
	floats.Add(fit.Offset, m.applyOne(basis.centre))
	for i, coordinate := range fit.Centre {
		simd.AddScaled(fit.Offset, -coordinate, fit.L.RawRowView(i))
	}
	return &mapping{centre: basis.centre, offset: fit.Offset, gains: m.gains, u: basis.u, v: fit.L}, nil
}

// blendInSubspace is blend for two maps of one centre and u.
func (m *mapping) blendInSubspace(other *mapping, share float64) *mapping {
	mix := func(a, b []float64) []float64 {
		out := floats.SubTo(make([]float64, len(a)), a, b)
		return floats.AddScaledTo(out, b, share, out)
	}
	k, d := m.v.Dims()
	v := mat.NewDense(k, d, mix(m.v.RawMatrix().Data, other.v.RawMatrix().Data))
	return &mapping{centre: m.centre, offset: mix(m.offset, other.offset), gains: mix(m.gains, other.gains), u: m.u, v: v}
}

// termStretches is stretches for a map with a subspace.
func (m *mapping) termStretches(t *target, prior *mapping) []float64 {
	k, d := m.v.Dims()
	v, gram, weighted := mat.NewDense(k, d, nil), mat.NewDense(k, k, nil), mat.NewDense(d, k, nil)
	simd.Rescale(v, m.v, t.zeros, t.perUnit, t.zeros)
	simd.MulTransB(gram, v, v)
	simd.Mul(weighted, m.u, gram)
	stretches := make([]float64, d)
	for f := range stretches {
		stretches[f] = simd.Dot(weighted.RawRowView(f), m.u.RawRowView(f)) * square(t.unit[f]/prior.gains[f])
	}
	return stretches
}
