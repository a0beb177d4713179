package ot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/joint"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// maxFeature leaves room to multiply squared features without overflow or underflow.
const maxFeature = 1e60

// jointSide is one sample, cut down to the rows that carry mass.
type jointSide struct {
	total      int   // rows before the cut
	kept       []int // where each row came from
	rows       *mat.Dense
	mass, root []float64
	mean       []float64
	centred    *mat.Dense
	variance   float64 // summed over the features
}

func newJointSide(name string, rows *mat.Dense, weights []float64) (*jointSide, error) {
	if err := requireFinite("the "+name, rows); err != nil {
		return nil, err
	}
	s := &jointSide{total: rows.RawMatrix().Rows}
	masses, err := unitMasses(name, weights, s.total)
	if err != nil {
		return nil, err
	}
	s.kept, s.mass = positives(masses)
	s.rows = s.pick(rows)
	if largest := floats.Norm(s.rows.RawMatrix().Data, math.Inf(1)); largest > maxFeature || largest > 0 && largest < 1/maxFeature {
		return nil, fmt.Errorf("the %s's largest value has size %g, outside %g to %g: rescale the features", name, largest, 1/maxFeature, maxFeature)
	}
	// Starting from a row makes a constant feature's mean exact.
	s.mean = slices.Clone(s.rows.RawRowView(0))
	floats.Add(s.mean, joint.SumRows(shifted(s.rows, s.mean), s.mass))
	s.centred = shifted(s.rows, s.mean)
	for i, mass := range s.mass {
		s.root = append(s.root, math.Sqrt(mass))
		s.variance += mass * simd.Dot(s.centred.RawRowView(i), s.centred.RawRowView(i))
	}
	return s, nil
}

func (s *jointSide) features() int { return len(s.mean) }

// pick returns a copy of the rows of m that carry mass.
func (s *jointSide) pick(m *mat.Dense) *mat.Dense { return vec.PickRows(m, s.kept) }

// weighted returns the centred rows in the units of package joint.
func (s *jointSide) weighted() *mat.Dense {
	return joint.Deflate(joint.ScaleRows(mat.DenseCopyOf(s.centred), s.root), s.root)
}

// about returns rows less this side's mean, in the units of package joint.
func (s *jointSide) about(rows *mat.Dense, root []float64) *mat.Dense {
	return joint.ScaleRows(shifted(rows, s.mean), root)
}

func shifted(m *mat.Dense, origin []float64) *mat.Dense {
	out := mat.DenseCopyOf(m)
	for i := range out.RawMatrix().Rows {
		simd.AddScaled(out.RawRowView(i), -1, origin)
	}
	return out
}

// medianDistance looks at no more than 512 rows, evenly spaced. It is 1 if they
// are all the same.
func (s *jointSide) medianDistance() float64 {
	at := make([]int, min(len(s.kept), 512))
	for k := range at {
		at[k] = k * len(s.kept) / len(at)
	}
	rows, distances := vec.PickRows(s.rows, at), mat.NewDense(len(at), len(at), nil)
	SquaredDistancesTo(distances, rows, rows)
	var apart []float64
	for i := range at {
		apart = append(apart, slices.DeleteFunc(distances.RawRowView(i)[:i], func(d float64) bool { return d == 0 })...)
	}
	if len(apart) == 0 {
		return 1
	}
	slices.Sort(apart)
	return math.Sqrt(apart[len(apart)/2])
}

// jointData is checked samples, with what fits under any settings can share.
type jointData struct {
	source, target *jointSide

	// Every coupling costs ⟨γ, cost⟩ + fixedCost. With squared distances, the
	// distance between the means is kept out of the matrix, where it would swamp
	// the differences that decide the coupling.
	cost               *mat.Dense
	fixedCost, maxCost float64

	targetSpectrum, sourceSpectrum spectrumCache
}

