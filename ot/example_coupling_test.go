package ot_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

// lineCost returns the squared distances between two samples of one feature.
func lineCost(source, target []float64) *mat.Dense {
	cost := mat.NewDense(len(source), len(target), nil)
	ot.SquaredDistancesTo(cost, mat.NewDense(len(source), 1, source), mat.NewDense(len(target), 1, target))
	return cost
}

func printCoupling(solution ot.Solution, err error) {
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v\n%.2f\n", solution.Status, mat.Formatted(solution.Coupling.Dense()))
}

func ExampleExactSolver() {
	source, target := []float64{0, 10}, []float64{12, 1, 2, 3}
	var solver ot.ExactSolver
	solution, err := solver.Solve(context.Background(), lineCost(source, target), nil, nil)
	printCoupling(solution, err)

	images := mat.NewDense(2, 1, nil)
	solution.Coupling.BarycentresTo(images, mat.NewDense(4, 1, target))
	fmt.Println(mat.Col(nil, 0, images))
	// Output:
	// converged
	// ⎡0.00  0.25  0.25  0.00⎤
	// ⎣0.25  0.00  0.00  0.25⎦
	// [1.5 7.5]
}

func ExampleEntropic() {
	cost := lineCost([]float64{0, 1}, []float64{0, 1})
	printCoupling(ot.Entropic{Epsilon: 0.5}.Solve(context.Background(), cost, nil, nil))
	// Output:
	// converged
	// ⎡0.44  0.06⎤
	// ⎣0.06  0.44⎦
}

// The norm is least when a class's rows share their targets, so the two middle
// rows follow their own class, although each lies nearer the other's target.
func ExampleClassRegularised() {
	cost := lineCost([]float64{0, 0.55, 0.45, 1}, []float64{0, 1})
	solver := ot.ClassRegularised{Epsilon: 0.01, Eta: 1, Labels: []int{0, 0, 1, 1}}
	printCoupling(solver.Solve(context.Background(), cost, nil, nil))
	// Output:
	// converged
	// ⎡0.25  0.00⎤
	// ⎢0.25  0.00⎥
	// ⎢0.00  0.25⎥
	// ⎣0.00  0.25⎦
}

// The outlier at 50 is left out.
func ExamplePartial() {
	cost := lineCost([]float64{0, 1, 50}, []float64{0, 1})
	printCoupling(ot.Partial{Mass: 2.0 / 3}.Solve(context.Background(), cost, nil, nil))
	// Output:
	// converged
	// ⎡0.33  0.00⎤
	// ⎢0.00  0.33⎥
	// ⎣0.00  0.00⎦
}

// The source is mostly one class and the target mostly the other, yet no mass crosses between them.
func ExampleUnbalanced() {
	cost := lineCost([]float64{0, 10}, []float64{0, 10})
	solver := ot.Unbalanced{Epsilon: 0.001, Rho: 1}
	printCoupling(solver.Solve(context.Background(), cost, []float64{9, 1}, []float64{1, 9}))
	// Output:
	// converged
	// ⎡0.30  0.00⎤
	// ⎣0.00  0.30⎦
}

func ExampleFitGaussianMap() {
	celsius := mat.NewDense(3, 1, []float64{0, 10, 20})
	fahrenheit := mat.NewDense(3, 1, []float64{68, 32, 50}) // in any order
	toFahrenheit, err := ot.FitGaussianMap(celsius, fahrenheit, 0)
	if err != nil {
		log.Fatal(err)
	}
	reading := mat.NewDense(1, 1, []float64{100})
	toFahrenheit.ApplyTo(reading, reading)
	fmt.Printf("%.1f\n", reading.At(0, 0))
	// Output: 212.0
}
