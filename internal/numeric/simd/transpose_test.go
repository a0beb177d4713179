package simd

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func checkTransposes[T float](t *testing.T, _ *rand.Rand) {
	for rows := 1; rows <= 13; rows++ {
		for count := 1; count <= 9; count++ {
			stride := count + rows%3
			x, want := make([]T, rows*stride), make([]T, rows*stride)
			columns, back := make([][]T, count), make([][]T, count)
			for k := range columns {
				for i := range rows {
					columns[k] = append(columns[k], T(1+100*i+k))
					want[i*stride+k] = columns[k][i]
				}
				back[k] = make([]T, rows, rows+1)
			}
			ToRows(x, stride, columns)
			ToColumns(back, x, stride)
			spilt := slices.ContainsFunc(back, func(column []T) bool { return column[:rows+1][rows] != 0 })
			if !slices.Equal(x, want) || !slices.EqualFunc(back, columns, slices.Equal) || spilt {
				t.Fatalf("%v gives the rows %v, and those %v", columns, x, back)
			}
		}
	}
}

func TestTransposesOfEveryShape(t *testing.T) {
	onEachPath(t, checkTransposes[float64])
	onEachPath(t, checkTransposes[float32])
}

func BenchmarkTransposes(b *testing.B) {
	const rows, count = 96, 16
	x, columns := make([]float64, rows*count), slices.Collect(slices.Chunk(make([]float64, rows*count), rows))
	for path := range EachPath() {
		b.Run(path, func(b *testing.B) {
			for b.Loop() {
				ToRows(x, count, columns)
				ToColumns(columns, x, count)
			}
		})
	}
}
