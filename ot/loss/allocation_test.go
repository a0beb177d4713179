package loss_test

import (
	"errors"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot/loss"
)

func TestWarmCallsDoNotAllocate(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 9))
	matching, alignment := loss.Matching{Workers: 3}, loss.Alignment{Band: 4}
	bags, out, values := drawn(12, 1024, rng.Float64), mat.NewDense(12, 1024, nil), make([]float64, 12)
	costs, gradient := drawnCosts(30, 25, rng.Float64), drawnCosts(30, 25, rng.Float64)
	var err error
	for name, call := range map[string]func(){
		"matching": func() { err = errors.Join(err, matching.Solve(t.Context(), values, out, bags)) },
		"alignment": func() {
			_, _, failure := alignment.Solve(t.Context(), &gradient, costs)
			err = errors.Join(err, failure)
		},
		"softmax": func() {
			loss.SoftmaxTo(out, bags, 2)
			loss.GumbelSoftmaxTo(out, bags, 2, rng)
			loss.SoftmaxGradientTo(out, out, bags, 2)
		},
	} {
		if allocations := testing.AllocsPerRun(100, call); allocations != 0 || err != nil {
			t.Errorf("%s: %v allocations a call, error %v", name, allocations, err)
		}
	}
}
