package response

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// A spread is a model of the mean m of a group of rows:
//
//	m = world + drift + faults,  world ~ N(0, c·C),  drift ~ N(0, s·I)
//
// C is the covariance of single rows, so the world keeps the relations among the features and the
// sensors do not. The faults are of a few features. c is about usual, with the heavy tail of Student's t.
type spread struct {
	// C has these variances along the axes, which are the rows, and floor across them.
	axes      *mat.Dense
	variances []float64
	// world is the inverse of C, and own its diagonal.
	world precision
	own   []float64
	// usual is c for the target's own groups, and fault the usual size of a fault.
	usual, fault float64
}

// newSpread takes C from centred rows, and the usual c from the means of groups of them.
func newSpread(z *mat.Dense, groups [][]float64, fault float64) *spread {
	s := &spread{fault: fault}
	s.axes, s.variances = principalAxes(z)
	floats.AddConst(floor, s.variances)
	s.world = s.precision(1, 0)
	for f := range z.RawMatrix().Cols {
		s.own = append(s.own, s.world.product(s.unit(f), s.unit(f)))
	}
	for _, m := range groups {
		v := s.split(m)
		s.usual += s.world.product(v, v) / float64(len(m)*len(groups))
	}
	return s
}

// resolved returns the c of single rows. It is under 1 by the share of directions in which they vary less than the floor.
func (s *spread) resolved() (c float64) {
	for _, variance := range s.variances {
		c += (1 - floor/variance) / float64(len(s.own))
	}
	return c
}

// principalAxes returns the axes of centred rows, and their variances, from the smaller of the two Gram matrices.
func principalAxes(z *mat.Dense) (axes *mat.Dense, variances []float64) {
	n, d := z.Dims()
	if d <= min(n, maxAxes) {
		gram := mat.NewDense(d, d, nil)
		simd.Gram(gram, z)
		axes, variances = eigen(gram)
		floats.Scale(1/float64(n), variances)
		return axes, variances
	}
	z = vec.PickRows(z, thin(numbers(n), maxAxes))
	n = count(z)
	gram := mat.NewDense(n, n, nil)
	simd.MulTransB(gram, z, z)
	vectors, variances := eigen(gram)
	axes = mat.NewDense(n, d, nil)
	simd.Mul(axes, vectors, z)
	for k, variance := range variances {
		// An axis of no variance is rounding, and becomes 0.
		floats.Scale(1/math.Sqrt(max(variance, stuckVariance)), axes.RawRowView(k))
		variances[k] /= float64(n)
	}
	return axes, variances
}

// A vector is given whole and along the axes.
type vector struct{ whole, along []float64 }

func (s *spread) split(whole []float64) vector {
	v := vector{whole, make([]float64, len(s.variances))}
	for k := range v.along {
		v.along[k] = simd.Dot(s.axes.RawRowView(k), whole)
	}
	return v
}

// A precision is the inverse of c·C + s·I: across times I, and excess more along each axis.
type precision struct {
	across float64
	excess []float64
	// logVolume is half the logarithm of the covariance's determinant, over C's.
	logVolume float64
}

func (s *spread) precision(c, drift float64) precision {
	p := precision{across: 1 / (c*floor + drift), excess: make([]float64, len(s.variances))}
	p.logVolume = float64(s.axes.RawMatrix().Cols-len(s.variances)) * math.Log(c+drift/floor) / 2
	for k, variance := range s.variances {
		p.excess[k] = 1/(c*variance+drift) - p.across
		p.logVolume += math.Log(c+drift/variance) / 2
	}
	return p
}

func (p precision) product(a, b vector) float64 {
	sum := p.across * simd.Dot(a.whole, b.whole)
	for k, excess := range p.excess {
		sum += excess * a.along[k] * b.along[k]
	}
	return sum
}

// times returns the product of p and v.
func (s *spread) times(p precision, v vector) []float64 {
	out := floats.ScaleTo(make([]float64, len(v.whole)), p.across, v.whole)
	for k, excess := range p.excess {
		simd.AddScaled(out, excess*v.along[k], s.axes.RawRowView(k))
	}
	return out
}

// An explanation is the likeliest account of a mean.
type explanation struct {
	// sensors is the part of it that is drift and faults.
	sensors []float64
	faults  []int
	drifted bool
	// moved is set if the world is much further off than usual.
	moved bool
	// cost is minus the logarithm of its probability, less a constant.
	cost float64
}

func (e explanation) blamesSensors() bool { return e.drifted || len(e.faults) > 0 }

