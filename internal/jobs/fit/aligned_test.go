package fit

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
)

func TestAlignmentUndoesAReversedChannelOfAirQuality(t *testing.T) {
	const lag = 37
	reference := publicRows(t, "air-quality/AirQualityUCI.csv", codec.FileOptions{Missing: []string{"-200"}},
		codec.Selection{Features: []string{"PT08*", "T", "RH", "AH"}}).X
	n, d := reference.Dims()
	rng, deviations := rand.New(rand.NewPCG(1, 1)), make([]float64, d)
	for j := range d {
		deviations[j] = stat.StdDev(mat.Col(nil, j, reference), nil)
	}
	distortion, distorted := mat.NewDense(d, d, nil), new(mat.Dense)
	distortion.Apply(func(i, j int, _ float64) float64 {
		if i == j {
			return math.Copysign(0.6+rng.Float64(), float64(i)-0.5)
		}
		return 0.1 * rng.NormFloat64() * deviations[j] / deviations[i]
	}, distortion)
	distorted.Mul(reference, distortion)
	distorted.Apply(func(_, j int, v float64) float64 { return v + 2*deviations[j] }, distorted)
	var readings []float64
	for i := lag; i < n; i++ {
		if rng.Float64() >= 0.1 {
			for j, v := range distorted.RawRowView(i) {
				readings = append(readings, v+0.02*deviations[j]*rng.NormFloat64())
			}
		}
	}

	o := Options{Source: saveRows(t, mat.NewDense(len(readings)/d, d, readings)), Target: saveRows(t, reference)}
	miss := func(aligned bool) float64 {
		o.Aligned = aligned
		mapped := fitAndMap(t, config.Default(), o, distorted)
		mapped.Sub(mapped, reference)
		return mat.Norm(inDeviationsOf(reference, mapped), 2) / math.Sqrt(float64(n*d))
	}
	unordered, aligned := miss(false), miss(true)
	t.Logf("error in standard deviations: unordered %.3f, aligned %.3f", unordered, aligned)
	if aligned > min(unordered/2, 0.02) {
		t.Error("the aligned map is too far off")
	}
}
