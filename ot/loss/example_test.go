package loss_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot/loss"
)

func ExampleMatching() {
	// Two problems, each a 2 by 2 matrix on one row.
	costs := mat.NewDense(2, 4, []float64{
		1, 5, 5, 2,
		9, 3, 4, 9,
	})
	values, gradient := make([]float64, 2), mat.NewDense(2, 4, nil)
	var matching loss.Matching
	if err := matching.Solve(context.Background(), values, gradient, costs); err != nil {
		log.Fatal(err)
	}
	fmt.Println(values, gradient.RawRowView(1), matching.Columns(1))
	// Output: [3 7] [0 1 1 0] [1 0]
}

func ExampleAlignment() {
	// With these costs the loss is the edit distance.
	source, target := "drift", "raft"
	costs := loss.AlignmentCosts{
		Match:     mat.NewDense(len(source), len(target), nil),
		SourceGap: []float64{1, 1, 1, 1, 1},
		TargetGap: []float64{1, 1, 1, 1},
	}
	for i, a := range source {
		for j, b := range target {
			if a != b {
				costs.Match.Set(i, j, 1)
			}
		}
	}
	var alignment loss.Alignment
	value, path, err := alignment.Solve(context.Background(), nil, costs)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(value, path)
	// Output: 2 [{0 -1} {1 0} {2 1} {3 2} {4 3}]
}
