package codec

import (
	"cmp"
	"errors"

	"github.com/apache/arrow/go/v17/parquet/file"

	"github.com/otstream/otstream/internal/columnar"
)

var errFewRows = errors.New("its pages are damaged, or hold fewer rows than the footer states")

// columnReader returns the next rows of a column in one row group.
type columnReader func(rows int) (columnar.Array, error)

// floatReader reads a flat column of floats straight into its array, where the
// library's Arrow reader would allocate three times the space. It returns nil
// for other columns.
func floatReader(chunk file.ColumnChunkReader) columnReader {
	switch c := chunk.(type) {
	case *file.Float64ColumnChunkReader:
		return readFloats(chunk, c.ReadBatch)
	case *file.Float32ColumnChunkReader:
		return readFloats(chunk, c.ReadBatch)
	}
	return nil
}

func readFloats[T float32 | float64](chunk file.ColumnChunkReader, read func(int64, []T, []int16, []int16) (int64, int, error)) columnReader {
	var present []int16 // definition levels: 1 for a value, 0 for a null
	return func(rows int) (columnar.Array, error) {
		if len(present) < rows {
			present = make([]int16, rows)
		}
		values := make([]T, rows)
		got, dense, err := read(int64(rows), values, present, nil)
		if err != nil || int(got) != rows {
			return columnar.Array{}, cmp.Or(err, chunk.Err(), errFewRows)
		}
		// The values come packed, so spread them out over the nulls.
		a := columnar.Numbers(values)
		for i := rows - 1; i >= dense; i-- {
			if present[i] == 0 {
				values[i] = 0
				a.SetNull(i)
			} else {
				dense--
				values[i] = values[dense]
			}
		}
		return a, nil
	}
}
