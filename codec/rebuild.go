package codec

import (
	"bytes"
	"slices"

	"github.com/otstream/otstream/internal/columnar"
)

// patch returns a copy of the batch's message with its features overwritten by
// y, which saves laying the message out again. Every row must be complete, and
// the output's schema the input's.
func (p *plan) patch(b *Batch, y []float64) *Batch {
	message := bytes.Clone(b.message)
	p.write(y, func(s *site) []byte {
		a, skip := &b.record.Columns[s.column], 0
		if s.Width > 0 {
			from, _ := s.vector(a, 0)
			size, _ := floatFormat(s.number)
			a, skip = &a.Children[0], from*size
		}
		return message[columnar.Offset(b.message, a.Values)+skip:]
	})
	return &Batch{record: columnar.Record{Schema: p.output, Rows: b.Rows()}, limits: b.limits, patched: message}
}

// rebuild returns r with its features replaced by the rows of y. With
// keepNulls, what was null stays so.
func (p *plan) rebuild(r columnar.Record, y []float64, keepNulls bool) columnar.Record {
	columns := slices.Clone(r.Columns)
	space := make([]byte, r.Rows*p.outputBytes)
	for _, s := range p.sites {
		size, _ := floatFormat(s.outputNumber())
		n := r.Rows * s.dims()
		columns[s.column], space = columnar.Array{Len: n, Values: space[: n*size : n*size]}, space[n*size:]
	}
	p.write(y, func(s *site) []byte { return columns[s.column].Values })

	var old []columnar.Array
	if keepNulls {
		old = p.parse(r)
	}
	for i := range p.sites {
		s := &p.sites[i]
		a := &columns[s.column]
		if s.Width > 0 {
			*a = s.asVectors(*a)
		}
		if keepNulls {
			s.copyNulls(a, &old[s.column])
		}
	}
	if p.unreadColumn >= 0 {
		columns = slices.Delete(columns, p.unreadColumn, p.unreadColumn+1)
	}
	for i := 0; keepNulls && i < len(columns); i++ {
		// pyarrow cannot write to Parquet a null list that covers values, and a cast empties it.
		if t := &p.output.Types[i]; t.Layout == columnar.List && isFloat(&t.Children[0]) {
			columns[i], _ = columnar.Cast(t, columns[i], t)
		}
	}
	return columnar.Record{Schema: p.output, Rows: r.Rows, Columns: columns}
}

func (s *site) asVectors(elements columnar.Array) columnar.Array {
	list := columnar.Array{Len: elements.Len / s.Width, Children: []columnar.Array{elements}}
	for row := 0; s.list.Layout == columnar.List && row <= list.Len; row++ {
		list.Values = s.list.AppendIndex(list.Values, row*s.Width)
	}
	return list
}

func (s *site) copyNulls(a, old *columnar.Array) {
	for row := range a.Len {
		if old.IsNull(row) {
			a.SetNull(row)
		} else if s.Width > 0 && old.Children[0].Nulls > 0 {
			from, _ := s.vector(old, row)
			for k := range s.Width {
				if old.Children[0].IsNull(from + k) {
					a.Children[0].SetNull(row*s.Width + k)
				}
			}
		}
	}
}
