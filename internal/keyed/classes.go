package keyed

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// A classPrior is the target as Gaussian classes whose means differ from device to device:
//
//	row = means[class] + the device's offset + the device's offset for that class + noise
type classPrior struct {
	means, medians *mat.Dense
	shares         []float64
	// These are the covariances of the three random terms.
	offset, perClass, within covariance
	// separation is that of a device's classes, and reach the squared Mahalanobis distance within which a row is near one.
	separation, reach float64
}

// newClassPrior returns nil if a class has no row.
func newClassPrior(all sample, classes int, devices [][]int) *classPrior {
	n, d := all.z.Dims()
	p := &classPrior{means: mat.NewDense(classes, d, nil), medians: mat.NewDense(classes, d, nil), shares: make([]float64, classes)}
	labelled := vec.Where(n, func(i int) bool { return all.class[i] >= 0 })
	residuals := mat.DenseCopyOf(all.z)
	for c := range classes {
		rows := vec.Where(n, func(i int) bool { return all.class[i] == c })
		if rows == nil {
			return nil
		}
		z := vec.PickRows(all.z, rows)
		p.means.SetRow(c, columnMeans(z))
		for f := range d {
			p.medians.Set(c, f, median(mat.Col(nil, f, z)))
		}
		for _, i := range rows {
			floats.Sub(residuals.RawRowView(i), p.means.RawRowView(c))
		}
		p.shares[c] = float64(len(rows)) / float64(len(labelled))
	}
	p.offset, p.perClass = isotropic(d, priorSpread), isotropic(d, priorSpread)
	if len(devices) >= minDevices {
		p.takeOutDevices(sample{residuals, all.class}, devices)
	}
	residuals = vec.PickRows(residuals, labelled)
	p.within = secondMoments(residuals).floored()
	within, distances := p.within.factor(), make([]float64, len(labelled))
	for i := range distances {
		distances[i] = within.distance(residuals.RawRowView(i))
	}
	p.reach, p.separation = reachFactor*quantile(distances, nearShare), separation(p.means, p.shares, within)
	return p
}

// takeOutDevices measures how the devices' classes differ, and takes that out of the rows' residuals.
func (p *classPrior) takeOutDevices(residuals sample, devices [][]int) {
	d := p.offset.d
	var offsets, perClass []float64
	for _, rows := range devices {
		var cells []float64
		for c := range p.shares {
			if cell := vec.Pick(rows, vec.Where(len(rows), func(i int) bool { return residuals.class[rows[i]] == c })); len(cell) >= firstRows {
				centre := columnMeans(vec.PickRows(residuals.z, cell))
				for _, i := range cell {
					floats.Sub(residuals.z.RawRowView(i), centre)
				}
				cells = append(cells, centre...)
			}
		}
		if len(cells) >= 2*d {
			m := mat.NewDense(len(cells)/d, d, cells)
			offset := columnMeans(m)
			offsets, perClass = append(offsets, offset...), append(perClass, shifted(m, -1, offset).RawMatrix().Data...)
		}
	}
	between := func(values []float64) covariance {
		c := secondMoments(mat.NewDense(len(values)/d, d, values))
		return c.mix(1-diagonalShare, diagonalCovariance(c.variances()), diagonalShare).floored()
	}
	if len(offsets) >= minDevices*d {
		p.offset, p.perClass = between(offsets), between(perClass)
	}
}

// separation returns the variance between classes, in units of that within them.
func separation(means *mat.Dense, shares []float64, within factor) (sum float64) {
	centre := times(shares, means)
	for c, share := range shares {
		sum += share * within.distance(vec.Minus(means.RawRowView(c), centre))
	}
	return sum
}

// A classFit is one key's classes.
type classFit struct {
	means *mat.Dense
	// within is the covariance of a row about them, their own uncertainty included.
	within covariance
	// offset is the key's, and shares are its rows' of the classes.
	offset, shares []float64
	// separation is that of the rows as they were assigned.
	separation float64
}

