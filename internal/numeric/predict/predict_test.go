package predict

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// draw returns normal rows, with a function of each.
func draw(seed uint64, n, d, classes int, y func(row []float64) float64) Training {
	random := rand.New(rand.NewPCG(seed, 0))
	t := Training{X: mat.NewDense(n, d, nil), Classes: classes}
	t.X.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, t.X)
	for i := range n {
		t.Y = append(t.Y, y(t.X.RawRowView(i)))
	}
	return t
}

func step(v float64) float64 { return max(0, math.Copysign(1, v)) }

func TestEachModelLearnsWhatItsKindCan(t *testing.T) {
	for _, c := range []struct {
		name    string
		classes int
		y       func([]float64) float64
		linear  bool
	}{
		{"three bands", 3, func(x []float64) float64 { return step(x[0]-0.5) + step(x[0]+0.5) }, true},
		{"exclusive or", 2, func(x []float64) float64 { return step(x[0] * x[1]) }, false},
		{"a plane, far from 0", 0, func(x []float64) float64 { return 1e9 + (x[0]-x[1])/3 }, true},
		{"a valley", 0, func(x []float64) float64 { return math.Abs(x[0]) }, false},
	} {
		training, test := draw(1, 400, 2, c.classes, c.y), draw(2, 300, 2, c.classes, c.y)
		for name, m := range map[string]Model{"neighbours": Neighbours(training), "linear": NewLinear(training), "forest": NewForest(training, Trees, 1)} {
			miss := floats.Distance(m.Predict(test.X), test.Y, 1) / 300
			if learned := miss < 0.08; learned != (c.linear || name != "linear") {
				t.Errorf("%s: %s misses by %.3f", c.name, name, miss)
			}
		}
	}
}

func TestNeighboursLeaveTheRowItselfOut(t *testing.T) {
	m := Neighbours{X: mat.NewDense(7, 1, []float64{0, 1, 2, 3, 4, 5, 60}), Y: []float64{0, 1, 2, 3, 4, 5, 6}}
	if got := m.LeaveOneOut(); got[0] != 3 || got[5] != 2 {
		t.Errorf("responses: %v", got)
	}
	if m.Classes = 7; m.LeaveOneOut()[6] != 5 {
		t.Errorf("classes: %v", m.LeaveOneOut())
	}
}

// At the optimum the weights equal Xᵀ·residuals, and the residuals sum to 0.
func TestRidgeIsOptimalWithFewFeaturesAndWithMany(t *testing.T) {
	for _, d := range []int{5, 50} {
		training := draw(1, 20, d, 0, func(x []float64) float64 { return 7 + x[0]*x[1] + x[2] })
		m := ridge(training)
		residuals := floats.SubTo(make([]float64, 20), training.Y, m.Predict(training.X))
		var want mat.Dense
		want.Mul(training.X.T(), mat.NewDense(20, 1, residuals))
		if !mat.EqualApprox(m.weights, &want, 1e-9) || math.Abs(floats.Sum(residuals)) > 1e-9 {
			t.Errorf("%d features: not optimal", d)
		}
	}
}

// With 20 rows at each of ±1, the weights ±w solve w = 40 / (1 + exp(2w)).
func TestLogisticRegressionAgainstAClosedForm(t *testing.T) {
	m := logistic(Training{X: mat.NewDense(40, 1, slices.Repeat([]float64{-1, 1}, 20)), Y: slices.Repeat([]float64{0, 1}, 20), Classes: 2})
	if w := m.weights.At(0, 1); math.Abs(w-40/(1+math.Exp(2*w))) > 0.01 {
		t.Errorf("got %v", w)
	}
}

func TestATreeSplitsWhereBruteForceDoes(t *testing.T) {
	for seed := range uint64(20) {
		training := draw(seed, 30+20*int(seed), 1, 0, func(x []float64) float64 { return math.Sin(9 * x[0]) })
		training.X.Apply(func(_, _ int, v float64) float64 { return math.Round(200 * v) }, training.X) // with ties
		random, drawn := rand.New(rand.NewPCG(seed, 0)), []int{}
		for range training.Y {
			drawn = append(drawn, random.IntN(len(training.Y)))
		}
		score := func(threshold float64) float64 {
			var sum, count [2]float64
			for _, i := range drawn {
				side := int(step(training.X.At(i, 0) - threshold))
				sum[side], count[side] = sum[side]+training.Y[i], count[side]+1
			}
			return sum[0]*sum[0]/count[0] + sum[1]*sum[1]/count[1]
		}
		got := score(growTree(training, rank(training.X), rand.New(rand.NewPCG(seed, 0)))[0].value)
		for _, i := range drawn {
			if other := score(training.X.At(i, 0) + 0.5); other > got+1e-9 || math.IsNaN(got) {
				t.Fatalf("seed %d: %v beats %v", seed, other, got)
			}
		}
	}
}

func TestAForestDependsOnItsSeedAlone(t *testing.T) {
	training := draw(1, 50, 4, 0, func(x []float64) float64 { return x[0] })
	predict := func(seed uint64, cores int) []float64 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		return NewForest(training, Trees, seed).Predict(training.X)
	}
	if first := predict(1, 1); !slices.Equal(first, predict(1, 3)) || slices.Equal(first, predict(2, 1)) {
		t.Error("it does not")
	}
}

func TestATreeIsNoDeeperThanItsBound(t *testing.T) {
	// Each split would peel off the largest response.
	training := Training{X: mat.NewDense(200, 1, nil)}
	for i := range 200 {
		training.X.Set(i, 0, float64(i))
		training.Y = append(training.Y, math.Pow(-1.15, float64(i)))
	}
	grown := growTree(training, rank(training.X), rand.New(rand.NewPCG(1, 1)))
	var depth func(at int32) int
	depth = func(at int32) int {
		if grown[at].right == 0 {
			return 0
		}
		return 1 + max(depth(at+1), depth(grown[at].right))
	}
	if got := depth(0); got != 40 {
		t.Errorf("the depth is %d", got)
	}
}
