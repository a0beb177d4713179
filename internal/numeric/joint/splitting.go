package joint

import (
	"context"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

const (
	// inertia is the share of its state that a step keeps. Near zero is quickest,
	// and at zero the method need not converge.
	inertia = 0.03

	// planShare is the norm of the plan in the state over that of the multipliers.
	// Higher favours the lower bound and lower the plan's feasibility; the gap
	// closes soonest between 2 and 4.
	planShare = 3

	// Each run of steps is a quarter as long as all before it, within these bounds,
	// so that proposing takes a falling share of the time.
	shortestRun, longestRun = 15, 100
)

// splitting runs the Douglas-Rachford method (Lions and Mercier, 1979) on the
// problem's two easy halves: keeping the plan non-negative, and minimising the
// objective under the marginal constraints alone.
//
// Its state z holds a plan in its positive entries, and the multipliers of
// Q ≥ 0, over −ρ, in the others. The second half is the minimum of
//
//	objective(Q) + ρ/2·‖Q − |z|‖²
//
// which is diagonal in the singular vectors of the two samples. So a step costs
// two products of a plan with the target, and needs no oracle.
type splitting struct {
	*descent
	basis       *mat.Dense // M's eigenvectors among centred vectors; nil if M = I
	unexplained []float64  // and its eigenvalues
	pull        *mat.Dense // 2·M·prior·diag(target's values), centred

	rho, minRho, maxRho float64
	steps, nextCheck    int

	z      *mat.Dense
	axes   *mat.Dense // the target's singular vectors and √b, as rows, and a spare row
	solved *mat.Dense // the second half's answer times those singular vectors
}

func newSplitting(d *descent) (*splitting, error) {
	s := &splitting{descent: d, z: shapedLike(d.Cost)}
	s.basis, s.unexplained = d.Ridge.U, d.Ridge.unexplained()
	if s.basis != nil && !d.Centred {
		// M = I − H·Hᵀ, and centring H gives its part among centred vectors.
		h := scaleColumns(mat.DenseCopyOf(s.basis), vec.Each(s.unexplained, func(m float64) float64 { return math.Sqrt(1 - m) }))
		centred, err := Decompose(Deflate(h, d.RootA), 1)
		if err != nil {
			return nil, err
		}
		s.basis, s.unexplained = centred.U, vec.Each(centred.Values, func(h float64) float64 { return max(0, 1-h*h) })
	}
	s.pull = scaleColumns(Deflate(d.Ridge.power(mat.DenseCopyOf(d.prior), 1), d.RootA), vec.Each(d.Target.Values, func(v float64) float64 { return 2 * v }))

	m, rank := d.target.Dims()
	s.axes = mat.NewDense(rank+2, m, nil)
	s.axes.Copy(d.Target.U.T())
	s.axes.SetRow(rank, d.RootB)
	for i, rootA := range d.RootA {
		simd.AddScaled(s.z.RawRowView(i), rootA, d.RootB)
	}
	// A first guess at the multipliers' size over the plan's; balance corrects it.
	s.rho = 10 * math.Sqrt((inner(d.Cost, d.Cost)+inner(s.pull, s.pull))/float64(min(len(d.RootA), m)))
	if s.rho == 0 {
		s.rho = inner(d.target, d.target)
	}
	s.minRho, s.maxRho = s.rho*1e-6, s.rho*1e9
	return s, nil
}

// iterate steps towards the proposal after a run, and then towards the oracle's
// vertex if that may close the gap or if this is the last iteration.
func (s *splitting) iterate(ctx context.Context, tolerance float64, last bool) error {
	if err := s.advance(ctx); err != nil {
		return err
	}
	before := s.at.value()
	s.proposeTo(s.work)
	s.stepTowardsWork()
	value, slope := s.at.value(), s.residual(s.image())
	goal := tolerance * value

	// The bound from this slope is below the objective by at least this much.
	miss := mat.DenseCopyOf(slope)
	simd.AddScaled(flat(miss), -1, flat(s.at.residual))
	if !last && (s.steps < s.nextCheck || inner(miss, miss) > goal || before-value > goal/2) {
		return nil
	}
	err := s.stepTowardsVertex(slope)
	// The gap seldom falls faster than 1/steps².
	s.nextCheck = int(float64(s.steps) * min(2, math.Sqrt((value-s.lowerBound)/goal)))
	return err
}

// advance takes a run of steps.
func (s *splitting) advance(ctx context.Context) error {
	if s.steps > 0 {
		s.balance()
	}
	run := min(max(s.steps/4, shortestRun), longestRun)
	s.steps += run
	z, moved, cost, overRho := flat(s.z), flat(s.work), flat(s.Cost), 1/s.rho
	for k, v := range z {
		moved[k] = math.Abs(v) - cost[k]*overRho
	}
	for range run {
		if err := ctx.Err(); err != nil {
			return err
		}
		s.correct()
		simd.Reflect(z, moved, moved, cost, inertia, overRho)
	}
	return nil
}

// correct solves the second half. It replaces s.work, which holds |z| − cost/ρ,
// by what must be subtracted from that to give the answer.
func (s *splitting) correct() {
	n, m := s.work.Dims()
	rank := len(s.Target.Values)
	columnExcess := SumRows(s.work, s.RootA)
	simd.AddScaled(columnExcess, -1, s.RootB)
	s.axes.SetRow(rank+1, columnExcess)

	left := mat.NewDense(n, rank+2, nil)
	simd.MulTransB(left.Slice(0, n, 0, rank+1).(*mat.Dense), s.work, s.axes.Slice(0, rank+1, 0, m).(*mat.Dense))
	Deflate(left, s.RootA)
	s.solved = mat.DenseCopyOf(s.pull)
	for i := range n {
		simd.AddScaled(s.solved.RawRowView(i), s.rho, left.RawRowView(i)[:rank])
	}
	s.divide(s.solved)
	for i, rootA := range s.RootA {
		row := left.RawRowView(i)
		simd.AddScaled(row[:rank], -1, s.solved.RawRowView(i))
		row[rank+1] = rootA
	}
	simd.Mul(s.work, left, s.axes)
}

// divide multiplies column k of x by the inverse of 2σ[k]²·M + ρ·I.
func (s *splitting) divide(x *mat.Dense) {
	curvature := vec.Each(s.Target.Values, func(v float64) float64 { return 2 * v * v })
	plain := vec.Each(curvature, func(c float64) float64 { return 1 / (c + s.rho) })
	if s.basis == nil {
		scaleColumns(x, plain)
		return
	}
	along := mulTransA(s.basis, x)
	for e, m := range s.unexplained {
		row := along.RawRowView(e)
		for k, c := range curvature {
			row[k] *= 1/(c*m+s.rho) - plain[k]
		}
	}
	simd.AddScaled(flat(scaleColumns(x, plain)), 1, flat(Mul(s.basis, along)))
}

// image returns Q·target for the second half's last answer. Its gradient nears
// the optimum's sooner than a feasible plan's does.
func (s *splitting) image() *mat.Dense {
	return scaleColumns(mat.DenseCopyOf(s.solved), s.Target.Values)
}

// balance changes ρ to bring z towards planShare.
func (s *splitting) balance() {
	z := flat(s.z)
	var plan, multipliers float64
	for _, v := range z {
		p := (v + math.Abs(v)) / 2
		plan += p * p
		multipliers += (v - p) * (v - p)
	}
	factor := min(max(math.Sqrt(multipliers/plan)/planShare, 0.25), 4)
	rho := min(max(s.rho*factor, s.minRho), s.maxRho)
	for k, v := range z {
		if v < 0 {
			z[k] = v * (s.rho / rho)
		}
	}
	s.rho = rho
}

// proposeTo writes a feasible plan near z's positive part.
func (s *splitting) proposeTo(dst *mat.Dense) {
	plan := flat(dst)
	for k, v := range flat(s.z) {
		plan[k] = (v + math.Abs(v)) / 2
	}
	restoreMarginals(dst, s.RootA, s.RootB)
}
