package fit

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

func TestFitJointSaysWhereItsSettingsCameFrom(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	levels := func(gain float64) minibatch.Rows {
		rows := minibatch.Rows{X: mat.NewDense(30, 1, nil)}
		for i := range 30 {
			rows.X.Set(i, 0, gain*(float64(i%3)+0.05*rng.NormFloat64()))
			rows.Labels = append(rows.Labels, fmt.Sprint(i%3))
		}
		return rows
	}
	source, labelled := minibatch.Rows{X: levels(1).X}, levels(3)
	for _, c := range []struct {
		options jointOptions
		target  minibatch.Rows
		note    string
	}{
		{jointOptions{}, labelled, "the best of 9 by circular validation"},
		{jointOptions{Kernel: true, LambdaGamma: 20, LambdaMap: 0.01}, labelled, "the best of 2 by"},
		{jointOptions{LambdaGamma: 20}, minibatch.Rows{X: labelled.X}, "defaults where not given"},
		{jointOptions{LambdaGamma: 20, LambdaMap: 0.01}, labelled, "--lambda-gamma 20 --lambda-map 0.01 (as given)"},
	} {
		fit, err := fitJoint(t.Context(), source, c.target, c.options)
		if err != nil || !fit.Converged || !strings.Contains(fit.Notes[0], c.note) {
			t.Fatalf("%+v: notes %q, error %v", c.options, fit.Notes, err)
		}
		top := mat.NewDense(1, 1, []float64{2})
		if fit.Map.ApplyTo(top, top); math.Abs(top.At(0, 0)-6) > 0.3 {
			t.Errorf("%+v maps 2 to %v, want about 6", c.options, top.At(0, 0))
		}
	}
}

func TestFitJointRefusesWhatCannotFitInMemory(t *testing.T) {
	rows := minibatch.Rows{X: mat.NewDense(1_000_000, 1, nil)}
	if _, err := fitJoint(t.Context(), rows, rows, jointOptions{}); !errors.Is(err, ot.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
