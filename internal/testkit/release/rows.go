//go:build unix

package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"

	"github.com/otstream/otstream/codec"
)

const features = 6

// bad reports whether a source row has a NaN, and so belongs in the dead topic.
func bad(id int64) bool { return id%500 == 499 }

func idsFrom(first int64, n int) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = first + int64(i)
	}
	return ids
}

// rowsOf returns the columns id, label and x0 to x5. A row depends on its id
// alone, and comes from one of three classes. The target has the negative ids.
// The source's gain and offset drift with the id, and its last feature is stuck.
func rowsOf(ids []int64) *codec.Batch {
	var labels []string
	var x [features][]float64
	for _, id := range ids {
		rng := rand.New(rand.NewPCG(uint64(id), 1))
		class := rng.IntN(3)
		var row [features]float64
		for j := range row {
			row[j] = rng.NormFloat64() + float64(3*((j+class)%3))
			if id >= 0 {
				row[j] = (1.5+0.3*math.Sin(float64(id)/2000+float64(j)))*row[j] + float64(id)/1000
			}
		}
		if id >= 0 {
			row[features-1] = 0
		}
		if bad(id) {
			row[0] = math.NaN()
		}
		labels = append(labels, fmt.Sprint("class ", class))
		for j, value := range row {
			x[j] = append(x[j], value)
		}
	}
	columns := []codec.Values{{Name: "id", Data: ids}, {Name: "label", Data: labels}}
	for j := range x {
		columns = append(columns, codec.Values{Name: fmt.Sprint("x", j), Data: x[j]})
	}
	batch, err := codec.NewBatch(columns...)
	if err != nil {
		panic(err) // the columns are of known types and one length
	}
	return batch
}

// writeTables writes a source and a target of n rows each.
func writeTables(dir string, n int) (source, target string, _ error) {
	write := func(path string, first int64) error {
		w, err := codec.CreateFile(path)
		if err != nil {
			return err
		}
		defer w.Abort()
		if err := w.Write(rowsOf(idsFrom(first, n))); err != nil {
			return err
		}
		return w.Commit()
	}
	source, target = filepath.Join(dir, "source.arrow"), filepath.Join(dir, "target.arrow")
	return source, target, errors.Join(write(source, 0), write(target, int64(-n)))
}