func (p *classPrior) start() *classFit {
	return &classFit{means: p.means, within: p.within.mix(1, p.offset.mix(1, p.perClass, 1), 1), offset: make([]float64, p.within.d)}
}

// logs returns the log-likelihood of each row under each class, up to a constant. A labelled row can be of its class alone.
func (fit *classFit) logs(rows sample) *mat.Dense {
	within, logs := fit.within.factor(), mat.NewDense(count(rows.z), count(fit.means), nil)
	simd.SquaredDistances(logs, within.whitenRows(rows.z), within.whitenRows(fit.means))
	for i, class := range rows.class {
		row := logs.RawRowView(i)
		if floats.Scale(-0.5, row); class >= 0 {
			own := row[class]
			floats.AddConst(math.Inf(-1), row)
			row[class] = own
		}
	}
	return logs
}

// fit finds a key's classes by expectation-maximisation from the prior, with couplings of the given power.
// The rows count for little at first, so that the classes move together before they move apart.
// Labelled rows, where there are some, give the start instead.
func (p *classPrior) fit(rows sample, power float64) *classFit {
	fit, discounts := p.start(), []float64{64, 32, 16, 8, 4, 2}
	if labelled := vec.Where(count(rows.z), func(i int) bool { return rows.class[i] >= 0 }); len(labelled) >= 2*len(p.shares) {
		known := rows.pick(labelled)
		plan := fit.logs(known)
		fit, discounts = p.posterior(known.z, plan, couple(plan, p.shares, 0), 2), discounts[4:]
	}
	for _, discount := range discounts {
		plan := fit.logs(rows)
		fit = p.posterior(rows.z, plan, couple(plan, p.shares, power), discount)
	}
	return fit
}

// posterior returns the classes' means given the rows' shares of them, with so many rows counting as one.
func (p *classPrior) posterior(z, plan *mat.Dense, shares []float64, discount float64) *classFit {
	n, d := z.Dims()
	measured, scatter := crossProduct(1/float64(n), plan, z), secondMoments(z)
	for c, share := range shares {
		floats.Scale(1/(share+minVariance), measured.RawRowView(c))
		scatter = scatter.mix(1, secondMoments(mat.NewDense(1, d, measured.RawRowView(c))), -share)
	}
	own := float64(n) / float64(n+priorClassRows)
	within := p.within.mix(1-own, scatter, own)

	// Each class's mean measures the offset, with the noise of its rows and of its own offset.
	weights, precision, evidence := make([]*mat.Dense, len(shares)), p.offset.factor().inverse(), make([]float64, d)
	away := addScaled(measured, -1, p.means)
	for c, share := range shares {
		weights[c] = p.perClass.mix(1, within, discount/(float64(n)*share+1e-6)).factor().inverse()
		precision.Add(precision, weights[c])
		floats.Add(evidence, times(away.RawRowView(c), weights[c]))
	}
	offset := covariance{d, precision.RawMatrix().Data}.factor()
	fit := &classFit{means: mat.DenseCopyOf(p.means), within: within, offset: offset.solve(evidence), shares: shares}
	offsetDoubt, perClass := offset.inverse(), p.perClass.matrix()
	for c := range shares {
		gain := product(weights[c], perClass)
		floats.Add(fit.means.RawRowView(c), vec.Plus(fit.offset, times(vec.Minus(away.RawRowView(c), fit.offset), gain)))
		left := addScaled(diagonal(ones(d)), -1, gain)
		doubt := crossProduct(1, left, addScaled(perClass, 1, product(offsetDoubt, left)))
		fit.within = fit.within.mix(1, covariance{d, doubt.RawMatrix().Data}, p.shares[c])
	}
	fit.separation = separation(measured, shares, within.factor())
	return fit
}

// likeliest returns the class of each row.
func (fit *classFit) likeliest(z *mat.Dense) []int {
	logs, classes := fit.logs(sample{z, slices.Repeat([]int{-1}, count(z))}), make([]int, count(z))
	for i := range classes {
		classes[i] = floats.MaxIdx(logs.RawRowView(i))
	}
	return classes
}
