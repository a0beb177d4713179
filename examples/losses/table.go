package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/codec"
)

// table is rows of features, each with a class from 0 to kinds − 1.
type table struct {
	x       *mat.Dense
	classes []int
	kinds   int
}

// readTable reads the labelled rows of a file. All its other numbers are features.
func readTable(path string) (table, error) {
	reader, err := codec.OpenFile(path)
	if err != nil {
		return table{}, err
	}
	defer reader.Close()
	var t table
	var values []float64
	numbers := map[string]int{}
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return table{}, err
		}
		x, labels, err := extract(batch)
		if err != nil {
			return table{}, fmt.Errorf("%s: %w", path, err)
		}
		for i, label := range labels {
			if label == "" {
				continue
			}
			if _, seen := numbers[label]; !seen {
				numbers[label] = len(numbers)
			}
			t.classes, values = append(t.classes, numbers[label]), append(values, x.RawRowView(i)...)
		}
	}
	if len(t.classes) < batchRows {
		return table{}, fmt.Errorf("%s has %d rows with a value in the column \"label\", and needs at least %d", path, len(t.classes), batchRows)
	}
	t.x, t.kinds = mat.NewDense(len(t.classes), len(values)/len(t.classes), values), len(numbers)
	return t, nil
}

func extract(batch *codec.Batch) (*mat.Dense, []string, error) {
	features, err := codec.ChooseFeatures(batch.Columns(), batch.Columns(), codec.Selection{Features: []string{"*"}, Label: "label"})
	if err != nil {
		return nil, nil, err
	}
	rows, err := batch.Extract(features, "label", codec.MissingDead, nil)
	if err != nil {
		return nil, nil, err
	}
	x, labels := rows.Complete()
	return x, labels, nil
}

// runs returns a copy of the numbered runs of size rows.
func (t table) runs(numbers []int, size int) table {
	out := table{x: mat.NewDense(len(numbers)*size, t.x.RawMatrix().Cols, nil), kinds: t.kinds}
	for _, number := range numbers {
		for i := number * size; i < (number+1)*size; i++ {
			out.x.SetRow(len(out.classes), t.x.RawRowView(i))
			out.classes = append(out.classes, t.classes[i])
		}
	}
	return out
}

// drop sets a share of the values to zero, and scales up the rest to keep their sum.
func (t table) drop(share float64, rng *rand.Rand) {
	values, factors := t.x.RawMatrix().Data, [2]float64{0, 1 / (1 - share)}
	for k := range values {
		values[k] *= factors[int(rng.Float64()+1-share)]
	}
}

// standardise centres both matrices on the first one's means, and divides by one
// scale for all features, as suits pixels.
func standardise(train, test *mat.Dense) {
	means, variance := make([]float64, train.RawMatrix().Cols), 0.0
	for j := range means {
		mean, v := stat.MeanVariance(mat.Col(nil, j, train), nil)
		means[j], variance = mean, variance+v/float64(len(means))
	}
	scale := math.Sqrt(max(variance, math.SmallestNonzeroFloat64))
	for _, x := range []*mat.Dense{train, test} {
		x.Apply(func(_, j int, v float64) float64 { return (v - means[j]) / scale }, x)
	}
}
