package evaluate

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

// dust has two readings of a response of 5 to 15, by a gain. In some episodes, of a gain of 1, it is 150 to 200.
func dust(seed uint64, episodes int, gain float64) minibatch.Rows {
	random := rand.New(rand.NewPCG(seed, 0))
	rows := minibatch.Rows{X: normal(random, 600, 2)}
	for i := range 600 {
		y, g := 5+10*random.Float64(), gain
		if i%30 == 0 && i/30 < episodes {
			y, g = 150+50*random.Float64(), 1
		}
		rows.X.SetRow(i, []float64{g * (y + 0.3*rows.X.At(i, 0)), g * (y + 0.3*rows.X.At(i, 1))})
		rows.Labels, rows.Keys = append(rows.Labels, strconv.FormatFloat(y, 'f', -1, 64)), append(rows.Keys, "k")
	}
	return rows
}

func TestEpisodesCountAndCodesDoNot(t *testing.T) {
	model := &codec.Model{Features: codec.Features{{Name: "a"}, {Name: "b"}}, By: "device", Map: must(ot.NewLinearMap(nil, mat.NewDense(2, 2, []float64{1 / 0.7, 0, 0, 1 / 0.7}), nil))}
	for name, c := range map[string]struct {
		source, target, codes, scored int
		good                          bool
		says                          string
	}{
		"episodes on both sides":     {18, 18, 0, 600, false, ""},
		"episodes in the source":     {18, 0, 0, 582, false, "only without the outliers"},
		"a few in the target":        {18, 2, 0, 582, false, "only without the outliers"},
		"error codes on both sides":  {0, 0, 12, 588, true, ""},
		"episodes, with error codes": {18, 18, 12, 588, false, ""},
	} {
		source, target := dust(1, c.source, 0.7), dust(2, c.target, 1)
		for i := range c.codes {
			code := []string{"-9999", "9999", "9998"}[i%3]
			source.Labels[1+30*i], target.Labels[1+30*i] = code, code
		}
		r := new(Report)
		if target.Keys = nil; r.measure(t.Context(), model, source, source, target, Options{Response: "y"}) != nil {
			t.Fatal(name)
		}
		good := func(o Outcome) bool { return o == Helps || o == TiesZScore }
		if r.RMSE.Rows != c.scored || good(r.Outcome) != c.good || good(r.Keys.Keys[0].Outcome) != c.good || !strings.Contains(r.Verdict, c.says) {
			t.Errorf("%s: %d rows, and the key is %s: %s", name, r.RMSE.Rows, r.Keys.Keys[0].Outcome, r.Verdict)
		}
		if warned := strings.Contains(strings.Join(r.Warnings, ""), "12 rows of  have a response as far off as an error code, such as -9999"); warned != (c.codes > 0) {
			t.Errorf("%s: %q", name, r.Warnings)
		}
	}
}

func TestACodeInAFeatureOfBothSidesIsNoEpisode(t *testing.T) {
	source, target := dust(1, 18, 1), dust(2, 18, 1)
	for i := range 6 {
		source.X.Set(15*i, 0, 9999)
		target.X.Set(15*i, 0, 9999)
	}
	source.Keys, target.Keys = nil, nil
	if r := reportWith(t, Options{Response: "y"}, turn(0, 0), source, target, "x"); r.RMSE.Rows != 594 || r.Models[1].Mapped > 0.3 {
		t.Errorf("%d rows: %+v", r.RMSE.Rows, r.Models[1])
	}
}
