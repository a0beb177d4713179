package codec

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// Output puts the mapped rows, which correspond to X's, back into the batch.
// out keeps the order of rows and columns, the metadata, the other columns and
// the widths of floats; integer features become float64. It is never nil, but
// may have no rows, and does not refer to mapped.
//
// rejected is as from Rejected, with the rows whose mapped values are not
// finite in their column's width.
func (e *Extraction) Output(mapped *mat.Dense) (out, rejected *Batch, err error) {
	y, err := e.contiguous(mapped)
	if err != nil {
		return nil, nil, err
	}
	rows, values, faults := e.merge(y)
	e.cause, e.kept = "", rows
	kept, err := e.batch.record.Take(rows)
	if err != nil {
		return nil, nil, err
	}
	if len(faults) > 0 {
		e.cause = describe(faults)
	}
	rejected, err = e.reject(faults)
	out, buffers := e.plan.blank(e.batch.with(kept))
	if writeRows(e.plan, values, buffers, 0); slices.Contains(e.fates, passed) {
		e.plan.keepNulls(out.record, kept)
	}
	e.withholdMarkers(out.record, rows, buffers)
	return e.plan.finish(out), rejected, err
}

func (e *Extraction) contiguous(mapped *mat.Dense) ([]float64, error) {
	var got, want [2]int
	if mapped != nil {
		got[0], got[1] = mapped.Dims()
	}
	if e.X != nil {
		want[0], want[1] = e.X.Dims()
	}
	switch {
	case got != want:
		return nil, fmt.Errorf("the mapped matrix is %d by %d, not %d by %d", got[0], got[1], want[0], want[1])
	case e.X == nil:
		return nil, nil
	case mapped.RawMatrix().Stride != got[1]:
		mapped = mat.DenseCopyOf(mapped)
	}
	return mapped.RawMatrix().Data[:got[0]*got[1]], nil
}

// merge returns the rows that go out and their values, mapped or passed, and
// the faults of the others.
func (e *Extraction) merge(y []float64) (rows []int, values []float64, faults []fault) {
	d, r := e.plan.dims, e.batch.record
	values = make([]float64, r.Rows*d)
	if slices.Contains(e.fates, passed) {
		readRows(e.plan, values, e.numbers, 0)
	}
	known := e.faults
	for i := range r.Rows {
		row := values[i*d : (i+1)*d]
		switch e.fate(i) {
		case rejected:
			faults, known = append(faults, known[0]), known[1:]
			continue
		case complete, imputed:
			row, y = y[:d], y[d:]
			if f, bad := e.plan.overflowing(i, row); bad {
				faults = append(faults, f)
				continue
			}
		}
		copy(values[len(rows)*d:], row)
		rows = append(rows, i)
	}
	return rows, values[:len(rows)*d], faults
}
