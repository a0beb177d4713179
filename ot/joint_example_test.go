package ot_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

// Readings in Celsius and, in another order, in Fahrenheit. No row is paired
// with another, yet the map converts a reading that it has never seen.
func ExampleJoint_Fit() {
	celsius := mat.NewDense(5, 1, []float64{0, 5, 15, 20, 35})
	fahrenheit := mat.NewDense(5, 1, []float64{68, 32, 95, 41, 59})

	fit, err := ot.Joint{LambdaMap: 1e-6}.Fit(context.Background(), ot.Samples{Source: celsius, Target: fahrenheit})
	if err != nil {
		log.Fatal(err)
	}
	reading := mat.NewDense(1, 1, []float64{100})
	fit.Map.ApplyTo(reading, reading)
	fmt.Printf("%v: 100 maps to %.0f\n", fit.Status, reading.At(0, 0))
	// Output: converged: 100 maps to 212
}

// A kernel map follows a bend that no linear map can.
func ExampleJoint_Fit_kernel() {
	source, target := mat.NewDense(21, 1, nil), mat.NewDense(21, 1, nil)
	for i := range 21 {
		x := float64(i) / 10
		source.Set(i, 0, x)
		target.Set(20-i, 0, x*x)
	}
	fit, err := ot.Joint{Kernel: true, LambdaMap: 1e-6}.Fit(context.Background(), ot.Samples{Source: source, Target: target})
	if err != nil {
		log.Fatal(err)
	}
	rows := mat.NewDense(2, 1, []float64{0.55, 1.55})
	fit.Map.ApplyTo(rows, rows)
	fmt.Printf("%.2f\n", mat.Col(nil, 0, rows))
	// Output: [0.30 2.40]
}

// With a cost matrix, the two sides may have different features.
func ExampleJoint_Fit_cost() {
	samples := ot.Samples{
		Source: mat.NewDense(3, 2, []float64{0, 0, 1, 0, 0, 1}),
		Target: mat.NewDense(3, 1, []float64{10, 20, 30}),
		Cost:   mat.NewDense(3, 3, []float64{1, 0, 1, 1, 1, 0, 0, 1, 1}),
	}
	fit, err := ot.Joint{LambdaMap: 1e-6}.Fit(context.Background(), samples)
	if err != nil {
		log.Fatal(err)
	}
	images := mat.NewDense(3, 1, nil)
	fit.Map.ApplyTo(images, samples.Source)
	fmt.Printf("%.0f\n", mat.Col(nil, 0, images))
	// Output: [20 30 10]
}

// The target's labels show that a large LambdaMap keeps the map too stiff.
func ExampleCircular_Rank() {
	ctx := context.Background()
	source, target, labels := mat.NewDense(30, 1, nil), mat.NewDense(30, 1, nil), make([]string, 30)
	for i := range labels {
		level := float64(i%3) + float64(i)/300
		source.Set(i, 0, level)
		target.Set(i, 0, 10*level)
		labels[i] = []string{"low", "middle", "high"}[i%3]
	}
	samples := ot.Samples{Source: source, Target: target}

	ranked, err := ot.Circular{LambdaMaps: []float64{1000, 0.001}}.Rank(ctx, samples, nil, labels)
	if err != nil {
		log.Fatal(err)
	}
	fit, err := ranked[0].Joint.Fit(ctx, samples)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("LambdaMap %g scores %.2f\n", fit.Settings.LambdaMap, ranked[0].Score)
	// Output: LambdaMap 0.001 scores 1.00
}
