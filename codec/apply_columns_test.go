package codec

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

func TestMappingByColumnChangesNoByte(t *testing.T) {
	const rows, d = minColumnRows + 5, 6
	random := rand.New(rand.NewPCG(1, 2))
	normals := func(n int) []float64 {
		values := make([]float64, n)
		for i := range values {
			values[i] = random.NormFloat64()
		}
		return values
	}
	matrix := func(rows, cols int) *mat.Dense { return mat.NewDense(rows, cols, normals(rows*cols)) }
	dense := must(ot.NewLinearMap(normals(d), matrix(d, d), normals(d)))
	inOrder := []string{"a", "b", "c", "d", "e", "f"}
	for name, c := range map[string]struct {
		t        *ot.LinearMap
		features []string
		last     float64 // of feature a
		byColumn bool
	}{
		"dense":              {dense, inOrder, 1, true},
		"another dense":      {must(ot.NewLinearMap(nil, matrix(d, d), nil)), inOrder, 1, true},
		"a bad row":          {dense, inOrder, math.NaN(), false},
		"features in a mess": {dense, []string{"a", "b", "d", "c", "e", "f"}, 1, false},
		"features reversed":  {dense, []string{"f", "e", "d", "c", "b", "a"}, 1, false},
		"factored":           {must(ot.NewFactoredMap(nil, matrix(d, 2), matrix(2, d), nil)), inOrder, 1, false},
		"compact":            {must(ot.NewCompactMap(nil, normals(d), matrix(d, 2), matrix(2, d), nil)), inOrder, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			columns := []Values{{"id", make([]int64, rows)}, {"a", append(normals(rows-1), c.last)}}
			for _, feature := range inOrder[1:] {
				columns = append(columns, Values{feature, normals(rows)})
			}
			value := must(must(NewBatch(columns...)).Encode(math.MaxInt))[0]
			m := &Model{Features: scalars(c.features...), Map: c.t}
			prepared := func() *Extraction { return must(must(DecodeMessage(value, Limits{})).prepareFor(m, "", MissingDead)) }
			wantEqual(t, applyToColumns(prepared(), c.t) != nil, c.byColumn)
			encoded := func(inBlocks bool) [][]byte {
				return must(must(prepared().apply(m, nil, MissingDead, inBlocks)).Output.Encode(math.MaxInt))
			}
			if !slices.EqualFunc(encoded(true), encoded(false), bytes.Equal) {
				t.Error("the output differs from that of mapping by row")
			}
		})
	}
}
