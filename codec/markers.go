package codec

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
	"github.com/otstream/otstream/internal/numeric/spare"
)

// MaskMarkers returns the batch with a null for each feature's value that is one
// of the markers, which are written as in FileOptions.Missing. Other columns stay
// as they are, but a label that is a marker is read as none.
// Apply does this itself, with its model's markers.
func (b *Batch) MaskMarkers(features Features, markers []string) (*Batch, error) {
	if len(markers) == 0 {
		return b, nil
	}
	m, err := maskFor(b.record.Schema, features, markers)
	if err != nil {
		return nil, err
	}
	return m.apply(b), nil
}

// apply returns b with nulls for its markers.
func (m *mask) apply(b *Batch) *Batch {
	out, r := *b, b.table()
	if masked, found := m.nullMarkers(r); found || m.schema != r.Schema {
		out = Batch{record: masked, limits: b.limits, unmasked: cmp.Or(b.unmasked, b.with(r))}
	}
	if out.markers = m.markers; b.markers != nil {
		out.markers = slices.Concat(b.markers, m.markers)
	}
	return &out
}

// A mask says where one schema may hold markers. It is remembered by the schema.
type mask struct {
	features Features
	markers  []string

	numbers []float64        // those of the markers that are numbers
	columns []int            // in the flat schema
	schema  *columnar.Schema // in which those columns may be null, and text knows the markers
}

func maskFor(schema *columnar.Schema, features Features, markers []string) (_ *mask, err error) {
	remembered := &memoOf(schema).mask
	if m := remembered.Load(); m != nil && slices.Equal(m.markers, markers) && m.features.Equal(features) {
		return m, nil
	}
	m := &mask{features: slices.Clone(features), markers: slices.Clone(markers), numbers: textfile.NumericMarkers(markers), schema: schema}
	flat := memoOf(schema).flat()
	fields, changed := slices.Clone(flat.fields), false
	for _, c := range features {
		i, _ := flat.index.find(c.Name)
		if i < 0 {
			continue // the plan reports it
		}
		field := nullable(fields[i])
		if text := textfile.SpellingOf(field); text != nil {
			var fits bool
			if field, fits = text.WithMarkers(field.Name, markers); !fits {
				return nil, fmt.Errorf("column %q: the markers of a missing value are %w of %d", c.Name, ErrLimit, textfile.MaxMarkers)
			}
		}
		changed = changed || !field.Equal(fields[i]) || !elementsMayBeNull(fields[i]) || i >= flat.top
		fields[i], m.columns = field, append(m.columns, i)
	}
	if changed {
		if m.schema, err = schema.Reshape(flat.nestFields(schema, fields, m.columns)); err != nil {
			return nil, err
		}
	}
	remembered.Store(m)
	return m, nil
}

// maskAll returns the mask of every column of numbers. Text from a file knows its markers already.
func maskAll(schema *columnar.Schema, markers []string) (m *mask, err error) {
	m = &mask{markers: markers, numbers: textfile.NumericMarkers(markers), schema: schema}
	if m.numbers == nil {
		return m, nil
	}
	flat := memoOf(schema).flat()
	fields := slices.Clone(flat.fields)
	for i := range fields {
		fields[i], m.columns = nullable(fields[i]), append(m.columns, i)
	}
	m.schema, err = schema.Reshape(flat.nestFields(schema, fields, m.columns))
	return m, err
}

// nullMarkers makes null the numbers, alone or in a list, that are in one of the
// mask's columns and equal a marker. It reports whether there were any.
func (m *mask) nullMarkers(r columnar.Record) (_ columnar.Record, found bool) {
	flat := memoOf(r.Schema).flat()
	columns := flat.columns(r)
	var changed []int
	for _, i := range m.columns {
		t, a := flat.types[i], columns[i]
		numbers := &a
		if t.IsList() {
			a.Children = slices.Clone(a.Children)
			t, numbers = &t.Children[0], &a.Children[0]
		}
		if !nullEqual(numbers, t, m.numbers) {
			continue
		}
		if changed == nil {
			columns = slices.Clone(columns)
		}
		columns[i], changed = a, append(changed, i)
	}
	return columnar.Record{Schema: m.schema, Rows: r.Rows, Columns: flat.nestColumns(columns, changed)}, changed != nil
}

// nullEqual gives a validity bitmap of its own, with nulls for the markers, to an array of numbers that has any.
func nullEqual(a *columnar.Array, t *columnar.Type, markers []float64) (found bool) {
	number, numbers := t.Arrow.ID(), a
	if isDecimal(t) {
		number, numbers = arrow.FLOAT64, new(decimalsAsFloats(t, *a))
	}
	if a.Len == 0 || !arrow.IsFloating(number) && !arrow.IsInteger(number) {
		return false
	}
	values := spare.Borrow[float64](a.Len)
	defer spare.GiveBack(values)
	widen(values, number, numbers, 0)
	for _, marker := range markers {
		marker = rounded(marker, number)
		for k, v := range values {
			if v != marker {
				continue
			}
			if !found {
				a.Valid, found = slices.Clone(a.Valid), true
			}
			a.SetNull(k)
		}
	}
	return found
}

// nullable lets a column, and a list's elements, be null.
func nullable(f arrow.Field) arrow.Field {
	if f.Nullable = true; !elementsMayBeNull(f) {
		element := f.Type.(arrow.ListLikeType).ElemField()
		element.Nullable = true
		f.Type = listLike(f.Type, element)
	}
	return f
}

func elementsMayBeNull(f arrow.Field) bool {
	list, isList := f.Type.(arrow.ListLikeType)
	return !isList || list.ID() == arrow.MAP || list.ElemField().Nullable
}

// asItCame returns the batch with its markers.
func (b *Batch) asItCame() *Batch { return cmp.Or(b.unmasked, b) }

// isMarker reports whether element k of a feature, which a row lacks, came as a marker.
func (e *Extraction) isMarker(s *site, row, k int) bool {
	if s.text != nil {
		return s.text.IsMarker(&e.unparsed[s.column], row, k)
	}
	return s.isNull(&e.numbers[s.column], row, k) && !s.isNull(&e.unmasked[s.column], row, k)
}

func (s *site) isNull(a *columnar.Array, row, k int) bool {
	if s.Width == 0 || a.IsNull(row) {
		return a.IsNull(row)
	}
	from, _ := s.vector(a, row)
	return a.Children[0].IsNull(from + k)
}

// A cell is one value of a feature.
type cell struct {
	site         *site
	row, element int
}

// impute fills the gaps of a row, and notes which of them were markers.
func (e *Extraction) impute(row int, values, fill []float64) {
	for i := range e.plan.sites {
		s := &e.plan.sites[i]
		for k := range s.dims() {
			if isFinite(values[s.dim+k]) {
				continue
			}
			if values[s.dim+k] = fill[s.dim+k]; e.isMarker(s, row, k) {
				e.markers = append(e.markers, cell{s, row, k})
			}
		}
	}
}

// withholdMarkers makes null what was imputed for a marker, in an output that holds the given rows.
func (e *Extraction) withholdMarkers(out columnar.Record, rows []int, values func(*site) []byte) {
	for _, c := range e.markers {
		row, kept := slices.BinarySearch(rows, c.row)
		if !kept {
			continue
		}
		a, slot := &out.Columns[c.site.column], row*c.site.dims()+c.element
		if c.site.Width > 0 {
			a = &a.Children[0]
		}
		a.SetNull(slot)
		// A reader that takes the buffer without its bitmap must not find a reading either.
		narrow(values(c.site), c.site.outputNumber(), slot, []float64{math.NaN()})
	}
}
