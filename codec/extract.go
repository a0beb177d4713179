package codec

import (
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/numeric/simd"
)

// Missing says what becomes of a row with a feature that is null, NaN,
// infinite or a marker of a missing value. A marker goes out as a null, never filled in.
type Missing string

// The choices. The empty string means MissingDead.
const (
	MissingDead   Missing = "dead"   // it is rejected
	MissingImpute Missing = "impute" // the gaps are filled in and it is mapped, but not learned from
	MissingPass   Missing = "pass"   // it goes out as it came, in its place
)

// fate is what becomes of a row.
type fate uint8

const (
	complete fate = iota
	imputed
	passed
	rejected
)

// Extraction holds a batch's features as a matrix. It is not safe for concurrent use.
type Extraction struct {
	// X has the rows to map, in order, or is nil if there are none. It may be
	// mapped in place, once Complete's result is no longer needed.
	X *mat.Dense

	batch   *Batch
	plan    *plan
	numbers []columnar.Array // the batch's columns, parsed
	// Only once a row has a fault: those columns before they were parsed, and before their markers were made null.
	unparsed, unmasked []columnar.Array

	fates   []fate // by the batch's row; nil if all are complete
	faults  []fault
	markers []cell // those of the imputed values that came as markers
	kept    []int  // the batch's rows that Output last put out
	cause   string
}

// Extract lifts the features out of the batch. A batch without the label
// column is unlabelled. Only MissingImpute uses fill, which then needs a value
// for each dimension; if fill is nil, as before any model exists, incomplete
// rows are rejected.
//
// An error is a fault of the whole batch, such as a missing column.
func (b *Batch) Extract(features Features, label string, missing Missing, fill []float64) (*Extraction, error) {
	e, err := b.prepare(features, label, missing, fill)
	if err == nil {
		e.lift(missing, fill)
	}
	return e, err
}

// prepare checks Extract's arguments, and returns an extraction that has no rows yet.
func (b *Batch) prepare(features Features, label string, missing Missing, fill []float64) (*Extraction, error) {
	if b.patched != nil {
		b = b.with(b.table())
	}
	p, err := planFor(b.record.Schema, features, label)
	if err != nil {
		return nil, b.Explain(err)
	}
	rows := b.Rows()
	switch l := b.limits; {
	case p.dims == 0:
		return nil, errors.New("there are no features")
	case missing != "" && missing != MissingDead && missing != MissingImpute && missing != MissingPass:
		return nil, fmt.Errorf("%q is not a way to treat missing values: use dead, impute or pass", missing)
	case missing == MissingImpute && fill != nil && len(fill) != p.dims:
		return nil, fmt.Errorf("there are %d values to impute with for %d features", len(fill), p.dims)
	case l != nil && p.dims > l.Features:
		return nil, fmt.Errorf("%d features are %w of %d", p.dims, ErrLimit, l.Features)
	case l != nil && rows*p.dims > l.DecodedBytes/8:
		return nil, fmt.Errorf("%d rows of %d features are %w of %d bytes once decoded", rows, p.dims, ErrLimit, l.DecodedBytes)
	}
	return &Extraction{batch: b, plan: p, numbers: p.parse(b.record)}, nil
}

func (e *Extraction) lift(missing Missing, fill []float64) {
	e.liftInto(make([]float64, e.batch.Rows()*e.plan.dims), missing, fill)
}

// liftInto sets X, in memory that has room for all the batch's rows.
func (e *Extraction) liftInto(x []float64, missing Missing, fill []float64) {
	if readRows(e.plan, x, e.numbers, 0); !simd.Finite(x) {
		x = e.sort(x, missing, fill)
	}
	e.X = dense(x, e.plan.dims)
}

func dense(data []float64, columns int) *mat.Dense {
	if len(data) == 0 {
		return nil
	}
	return mat.NewDense(len(data)/columns, columns, data)
}

// sort gives each row its fate, and returns those to map.
func (e *Extraction) sort(x []float64, missing Missing, fill []float64) []float64 {
	d, kept := e.plan.dims, x[:0]
	e.fates = make([]fate, e.batch.Rows())
	e.unparsed, e.unmasked = e.plan.reach(e.batch.record), e.plan.reach(e.batch.asItCame().record)
	for i := range e.fates {
		row := x[i*d : (i+1)*d]
		if !simd.Finite(row) {
			switch f := e.diagnose(i, row); {
			case f.isGap() && missing == MissingPass:
				e.fates[i] = passed
			case f.isGap() && missing == MissingImpute && fill != nil:
				e.fates[i] = imputed
				e.impute(i, row, fill)
			default:
				e.fates[i], e.faults = rejected, append(e.faults, f)
			}
		}
		if e.fates[i] <= imputed {
			kept = append(kept, row...)
		}
	}
	return kept
}

func (e *Extraction) fate(row int) fate {
	if e.fates == nil {
		return complete
	}
	return e.fates[row]
}

// Rows returns the place in the batch of each row of Complete.
func (e *Extraction) Rows() []int {
	rows := make([]int, 0, e.batch.Rows())
	for i := range e.batch.Rows() {
		if e.fate(i) == complete {
			rows = append(rows, i)
		}
	}
	return rows
}

// Complete returns the rows that are fit to learn from, or nil, and their
// labels: nil without a label column, and "" for a row that has none. When
// nothing was imputed, x is X itself.
func (e *Extraction) Complete() (x *mat.Dense, labels []string) {
	if e.X == nil {
		return nil, nil
	}
	rows := e.Rows()
	if x = e.X; len(rows) < x.RawMatrix().Rows {
		data, next := make([]float64, 0, len(rows)*e.plan.dims), 0
		for _, f := range e.fates {
			if f == complete {
				data = append(data, e.X.RawRowView(next)...)
			}
			if f <= imputed {
				next++
			}
		}
		x = dense(data, e.plan.dims)
	}
	if c := e.plan.labelColumn; c >= 0 && x != nil {
		labels = e.batch.readLabels(c, rows)
	}
	return x, labels
}
