package recording

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/align"
	"github.com/otstream/otstream/internal/numeric/moments"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/ot"
)

// pulls are the strengths of the ridge that held-out pairs choose among.
var pulls = []float64{1e-10, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1, 100}

const stretches = 16

// regression fits the map that is handed out, in the recordings' own units. It is
// affine in its inputs: the features and then, if any, a kernel's values.
type regression struct {
	Options
	inputs, target          *mat.Dense
	kernel                  *ot.Kernel
	inputScale, targetScale scale
}

func newRegression(source, target *mat.Dense, o Options) (r *regression, err error) {
	r = &regression{Options: o, inputs: source, target: target, targetScale: scaleOf(target)}
	if o.Landmarks > 0 {
		n, d, count := rows(source), features(source), min(o.Landmarks, rows(source))
		landmarks := build(count, d, func(k int, row []float64) { copy(row, source.RawRowView((2*k+1)*n/(2*count))) })
		bandwidths := scaleOf(source).deviation
		floats.Scale(cmp.Or(o.Sigma, math.Sqrt(float64(d))), bandwidths)
		if r.kernel, err = ot.NewKernel(landmarks, bandwidths); err != nil {
			return nil, err
		}
		r.inputs = mat.NewDense(n, d+count, nil)
		r.inputs.Copy(source)
		r.kernel.ApplyTo(r.inputs.Slice(0, n, d, d+count).(*mat.Dense), source)
	}
	r.inputScale = scaleOf(r.inputs)
	return r, nil
}

// fit returns the map for some pairs, and its image of the whole source.
func (r *regression) fit(pairs []align.Step) (Result, *mat.Dense, error) {
	// Neighbours in time are alike, so the halves that test each other take turns in long stretches.
	var parts [2][]align.Step
	for k, pair := range pairs {
		turn := k * stretches / len(pairs) % 2
		parts[turn] = append(parts[turn], pair)
	}
	var halves [2]half
	for k, part := range parts {
		halves[k].x, halves[k].y = paired(r.inputs, r.target, part)
		halves[k].sums = moments.New(features(r.inputs), features(r.target))
		halves[k].sums.Add(halves[k].x, halves[k].y, nil)
	}
	pull, err := r.choosePull(halves)
	if err != nil {
		return Result{}, nil, err
	}
	halves[0].sums.Merge(halves[1].sums, 1)
	t, err := r.ridge(halves[0].sums, pull)
	if err != nil {
		return Result{}, nil, err
	}
	result := Result{Pairs: pairs, Pull: pull}
	result.Explained = 1 - (r.squaredError(t, halves[0])+r.squaredError(t, halves[1]))/float64(len(pairs)*features(r.target))
	result.Map, err = r.export(t)
	return result, image(t, r.inputs), err
}

type half struct {
	x, y *mat.Dense
	sums *moments.Moments
}

func (r *regression) choosePull(halves [2]half) (float64, error) {
	if r.Pull > 0 {
		return min(r.Pull, 1e12), nil
	}
	errs := make([]float64, len(pulls))
	for p, pull := range pulls {
		for k, h := range halves {
			t, err := r.ridge(h.sums, pull)
			if err != nil {
				return 0, err
			}
			errs[p] += r.squaredError(t, halves[1-k])
		}
	}
	return pulls[floats.MinIdx(errs)], nil
}

// ridge pulls toward the map that fits each feature on its own, whatever the sign of its gain.
func (r *regression) ridge(sums *moments.Moments, pull float64) (moments.Affine, error) {
	in, out := sums.Dims()
	prior := moments.Affine{Centre: make([]float64, in), L: mat.NewDense(in, out, nil), Offset: make([]float64, out)}
	penalty := mat.NewDiagDense(in, nil)
	for f, deviation := range r.inputScale.deviation {
		weight := sums.Weight * deviation * deviation
		penalty.SetDiag(f, pull*weight)
		if f < out {
			prior.L.Set(f, f, sums.XB.At(f, f)/(sums.XX.At(f, f)+1e-12*weight))
		}
	}
	return sums.Ridge(prior, penalty, !r.NoBias)
}

// squaredError is the sum of squared errors, each in its feature's standard deviations.
func (r *regression) squaredError(t moments.Affine, h half) (sum float64) {
	images := image(t, h.x)
	for i := range rows(images) {
		row := images.RawRowView(i)
		floats.Sub(row, h.y.RawRowView(i))
		floats.Div(row, r.targetScale.deviation)
		sum += floats.Dot(row, row)
	}
	return sum
}

func image(t moments.Affine, inputs *mat.Dense) *mat.Dense {
	out := mat.NewDense(rows(inputs), len(t.Offset), nil)
	simd.NewAffine(t.Centre, t.L, t.Offset).Apply(out, inputs)
	return out
}

func (r *regression) export(t moments.Affine) (ot.Map, error) {
	d := len(t.Offset)
	linear, err := ot.NewLinearMap(t.Centre[:d], t.L.Slice(0, d, 0, d).(*mat.Dense), t.Offset)
	if err != nil || r.kernel == nil {
		return linear, err
	}
	coefficients := t.L.Slice(d, rows(t.L), 0, d).(*mat.Dense)
	bias := product(mat.NewDense(1, rows(coefficients), t.Centre[d:]), coefficients).RawRowView(0)
	floats.Scale(-1, bias)
	return ot.NewKernelMap(linear, r.kernel, coefficients, bias)
}