func (j Joint) prepare(ctx context.Context, samples Samples) (data *jointData, err error) {
	if err := errors.Join(j.check(), ctx.Err()); err != nil {
		return nil, err
	}
	if err := j.checkSize(samples); err != nil {
		return nil, err
	}
	data = new(jointData)
	if data.source, err = newJointSide("source", samples.Source, samples.SourceWeights); err != nil {
		return nil, err
	}
	if data.target, err = newJointSide("target", samples.Target, samples.TargetWeights); err != nil {
		return nil, err
	}
	data.cost = mat.NewDense(len(data.source.kept), len(data.target.kept), nil)
	if samples.Cost == nil {
		err = data.useDistances()
	} else if err = checkCost(samples); err == nil {
		data.useCost(samples.Cost)
	}
	data.maxCost = cmp.Or(data.maxCost, 1)
	return data, err
}

func (j Joint) checkSize(samples Samples) error {
	if samples.Source == nil || samples.Target == nil || samples.Source.IsEmpty() || samples.Target.IsEmpty() {
		return errors.New("the source and the target each need at least one row")
	}
	n, sourceFeatures := samples.Source.Dims()
	m, targetFeatures := samples.Target.Dims()
	return j.checkMemory(n, m, sourceFeatures, targetFeatures)
}

func (d *jointData) useDistances() error {
	x, y := d.source, d.target
	if x.features() != y.features() {
		return fmt.Errorf("the source has %d features and the target has %d: give a cost matrix to compare them", x.features(), y.features())
	}
	SquaredDistancesTo(d.cost, x.centred, y.centred)
	apart := floats.SubTo(make([]float64, x.features()), x.mean, y.mean)
	d.fixedCost = simd.Dot(apart, apart)
	along := make([]float64, len(y.kept))
	for j := range along {
		along[j] = 2 * simd.Dot(apart, y.centred.RawRowView(j))
	}
	for i := range x.kept {
		base := d.fixedCost + 2*simd.Dot(apart, x.centred.RawRowView(i))
		for j, c := range d.cost.RawRowView(i) {
			if c += base - along[j]; c > d.maxCost {
				d.maxCost = c
			}
		}
	}
	return nil
}

// checkCost refuses a caller's cost matrix that does not suit the samples.
func checkCost(s Samples) error {
	if s.Cost == nil {
		return nil
	}
	sources, targets := s.Source.RawMatrix().Rows, s.Target.RawMatrix().Rows
	if n, m := s.Cost.Dims(); n != sources || m != targets {
		return fmt.Errorf("the cost matrix is %d by %d, for %d source rows and %d target rows", n, m, sources, targets)
	}
	lo, _, err := costRange(s.Cost)
	if lo < 0 {
		return fmt.Errorf("the cost matrix's entry %v is negative: add a constant to all costs", lo)
	}
	return err
}

func (d *jointData) useCost(cost *mat.Dense) {
	d.cost.Apply(func(i, j int, _ float64) float64 { return cost.At(d.source.kept[i], d.target.kept[j]) }, d.cost)
	d.maxCost = mat.Max(d.cost)
}

func (d *jointData) withDefaults(j Joint) Joint {
	j.LambdaGamma = cmp.Or(j.LambdaGamma, d.maxCost/float64(d.target.features()))
	if j.Kernel {
		j.LambdaMap = cmp.Or(j.LambdaMap, 0.01)
		if j.Sigma == 0 {
			j.Sigma = d.source.medianDistance()
		}
	} else {
		j.LambdaMap = cmp.Or(j.LambdaMap, d.source.variance*float64(d.source.features())/float64(len(d.source.kept)), 1)
	}
	j.Tolerance = cmp.Or(j.Tolerance, 1e-3)
	j.MaxIterations = cmp.Or(j.MaxIterations, 200)
	return j
}

// spectrumCache keeps the last decomposition, as a search over the lambdas asks
// for the same one many times.
type spectrumCache struct {
	key      any
	floor    float64
	spectrum joint.Spectrum
}

// get returns the spectrum of the matrix that key names and build makes, on the
// terms of joint.Decompose.
func (c *spectrumCache) get(key any, floor float64, build func() *mat.Dense) (joint.Spectrum, error) {
	if c.key != key || floor < c.floor {
		spectrum, err := joint.Decompose(build(), floor)
		if err != nil {
			return spectrum, err
		}
		*c = spectrumCache{key, floor, spectrum}
	}
	return c.spectrum, nil
}
