package codec

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
)

// The caveats of a Column.
const (
	decimalCaveat = "decimal"
	timeCaveat    = "time"
)

// Columns lists the columns that could be features: numbers, and lists of
// numbers that have one length in at least nine rows in ten. The members of
// structs come last, named with dots.
func (b *Batch) Columns() []Column {
	var columns []Column
	flat := memoOf(b.record.Schema).flat()
	for i, a := range flat.columns(b.table()) {
		c, ok := describeColumn(flat.fields[i], flat.types[i], &a)
		if !ok {
			continue
		}
		// Text says so of its whole file, and a message has too few rows to tell.
		c.empty = c.empty || b.fromFile && flat.types[i].Layout != columnar.Bytes && a.Len > 0 && isEmpty(flat.types[i], &a)
		if c.Nested = i >= flat.top; c.Width == 0 && !c.Integer && isTime(c.Name, firstNumbers(flat.fields[i], flat.types[i], a)) {
			c.Caveat = timeCaveat
		}
		columns = append(columns, c)
	}
	return columns
}

// describeColumn reports whether a column holds numbers, and which.
func describeColumn(field arrow.Field, t *columnar.Type, a *columnar.Array) (c Column, ok bool) {
	if s := textfile.SpellingOf(field); s != nil {
		c = Column{Name: field.Name, Width: s.Width, Integer: s.Integer, empty: s.Empty, id: s.ID}
		return c, s.Kind == textfile.Number || s.Kind == textfile.Vector && s.Width > 0
	}
	if c.Name = field.Name; t.IsList() {
		if c.Width = usualLength(t, a); c.Width == 0 {
			return c, false
		}
		t = &t.Children[0]
	}
	if c.Integer = arrow.IsInteger(t.Arrow.ID()); isDecimal(t) {
		c.Caveat = decimalCaveat
	}
	return c, c.Integer || t.IsFloat() || isDecimal(t)
}

// usualLength returns the length that a list column's rows share, or 0.
func usualLength(t *columnar.Type, a *columnar.Array) int {
	if t.Layout == columnar.FixedList {
		return t.Width
	}
	counts := map[int]int{}
	for i := range a.Len {
		if from, to := t.Range(a, i); !a.IsNull(i) {
			if counts[to-from]++; 10*counts[to-from] >= 9*(a.Len-a.Nulls) {
				return to - from
			}
		}
	}
	return 0
}

// isEmpty reports whether every value is null or NaN.
func isEmpty(t *columnar.Type, a *columnar.Array) bool {
	var v [1]float64
	for i := 0; i < a.Len && t.IsFloat(); i++ {
		if widen(v[:], t.Arrow.ID(), a, i); !math.IsNaN(v[0]) {
			return false
		}
	}
	return t.IsFloat() || a.Nulls == a.Len
}

// firstNumbers returns those of a scalar column's first rows.
func firstNumbers(field arrow.Field, t *columnar.Type, a columnar.Array) []float64 {
	const rows = 256
	number := arrow.FLOAT64
	a, _ = columnar.Gather(t, []columnar.Span{{Array: &a, To: min(a.Len, rows)}}) // a part cannot overflow
	if s := textfile.SpellingOf(field); s != nil {
		a = s.Floats(&a, false)
	} else if isDecimal(t) {
		a = decimalsAsFloats(t, a)
	} else {
		number = t.Arrow.ID()
	}
	numbers := make([]float64, a.Len)
	widen(numbers, number, &a, 0)
	return slices.DeleteFunc(numbers, math.IsNaN)
}

var timeName = regexp.MustCompile(`(?i)(^|[^a-z])(ts|epoch|date|elapsed|seconds|secs|millis)($|[^a-z])|time|stamp`)

// leastOrdered is how many values must be in order for that to be no chance: 1 in 12! is.
const leastOrdered = 12

// isTime reports whether a column is plainly a clock and no reading. That takes two of three signs, since
// each alone is also true of some readings: its name, values that only rise, and values that are Unix times.
func isTime(name string, values []float64) bool {
	if len(values) == 0 {
		return false
	}
	named := timeName.MatchString(name)
	rising := len(values) >= leastOrdered && slices.IsSorted(values) && values[0] < values[len(values)-1]
	unix := slices.ContainsFunc([]float64{1, 1e3, 1e6, 1e9}, func(perSecond float64) bool {
		const year2000, year2100 = 946684800, 4102444800
		return slices.Min(values) >= year2000*perSecond && slices.Max(values) < year2100*perSecond
	})
	return named && (rising || unix) || rising && unix
}

// Explain adds to an error about missing features the advice for a column that holds numbers in a form that is not read.
func (b *Batch) Explain(err error) error {
	for _, field := range memoOf(b.record.Schema).flat().fields {
		if s := textfile.SpellingOf(field); s != nil && s.Advice != "" {
			return fmt.Errorf("%w; in column %.80q, %.200s", err, field.Name, s.Advice)
		}
	}
	return err
}
