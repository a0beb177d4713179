package codec

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/spare"
)

// Keying says where the rows' keys are, and what maps the rows by them.
type Keying struct {
	// Column holds the keys. If it is empty, every row has Key, as the rows of a Kafka record do.
	Column, Key string
	// Map is called once for a batch that has rows to map. If it is nil, the model's Keys map them.
	Map func(KeyedRows)
}

// KeyedRows are a batch's rows to map, in order. The matrices are valid only during the call of Keying.Map.
type KeyedRows struct {
	// Raw is finite, and must not be changed. Mapped holds the rows' images under the
	// model's Map, to be written over. MaxMove is applied afterwards.
	Raw, Mapped *mat.Dense
	// Places has each row's place in the batch.
	Places []int
	// Keys has "" for a null. They share their memory, so clone one to keep it.
	Keys []string
	// Labels is nil without a label column or a Keying.Map, and has "" for a row without one.
	Labels []string
	// Imputed marks the rows whose gaps were filled in, or is nil if there are none.
	Imputed []bool
}

// mapByKeys writes over the rows whose key has a map in the model.
func (m *Model) mapByKeys(rows KeyedRows) {
	var own KeyMap
	for i, key := range rows.Keys {
		if i == 0 || key != rows.Keys[i-1] {
			own = m.Keys[key]
		}
		if own.Map != nil {
			own.Map.Apply(rows.Mapped.RawRowView(i), rows.Raw.RawRowView(i))
		}
	}
}

// applyByKey is applyBy for rows with keys. shared is not yet held within MaxMove.
func applyByKey[T float](e *Extraction, shared func(dst, x []T), m *Model, k *Keying, missing Missing, inBlocks bool) (Mapped, error) {
	p := e.plan
	raw := spare.Borrow[float64](e.batch.Rows() * p.dims)
	defer spare.GiveBack(raw)
	e.liftInto(raw, missing, m.Fill)
	rows, err := e.keyedRows(k)
	if err != nil {
		return Mapped{}, err
	}
	if e.X == nil {
		return e.mapped()
	}
	values := spare.Borrow[float64](len(rows.Keys) * p.dims)
	if inBlocks { // or else the caller reads X
		defer spare.GiveBack(values)
	}
	applyToFloat64(shared, values, raw[:len(values)])
	rows.Raw, rows.Mapped = e.X, dense(values, p.dims)
	if e.X = rows.Mapped; k.Map != nil {
		k.Map(rows)
	} else {
		m.mapByKeys(rows)
	}
	if m.MaxMove != 0 {
		limitRows(values, raw[:len(values)], m, p)
	}
	if inBlocks && e.fates == nil && allBelow(values, p.overflow) {
		out, buffers := p.blank(e.batch)
		writeRows(p, values, buffers, 0)
		return Mapped{Output: p.finish(out)}, nil
	}
	return e.mapped()
}

// keyedRows returns all but the matrices, for the rows of X.
func (e *Extraction) keyedRows(k *Keying) (r KeyedRows, _ error) {
	rows := make([]int, 0, e.batch.Rows())
	for i := range e.batch.Rows() {
		if e.fate(i) <= imputed {
			rows = append(rows, i)
		}
	}
	if r.Places = rows; k.Column == "" {
		r.Keys = slices.Repeat([]string{k.Key}, len(rows))
	} else {
		c, err := e.keyColumn(k.Column)
		if err != nil {
			return r, err
		}
		if c < 0 {
			return r, fmt.Errorf("missing column %q, which holds the keys (the batch has %s; --by names the column)", k.Column, listNames(e.plan.flat.names()))
		}
		r.Keys = readKeys(e.batch.asItCame().record, c, rows)
	}
	if c := e.plan.labelColumn; c >= 0 && k.Map != nil {
		r.Labels = e.batch.readLabels(c, rows)
	}
	if slices.Contains(e.fates, imputed) {
		for _, row := range rows {
			r.Imputed = append(r.Imputed, e.fates[row] == imputed)
		}
	}
	return r, nil
}
