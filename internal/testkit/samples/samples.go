// Package samples draws the rows that tests of the worker and of the jobs share.
package samples

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
)

// Features names the columns of the rows.
var Features = codec.Features{{Name: "x"}, {Name: "y"}, {Name: "z"}}

// Clean draws rows from four clusters.
func Clean(random *rand.Rand, rows int) *mat.Dense {
	centres := [][]float64{{0, 0, 0}, {4, 1, 0}, {1, 5, 1}, {2, 2, 6}}
	x := mat.NewDense(rows, len(Features), nil)
	for i := range rows {
		for j, c := range centres[random.IntN(len(centres))] {
			x.Set(i, j, c+0.4*random.NormFloat64())
		}
	}
	return x
}

// Message encodes rows, after some other columns, as one Arrow stream.
func Message(x *mat.Dense, others ...codec.Values) []byte {
	for j := range x.RawMatrix().Cols {
		others = append(others, codec.Values{Name: Features[j].Name, Data: mat.Col(nil, j, x)})
	}
	batch, err := codec.NewBatch(others...)
	if err != nil {
		panic(err)
	}
	parts, err := batch.Encode(math.MaxInt32)
	if err != nil {
		panic(err)
	}
	return parts[0]
}
