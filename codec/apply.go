package codec

import (
	"github.com/apache/arrow/go/v17/arrow"
	pool "github.com/libp2p/go-buffer-pool"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/spare"
	"github.com/otstream/otstream/ot"
)

// Mapped is a batch after a model was applied to it.
type Mapped struct {
	// Output and Rejected are as from Extraction.Output.
	Output, Rejected *Batch
	// Cause says why the first rejected row was, or is empty.
	Cause string
}

// Apply maps the batch's features. A row's result has the same bits whichever
// rows come with it. If every feature is a float32, a linear map is computed as
// by ot.LinearMap.ApplyToFloat32, and otherwise in float64.
//
// The model's markers are missing values, and its MaxMove bounds each correction.
// A model with By maps each row by its key, and needs that column. The label is
// only checked. An error is a fault of the whole batch, as for Extract.
func (b *Batch) Apply(m *Model, label string, missing Missing) (Mapped, error) {
	e, err := b.prepareFor(m, label, missing)
	if err != nil {
		return Mapped{}, err
	}
	return e.apply(m, nil, missing, true)
}

func (b *Batch) prepareFor(m *Model, label string, missing Missing) (*Extraction, error) {
	if err := m.checkLimit(); err != nil {
		return nil, err
	}
	b, err := b.MaskMarkers(m.Features, m.Markers)
	if err != nil {
		return nil, err
	}
	return b.prepare(m.Features, label, missing, m.Fill)
}

// apply maps a prepared extraction. Unless it may do so in blocks, X then holds the mapped rows.
func (e *Extraction) apply(m *Model, k *Keying, missing Missing, inBlocks bool) (Mapped, error) {
	if k == nil && m.By != "" {
		k = &Keying{Column: m.By}
	}
	linear, isLinear := m.Map.(*ot.LinearMap)
	if isLinear && e.plan.single {
		return applyBy(e, linear.ApplyToFloat32, m, k, missing, inBlocks)
	}
	if mapAlone := k == nil && m.MaxMove == 0; isLinear && mapAlone && inBlocks {
		if out := applyToColumns(e, linear); out != nil {
			return Mapped{Output: out}, nil
		}
	}
	t := func(dst, x []float64) { m.Map.ApplyTo(dense(dst, e.plan.dims), dense(x, e.plan.dims)) }
	return applyBy(e, t, m, k, missing, inBlocks)
}

// Consume is Apply for a batch from a Reader that is not needed afterwards, nor
// anything made from it. Its features' memory serves the reader's next batches.
func (b *Batch) Consume(m *Model, missing Missing) (Mapped, error) {
	mapped, err := b.Apply(m, "", missing)
	if err != nil || b.lent == nil || mapped.Rejected != nil {
		return mapped, err
	}
	p, _ := planFor(b.record.Schema, m.Features, "") // as in Apply
	for _, s := range p.sites {
		if s.column < len(b.lent) {
			pool.Put(b.lent[s.column])
			b.lent[s.column] = nil
		}
	}
	mapped.Output.lent, *b = b.lent, Batch{} // the other columns live on in the output
	return mapped, nil
}

// applyBy is apply for the map t, which takes rows stored one after another.
func applyBy[T float](e *Extraction, t func(dst, x []T), m *Model, k *Keying, missing Missing, inBlocks bool) (Mapped, error) {
	if k != nil {
		return applyByKey(e, t, m, k, missing, inBlocks)
	}
	if t = limited(t, m, e.plan); inBlocks {
		if out := applyInBlocks(e, t); out != nil {
			return Mapped{Output: out}, nil
		}
	}
	if e.lift(missing, m.Fill); e.X != nil {
		values := e.X.RawMatrix().Data
		applyToFloat64(t, values, values)
	}
	return e.mapped()
}

// applyToFloat64 applies t, in its own width, to rows of float64. dst may be x.
func applyToFloat64[T float](t func(dst, x []T), dst, x []float64) {
	if t, ok := any(t).(func(dst, x []float64)); ok {
		t(dst, x)
		return
	}
	narrowed := spare.Borrow[T](len(x))
	defer spare.GiveBack(narrowed)
	simd.Convert(narrowed, x)
	t(narrowed, narrowed)
	simd.Convert(dst, narrowed)
}

// mapped puts out X, which holds the mapped rows.
func (e *Extraction) mapped() (m Mapped, err error) {
	m.Output, m.Rejected, err = e.Output(e.X)
	m.Cause = e.Cause()
	return m, err
}

// blockRows is enough rows to repay fetching a map's matrix, and few enough to
// stay in the cache from their reading to their writing.
const blockRows = 96

// applyInBlocks is apply for a batch with no bad row, and returns nil for any other.
func applyInBlocks[T float](e *Extraction, t func(dst, x []T)) *Batch {
	p, rows := e.plan, e.batch.Rows()
	if rows == 0 || !p.hasEveryValue(e.numbers) {
		return nil
	}
	out, values := p.blank(e.batch)
	space := spare.Borrow[T](min(rows, blockRows) * p.dims)
	defer spare.GiveBack(space)
	// A lone vector is a matrix already, in the input and in the output.
	s := &p.sites[0]
	lone := len(p.sites) == 1 && s.Width > 0 && s.number == numberOf[T]()
	for first := 0; first < rows; first += blockRows {
		n := min(blockRows, rows-first) * p.dims
		x := space[:n]
		y := x
		if lone {
			from, _ := s.vector(&e.numbers[s.column], first)
			x, y = arrow.GetData[T](e.numbers[s.column].Children[0].Values)[from:][:n], arrow.GetData[T](values(s))[first*p.dims:][:n]
		} else {
			readRows(p, x, e.numbers, first)
		}
		if !simd.Finite(x) {
			out.Release()
			return nil
		}
		if t(y, x); !allBelow(y, p.overflow) {
			out.Release()
			return nil
		}
		if !lone {
			writeRows(p, y, values, first)
		}
	}
	return p.finish(out)
}

// hasEveryValue reports whether every line was read, no feature is null, and every vector has its length.
func (p *plan) hasEveryValue(columns []columnar.Array) bool {
	for i := range p.sites {
		s := &p.sites[i]
		a := &columns[s.column]
		if a.Nulls > 0 || s.Width > 0 && a.Children[0].Nulls > 0 {
			return false
		}
		for row := 0; s.Width > 0 && s.list.Layout == columnar.List && row < a.Len; row++ {
			if _, length := s.vector(a, row); length != s.Width {
				return false
			}
		}
	}
	return p.unreadColumn < 0 || columns[p.unreadColumn].Nulls == columns[p.unreadColumn].Len
}
