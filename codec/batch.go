package codec

import (
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	pool "github.com/libp2p/go-buffer-pool"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/format/columnar"
)

// Batch is an immutable table, safe for concurrent use.
type Batch struct {
	record   columnar.Record // without its columns if patched is set: see table
	limits   *Limits         // nil unless it came from a message
	message  []byte          // that record refers to, if a copy of it can be patched
	patched  []byte          // such a copy, which is all that Encode needs
	lent     [][]byte        // from the pool, by column, if it came from a file
	borrowed []byte          // from the pool, for some of the above
	unmasked *Batch          // the same rows before their markers were made null, or nil
	markers  []string        // those that were declared for it
	structs  []string        // the columns of JSON objects that Encode does not write as text
	fromFile bool            // it is as a Reader gave it
}

// Release lets later batches reuse the memory of one that Apply returned. Calling
// it is optional. Afterwards neither the batch may be used, nor anything made
// from it: other batches, or the result of Encode.
func (b *Batch) Release() {
	pool.Put(b.borrowed)
	for _, buffer := range b.lent {
		pool.Put(buffer)
	}
	*b = Batch{}
}

// table returns the batch's rows.
func (b *Batch) table() columnar.Record {
	if b.patched == nil {
		return b.record
	}
	record, _, err := columnar.Decode(b.patched, b.limits.decoding())
	if err != nil {
		panic(err) // it differs only in its floats from a message that decoded
	}
	return record
}

// Values is a named column for NewBatch. Data is a []float64, a []float32, an
// []int64, a []string, or a *mat.Dense with a vector in each row.
type Values struct {
	Name string
	Data any
}

// NewBatch returns a batch of the given columns, which must be equally long
// and must not be changed afterwards.
func NewBatch(columns ...Values) (*Batch, error) {
	fields, arrays := make([]arrow.Field, len(columns)), make([]columnar.Array, len(columns))
	rows := 0
	for i, c := range columns {
		fields[i] = arrow.Field{Name: c.Name, Nullable: true}
		switch data := c.Data.(type) {
		case []float64:
			fields[i].Type, arrays[i] = arrow.PrimitiveTypes.Float64, columnar.Numbers(data)
		case []float32:
			fields[i].Type, arrays[i] = arrow.PrimitiveTypes.Float32, columnar.Numbers(data)
		case []int64:
			fields[i].Type, arrays[i] = arrow.PrimitiveTypes.Int64, columnar.Numbers(data)
		case []string:
			fields[i].Type, arrays[i] = arrow.BinaryTypes.String, stringArray(data)
		case *mat.Dense:
			n, width := data.Dims()
			fields[i].Type = arrow.FixedSizeListOf(int32(width), arrow.PrimitiveTypes.Float64)
			arrays[i] = columnar.Array{Len: n, Children: []columnar.Array{columnar.Numbers(mat.DenseCopyOf(data).RawMatrix().Data)}}
		default:
			return nil, fmt.Errorf("column %q: a batch cannot be built from %T", c.Name, c.Data)
		}
		if rows = arrays[0].Len; arrays[i].Len != rows {
			return nil, fmt.Errorf("column %q has %d rows, but %q has %d", c.Name, arrays[i].Len, columns[0].Name, rows)
		}
	}
	schema, err := columnar.NewSchema(arrow.NewSchema(fields, nil))
	if err != nil {
		return nil, err
	}
	return &Batch{record: columnar.Record{Schema: schema, Rows: rows, Columns: arrays}}, nil
}

// Append returns the batch with more columns at its end.
func (b *Batch) Append(columns ...Values) (*Batch, error) {
	more, err := NewBatch(columns...)
	if err != nil || len(columns) == 0 {
		return b, err
	}
	if more.Rows() != b.Rows() {
		return nil, fmt.Errorf("column %q has %d rows, but the batch has %d", columns[0].Name, more.Rows(), b.Rows())
	}
	schema, err := b.record.Schema.Reshape(slices.Concat(b.record.Schema.Fields, more.record.Schema.Fields))
	if err != nil {
		return nil, err
	}
	out := b.with(columnar.Record{Schema: schema, Rows: b.Rows(), Columns: slices.Concat(b.table().Columns, more.record.Columns)})
	if b.unmasked != nil {
		out.unmasked, err = b.unmasked.Append(columns...)
	}
	return out, err
}

func stringArray(values []string) columnar.Array {
	var s columnar.Strings
	for _, v := range values {
		s.Append(v)
	}
	return s.Array()
}

// Rows returns the number of rows.
func (b *Batch) Rows() int { return b.record.Rows }

// Size returns the bytes that the batch's values take, decoded.
func (b *Batch) Size() int { return b.table().Size() }

// Names returns the names of all the columns, in order.
func (b *Batch) Names() []string { return columnNames(b.record.Schema) }

func columnNames(s *columnar.Schema) []string {
	names := make([]string, len(s.Fields))
	for i, f := range s.Fields {
		names[i] = f.Name
	}
	return names
}

// Slice returns the rows from from up to to. It panics if they do not exist.
func (b *Batch) Slice(from, to int) *Batch {
	out := b.with(b.table().Slice(from, to))
	if b.unmasked != nil {
		out.unmasked = b.unmasked.Slice(from, to)
	}
	return out
}

// Take returns the given rows, in the order given.
func (b *Batch) Take(rows []int) (*Batch, error) {
	record, err := b.table().Take(rows)
	if err != nil {
		return nil, err
	}
	out := b.with(record)
	if b.unmasked != nil {
		out.unmasked, err = b.unmasked.Take(rows)
	}
	return out, err
}

func (b *Batch) with(record columnar.Record) *Batch {
	return &Batch{record: record, limits: b.limits, markers: b.markers, structs: b.structs}
}

// WithStructs returns the batch such that Encode writes those of the named columns that hold a text
// file's JSON objects as structs. Otherwise an object is JSON text, unless it holds a mapped feature.
func (b *Batch) WithStructs(names []string) *Batch {
	out := *b
	out.structs, out.lent, out.borrowed = names, nil, nil
	return &out
}