// explain returns the account of m with the highest marginal likelihood, where c is expected to be about usual.
func (s *spread) explain(whole []float64, usual float64) explanation {
	m := s.split(whole)
	suspects := s.suspects(m)
	best := explanation{cost: math.Inf(1), sensors: make([]float64, len(whole))}
	var sizes []float64
	var chosen precision
	var chosenDrift float64
	// A group's mean varies no more than one row does, so c ends at 1.
	for c := usual; ; c = min(1, 2*c) {
		for _, drift := range drifts {
			p := s.precision(c, drift)
			cost := p.logVolume + p.product(m, m)/2 + worldFreedom*(math.Log(c/usual)+usual/c)/2
			if drift > 0 {
				cost += driftCost
			}
			for _, tried := range suspects {
				if fitted, change := s.fitFaults(p, m, tried.units); cost+change < best.cost {
					best.cost, best.faults, best.drifted, best.moved = cost+change, tried.features, drift > 0, c > movedWorld*usual
					sizes, chosen, chosenDrift = fitted, p, drift
				}
			}
		}
		if c >= 1 {
			break
		}
	}
	for k, f := range best.faults {
		best.sensors[f] = sizes[k]
	}
	if best.drifted {
		simd.AddScaled(best.sensors, chosenDrift, s.times(chosen, s.split(vec.Minus(whole, best.sensors))))
	}
	return best
}

// A suspect is some features that may be faulty together, and their unit vectors.
type suspect struct {
	features []int
	units    []vector
}

func (s *spread) unit(f int) vector {
	whole := make([]float64, s.axes.RawMatrix().Cols)
	whole[f] = 1
	return vector{whole, mat.Col(nil, f, s.axes)}
}

// suspects returns, for no fault, one and so on, the features whose faults explain most of m. It is stepwise
// selection: two faults can point at a third feature, so each choice is made again beside the later ones.
func (s *spread) suspects(m vector) []suspect {
	d, all := len(m.whole), []suspect{{}}
	for chosen := []int(nil); len(chosen) < min(maxFaults, max(1, d/featuresPerFault)); {
		chosen = append(slices.Clone(chosen), s.likeliestBeside(chosen, m))
		for range 2 * (len(chosen) - 1) {
			chosen = append(chosen[1:], s.likeliestBeside(chosen[1:], m))
		}
		next := suspect{features: chosen}
		for _, f := range chosen {
			next.units = append(next.units, s.unit(f))
		}
		all = append(all, next)
	}
	return all
}

// likeliestBeside returns the feature whose fault explains most of what faults of the others leave of m.
func (s *spread) likeliestBeside(others []int, m vector) int {
	pull, own := s.times(s.world, m), slices.Clone(s.own)
	var swept [][]float64
	for _, f := range others {
		column := s.times(s.world, s.unit(f))
		for _, earlier := range swept {
			simd.AddScaled(column, -earlier[f], earlier)
		}
		pivot := math.Sqrt(column[f])
		floats.Scale(1/pivot, column)
		simd.AddScaled(pull, -pull[f]/pivot, column)
		floats.Sub(own, vec.Each(column, square))
		swept = append(swept, column)
	}
	for f := range pull {
		if pull[f] = square(pull[f]) / own[f]; slices.Contains(others, f) {
			pull[f] = -1
		}
	}
	return floats.MaxIdx(pull)
}

// fitFaults returns the sizes of faults along some unit vectors, by generalised least squares, and how they change the cost.
func (s *spread) fitFaults(p precision, m vector, units []vector) (sizes []float64, change float64) {
	k := len(units)
	if k == 0 {
		return nil, 0
	}
	gram, pull := mat.NewSymDense(k, nil), mat.NewVecDense(k, nil)
	for i, a := range units {
		pull.SetVec(i, p.product(a, m))
		for j, b := range units[:i+1] {
			gram.SetSym(j, i, p.product(a, b))
		}
	}
	var factors mat.Cholesky
	solved := mat.NewVecDense(k, nil)
	if !factors.Factorize(gram) || factors.SolveVecTo(solved, pull) != nil {
		return make([]float64, k), math.Inf(1)
	}
	sizes, change = solved.RawVector().Data, max(0, factors.LogDet()/2+float64(k)*math.Log(s.fault))-mat.Dot(solved, pull)/2
	for _, size := range sizes {
		// Any feature may be the one, and sizes follow Cauchy's distribution.
		change += faultCost + math.Log(float64(len(m.whole))) + math.Log1p(square(size/s.fault))
	}
	return sizes, change
}
