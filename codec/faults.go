package codec

import (
	"fmt"
	"math"
	"slices"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
)

// fault is why a row cannot be mapped.
type fault struct {
	row   int
	kind  faultKind
	site  *site
	index int     // within a vector
	value float64 // the offending number or length
	text  string  // or text, quoted
}

type faultKind uint8

const (
	isNull faultKind = iota
	isMarker
	notFinite
	notNumber
	unread
	wrongLength
	sparse
	overflows
)

// isGap reports whether the row merely lacks a value, so that Missing applies.
func (f fault) isGap() bool { return f.kind <= notFinite }

// diagnose finds what is wrong with a row that readRows left not finite. A
// malformed value outranks a gap.
func (e *Extraction) diagnose(row int, values []float64) fault {
	if c := e.plan.unreadColumn; c >= 0 && !e.numbers[c].IsNull(row) {
		return fault{row: row, kind: unread}
	}
	var first fault
	for i := range e.plan.sites {
		s := &e.plan.sites[i]
		own := values[s.dim:][:s.dims()]
		k := slices.IndexFunc(own, func(v float64) bool { return !isFinite(v) })
		if k < 0 {
			continue
		}
		f, a := fault{row: row, kind: notFinite, site: s, index: k, value: own[k]}, &e.numbers[s.column]
		if a.IsNull(row) {
			if s.text != nil {
				if text, malformed := s.text.Malformed(&e.unparsed[s.column], row); malformed {
					return fault{row: row, kind: notNumber, site: s, index: -1, text: fmt.Sprintf("%.40q", text)}
				}
			}
			f.kind, f.index = isNull, -1
		} else if s.Width > 0 {
			from, length := s.vector(a, row)
			if length == 0 && e.plan.flat.isSparkValues(s.column) {
				return fault{row: row, kind: sparse, site: s, index: -1}
			}
			if length != s.Width {
				return fault{row: row, kind: wrongLength, site: s, index: -1, value: float64(length)}
			}
			if a.Children[0].IsNull(from + k) {
				f.kind = isNull
			}
		}
		if first.site == nil {
			if first = f; e.isMarker(s, row, k) {
				first.kind = isMarker
			}
		}
	}
	return first
}

// overflowing reports whether a mapped row has a value that its column cannot hold.
func (p *plan) overflowing(row int, values []float64) (fault, bool) {
	for i := range p.sites {
		s := &p.sites[i]
		_, limit := floatFormat(s.outputNumber())
		for k, v := range values[s.dim:][:s.dims()] {
			if !(math.Abs(v) < limit) {
				return fault{row: row, kind: overflows, site: s, index: k, value: v}, true
			}
		}
	}
	return fault{}, false
}

func (f fault) String() string {
	const advice = "(set features.missing to impute or pass to keep such source rows)"
	if f.kind == unread {
		return "the line has too many cells, holds units or totals, or is not one JSON object; it is kept in " + textfile.UnreadColumn
	}
	place := fmt.Sprintf("column %.256q", f.site.Name)
	if f.site.Width > 0 && f.index >= 0 {
		place += fmt.Sprintf(", element %d", f.index)
	}
	switch f.kind {
	case isNull:
		return fmt.Sprintf("%s: the value is null or missing %s", place, advice)
	case isMarker:
		return fmt.Sprintf("%s: the value is a declared marker of a missing one %s", place, advice)
	case notFinite:
		return fmt.Sprintf("%s: %v is not a finite number %s", place, f.value, advice)
	case notNumber:
		return fmt.Sprintf("%s: %s is not a number (if it marks a missing value, declare it with --missing-value)", place, f.text)
	case sparse:
		return place + ": the Spark vector is sparse (convert the column with vector_to_array)"
	case wrongLength:
		return fmt.Sprintf("%s: the vector has %.0f values, not %d", place, f.value, f.site.Width)
	}
	size, _ := floatFormat(f.site.outputNumber())
	return fmt.Sprintf("%s: the mapped value %v is not a finite float%d", place, f.value, 8*size)
}

// Rejected returns the rows that cannot be mapped, as they came and with an
// added otstream_error column, or nil if there are none.
func (e *Extraction) Rejected() (*Batch, error) { return e.reject(e.faults) }

// Cause says in words why the first rejected row was, or is empty. It covers
// the rows that the last call of Output rejected too.
func (e *Extraction) Cause() string {
	if e.cause == "" && len(e.faults) > 0 {
		return describe(e.faults)
	}
	return e.cause
}

func describe(faults []fault) string {
	cause := fmt.Sprintf("row %d, %v", faults[0].row, faults[0])
	if len(faults) > 1 {
		cause += fmt.Sprintf("; %d rows are rejected in all", len(faults))
	}
	return cause
}

func (e *Extraction) reject(faults []fault) (*Batch, error) {
	if len(faults) == 0 {
		return nil, nil
	}
	came := e.batch.asItCame().record
	schema, err := memoOf(came.Schema).rejects()
	if err != nil {
		return nil, err
	}
	rows := make([]int, len(faults))
	var causes columnar.Strings
	for i, f := range faults {
		rows[i] = f.row
		causes.Append(f.String())
	}
	taken, err := came.Take(rows)
	if err != nil {
		return nil, err
	}
	record := columnar.Record{Schema: schema, Rows: len(rows)}
	for i, field := range taken.Schema.Fields {
		if field.Name != errorColumn {
			record.Columns = append(record.Columns, taken.Columns[i])
		}
	}
	record.Columns = append(record.Columns, causes.Array())
	return e.batch.with(record), nil
}
