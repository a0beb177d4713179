package predict

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

const (
	// A logistic regression stops at this gradient per row, as scikit-learn's does.
	gradientTolerance = 1e-4
	// It also stops after so many multiplications, which take a few seconds, but not before leastPasses over the rows.
	mostProducts, leastPasses, mostPasses = 1 << 33, 20, 500
)

type linear struct {
	weights    *mat.Dense // a row for each feature, and a column for each class or one for the response
	intercepts []float64
	classifies bool
}

// NewLinear fits a multinomial logistic regression to classes, or a ridge regression to responses.
// The penalty is scikit-learn's default in both: C = 1 and α = 1, with free intercepts.
func NewLinear(t Training) Model {
	if t.Classes == 0 {
		return ridge(t)
	}
	return logistic(t)
}

func (m linear) scoresTo(dst, x *mat.Dense) {
	simd.Mul(dst, x, m.weights)
	for i := range dst.RawMatrix().Rows {
		floats.Add(dst.RawRowView(i), m.intercepts)
	}
}

func (m linear) Predict(x *mat.Dense) []float64 {
	n, d := x.Dims()
	predicted := make([]float64, n)
	for from := 0; from < n; from += blockRows {
		to := min(n, from+blockRows)
		scores := mat.NewDense(to-from, len(m.intercepts), nil)
		m.scoresTo(scores, x.Slice(from, to, 0, d).(*mat.Dense))
		for i := range to - from {
			if predicted[from+i] = scores.At(i, 0); m.classifies {
				predicted[from+i] = float64(floats.MaxIdx(scores.RawRowView(i)))
			}
		}
	}
	return predicted
}

// ridge solves (XᵀX + I)·w = Xᵀy on centred rows or, with more features than rows,
// its dual. It takes O(n·d·min(n, d)) time.
func ridge(t Training) linear {
	n, d := t.X.Dims()
	centre, column := make([]float64, d), make([]float64, n)
	for j := range centre {
		centre[j] = stat.Mean(mat.Col(column, j, t.X), nil)
	}
	x, y, mean := mat.DenseCopyOf(t.X), mat.NewDense(n, 1, slices.Clone(t.Y)), stat.Mean(t.Y, nil)
	for i := range n {
		floats.Sub(x.RawRowView(i), centre)
	}
	floats.AddConst(-mean, y.RawMatrix().Data)
	w, gram := mat.NewDense(d, 1, nil), mat.NewDense(min(n, d), min(n, d), nil)
	if d <= n {
		simd.MulTransA(gram, x, x)
		simd.MulTransA(w, x, y)
		w = solvePenalised(gram, w)
	} else {
		simd.MulTransB(gram, x, x)
		simd.MulTransA(w, x, solvePenalised(gram, y))
	}
	return linear{weights: w, intercepts: []float64{mean - floats.Dot(centre, w.RawMatrix().Data)}}
}

// solvePenalised returns (gram + I)⁻¹·b, and spoils gram.
func solvePenalised(gram, b *mat.Dense) *mat.Dense {
	// On rows that are far from standardised, rounding could otherwise outweigh the penalty.
	penalty, size := max(1, 1e-12*gram.Trace()), gram.RawMatrix().Rows
	for i := range size {
		gram.Set(i, i, gram.At(i, i)+penalty)
	}
	var factors mat.Cholesky
	solution := mat.NewDense(size, 1, nil)
	if factors.Factorize(mat.NewSymDense(size, gram.RawMatrix().Data)) {
		_ = factors.SolveTo(solution, b) // the error only tells of a high condition number
	}
	return solution
}

// logistic minimises the summed cross-entropy plus ½‖weights‖² by L-BFGS.
func logistic(t Training) linear {
	n, d := t.X.Dims()
	k := t.Classes
	unpack := func(w []float64) linear { return linear{mat.NewDense(d, k, w[:d*k]), w[d*k:], true} }
	errs, gradient := mat.NewDense(n, k, nil), make([]float64, (d+1)*k)
	problem := optimize.Problem{
		Func: func(w []float64) float64 {
			unpack(w).scoresTo(errs, t.X)
			loss, slope := floats.Dot(w[:d*k], w[:d*k])/2, unpack(gradient)
			clear(slope.intercepts)
			for i, class := range t.Y {
				row := errs.RawRowView(i)
				floats.AddConst(-floats.LogSumExp(row), row)
				loss -= row[int(class)]
				simd.Exp(row, row, 1)
				row[int(class)]--
				floats.Add(slope.intercepts, row)
			}
			simd.MulTransA(slope.weights, t.X, errs)
			floats.Add(gradient[:d*k], w[:d*k])
			return loss
		},
		// The optimiser asks for a gradient only where it has just asked for the loss.
		Grad: func(dst, _ []float64) { copy(dst, gradient) },
	}
	limits := optimize.Settings{
		GradientThreshold: gradientTolerance * float64(n),
		FuncEvaluations:   min(mostPasses, max(leastPasses, mostProducts/(n*d*k))),
	}
	// A line search that fails has come as near as rounding allows, and the best point so far is returned.
	best, _ := optimize.Minimize(problem, make([]float64, len(gradient)), &limits, &optimize.LBFGS{})
	return unpack(best.X)
}
