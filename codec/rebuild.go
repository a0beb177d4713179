package codec

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	pool "github.com/libp2p/go-buffer-pool"

	"github.com/otstream/otstream/internal/format/columnar"
)

// blank returns the output for b with its features still to be written, in
// full, and the buffer that each is to be written to. Then finish completes it.
func (p *plan) blank(b *Batch) (out *Batch, values func(*site) []byte) {
	if p.patches(b) {
		return p.blankMessage(b)
	}
	r, space := b.record, pool.Get(b.Rows()*p.outputBytes)
	columns, out := slices.Clone(p.reach(r)), &Batch{limits: b.limits, borrowed: space}
	buffers := make([][]byte, len(columns))
	for i := range p.sites {
		s := &p.sites[i]
		n := r.Rows * s.outputBytes()
		buffers[s.column], space = space[:n:n], space[n:]
		if columns[s.column] = (columnar.Array{Len: r.Rows * s.dims(), Values: buffers[s.column]}); s.Width > 0 {
			columns[s.column] = s.asVectors(columns[s.column])
		}
	}
	out.record = columnar.Record{Schema: p.output, Rows: r.Rows, Columns: columns}
	return out, func(s *site) []byte { return buffers[s.column] }
}

// finish gives an output from blank the columns of its schema. Until then it has those that reach gives.
func (p *plan) finish(out *Batch) *Batch {
	if p.nested {
		out.record.Columns = p.flat.nestColumns(out.record.Columns, p.columns)
	}
	if p.unreadColumn >= 0 {
		out.record.Columns = slices.Delete(out.record.Columns, p.unreadColumn, p.unreadColumn+1)
	}
	return out
}

// blankMessage copies all of b's message but the features, which saves laying
// it out again. There must be a row, and every value.
func (p *plan) blankMessage(b *Batch) (out *Batch, values func(*site) []byte) {
	message := pool.Get(len(b.message))
	at := 0
	for _, s := range p.byColumn {
		from := b.startOf(s)
		copy(message[at:], b.message[at:from])
		at = from + b.Rows()*s.outputBytes()
	}
	copy(message[at:], b.message[at:])
	out = &Batch{record: columnar.Record{Schema: p.output, Rows: b.Rows()}, limits: b.limits, patched: message, borrowed: message}
	return out, func(s *site) []byte { return message[b.startOf(s):] }
}

// patches reports whether b's output is its message with other values.
func (p *plan) patches(b *Batch) bool { return b.message != nil && p.output == b.record.Schema }

// startOf returns where a feature's values start in b's message.
func (b *Batch) startOf(s *site) int {
	a := &b.record.Columns[s.column]
	if s.Width == 0 {
		return columnar.Offset(b.message, a.Values)
	}
	from, _ := s.vector(a, 0)
	size, _ := floatFormat(s.number)
	return columnar.Offset(b.message, a.Children[0].Values) + from*size
}

// keepNulls makes null those features of a new output that are null in its input.
func (p *plan) keepNulls(out, in columnar.Record) {
	old := p.parse(in)
	for i := range p.sites {
		s := &p.sites[i]
		a := &out.Columns[s.column]
		// pyarrow cannot write to Parquet a null list that covers values, and a cast empties it.
		if s.copyNulls(a, &old[s.column]); s.Width > 0 && s.list.Layout == columnar.List {
			size, _ := floatFormat(s.outputNumber())
			t := &columnar.Type{Layout: columnar.List, Width: s.list.Width, Children: []columnar.Type{
				{Arrow: &arrow.FixedSizeBinaryType{ByteWidth: size}, Layout: columnar.Fixed, Width: size},
			}}
			*a, _ = columnar.Cast(t, *a, t)
		}
	}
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
