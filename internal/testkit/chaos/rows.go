//go:build unix

package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

const features = 8

// A row has an id, which passes through, and the features x0 to x7.
type row struct {
	id int64
	x  [features]float64
}

func (r row) bad() bool { return slices.ContainsFunc(r.x[:], math.IsNaN) }

var schema = func() *arrow.Schema {
	fields := []arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}}
	for j := range features {
		fields = append(fields, arrow.Field{Name: fmt.Sprint("x", j), Type: arrow.PrimitiveTypes.Float64})
	}
	return arrow.NewSchema(append(fields, arrow.Field{Name: "note", Type: arrow.BinaryTypes.String}), nil)
}()

// encodeRows returns an Arrow stream in which every row has the same note.
func encodeRows(rows []row, note string) []byte {
	b := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for _, r := range rows {
		b.Field(0).(*array.Int64Builder).Append(r.id)
		for j, x := range r.x {
			b.Field(1 + j).(*array.Float64Builder).Append(x)
		}
		b.Field(1 + features).(*array.StringBuilder).Append(note)
	}
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(schema))
	if err := errors.Join(w.Write(b.NewRecord()), w.Close()); err != nil {
		panic(err) // a buffer takes any write
	}
	return out.Bytes()
}

func decodeRows(stream []byte) (rows []row, _ error) {
	r, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, err
	}
	defer r.Release()
	if fields := r.Schema().Fields(); len(fields) < schema.NumFields() || !slices.EqualFunc(fields[:schema.NumFields()], schema.Fields(), arrow.Field.Equal) {
		return nil, fmt.Errorf("the columns have changed: %v", r.Schema())
	}
	for r.Next() {
		columns := r.Record().Columns()
		for i, id := range columns[0].(*array.Int64).Int64Values() {
			one := row{id: id}
			for j := range one.x {
				one.x[j] = columns[1+j].(*array.Float64).Value(i)
			}
			rows = append(rows, one)
		}
	}
	return rows, r.Err()
}
