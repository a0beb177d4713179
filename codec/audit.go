package codec

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
)

// The names of an audit's columns, and the version in a row that no model mapped.
const (
	rawPrefix     = "raw_"
	modelColumn   = "otstream_model"
	noveltyColumn = "otstream_novelty"
	noModel       = "none"
)

// An Audit says which columns are added at the end of mapped rows. The zero value adds none.
type Audit struct {
	// KeepRaw adds each feature as it came, as raw_NAME. A batch that has such a column is refused.
	KeepRaw bool
	// Annotate adds otstream_model and otstream_novelty, in place of any that the batch has.
	Annotate bool
	// Version is the model's.
	Version string
	// Target is what mapped rows are compared with. If it is nil, their novelty is NaN.
	Target *TargetSample
	// Keying, if set, maps the rows by key in place of the model's By. It adds no column.
	Keying *Keying
}

// Apply is Batch.Apply with the audit's columns. The features get the same bits.
func (a Audit) Apply(b *Batch, m *Model, label string, missing Missing) (Mapped, error) {
	e, err := b.prepareFor(m, label, missing)
	if err != nil {
		return Mapped{}, err
	}
	if !a.KeepRaw && !a.Annotate {
		return e.apply(m, a.Keying, missing, true)
	}
	if a.Target != nil {
		if err := a.Target.check(e.plan.dims); err != nil {
			return Mapped{}, err
		}
	}
	mapped, err := e.apply(m, a.Keying, missing, false)
	if err != nil {
		return Mapped{}, err
	}
	var versions, scores columnar.Array
	if a.Annotate {
		versions, scores = a.annotations(e)
	}
	raw := e.batch.asItCame().record
	if a.KeepRaw && len(e.kept) < raw.Rows {
		if raw, err = raw.Take(e.kept); err != nil {
			return Mapped{}, err
		}
	}
	mapped.Output.record, err = a.extend(mapped.Output.record, e.plan, raw, versions, scores)
	return mapped, err
}

// Pass returns a batch that no model maps, with the audit's columns. Its version
// is "none" and its novelty null, as in a row that MissingPass sends on.
func (a Audit) Pass(b *Batch, features Features) (*Batch, error) {
	if !a.KeepRaw && !a.Annotate {
		return b, nil
	}
	r := b.table()
	p, err := planFor(r.Schema, features, "")
	if err != nil {
		return nil, err
	}
	scores := columnar.Numbers(slices.Repeat([]float64{math.NaN()}, r.Rows))
	for i := range r.Rows {
		scores.SetNull(i)
	}
	r, err = a.extend(r, p, r, stringArray(slices.Repeat([]string{noModel}, r.Rows)), scores)
	return b.with(r), err
}

// annotations returns the version and the novelty of each row that the extraction put out.
func (a Audit) annotations(e *Extraction) (versions, scores columnar.Array) {
	var novelty []float64 // by row of X, which is mapped by now
	if a.Target != nil && e.X != nil {
		novelty = a.Target.Novelty(e.X)
	}
	byRow := slices.Repeat([]float64{math.NaN()}, e.batch.Rows())
	for row := 0; len(novelty) > 0; row++ {
		if e.fate(row) <= imputed {
			byRow[row], novelty = novelty[0], novelty[1:]
		}
	}
	names, values := slices.Repeat([]string{a.Version}, len(e.kept)), make([]float64, len(e.kept))
	scores = columnar.Numbers(values)
	for i, row := range e.kept {
		if values[i] = byRow[row]; e.fate(row) == passed {
			names[i] = noModel
			scores.SetNull(i)
		}
	}
	return stringArray(names), scores
}

// extend adds the audit's columns to out. raw holds the same rows, with the features where the plan has them.
func (a Audit) extend(out columnar.Record, p *plan, raw columnar.Record, versions, scores columnar.Array) (columnar.Record, error) {
	schema, err := a.schemaFor(out.Schema, p, raw.Schema)
	if err != nil {
		return out, err
	}
	columns := make([]columnar.Array, 0, len(schema.Fields))
	for i, f := range out.Schema.Fields {
		if !a.replaces(f.Name) {
			columns = append(columns, out.Columns[i])
		}
	}
	if a.KeepRaw {
		features := p.reach(raw)
		for _, s := range p.byColumn {
			columns = append(columns, features[s.column])
		}
	}
	if a.Annotate {
		columns = append(columns, versions, scores)
	}
	return columnar.Record{Schema: schema, Rows: out.Rows, Columns: columns}, nil
}

func (a Audit) replaces(column string) bool {
	return a.Annotate && (column == modelColumn || column == noveltyColumn)
}

// auditedSchema is a schema with an audit's columns, and all that it was made from.
type auditedSchema struct {
	keepRaw, annotate bool
	out, raw, schema  *columnar.Schema
}

func (a Audit) schemaFor(out *columnar.Schema, p *plan, raw *columnar.Schema) (*columnar.Schema, error) {
	if last := p.audited.Load(); last != nil && *last == (auditedSchema{a.KeepRaw, a.Annotate, out, raw, last.schema}) {
		return last.schema, nil
	}
	fields := slices.DeleteFunc(out.Arrow.Fields(), func(f arrow.Field) bool { return a.replaces(f.Name) })
	taken := indexNames(columnNames(out)).exact
	for _, s := range p.byColumn {
		from := memoOf(raw).flat().fields[s.column]
		f := arrow.Field{Name: rawPrefix + from.Name, Type: from.Type, Nullable: true}
		switch {
		case a.replaces(from.Name):
			return nil, fmt.Errorf("--annotate cannot write the column %q, since it is a feature (leave it out with --ignore)", from.Name)
		case !a.KeepRaw:
			continue
		case taken[f.Name] != nil:
			return nil, fmt.Errorf("--keep-raw cannot add the column %q, since the rows have one of that name (rename or drop it)", f.Name)
		case s.text != nil:
			f = s.text.Verbatim(f.Name, s.Width)
		}
		fields = append(fields, f)
	}
	if a.Annotate {
		fields = append(fields,
			arrow.Field{Name: modelColumn, Type: arrow.BinaryTypes.String, Nullable: true},
			arrow.Field{Name: noveltyColumn, Type: arrow.PrimitiveTypes.Float64, Nullable: true})
	}
	schema, err := out.Reshape(fields)
	if err != nil {
		return nil, err
	}
	if count := countFields(schema.Types); count > fileLimits.Columns {
		return nil, fmt.Errorf("with those of --keep-raw and --annotate, %d columns are %w of %d", count, ErrLimit, fileLimits.Columns)
	}
	p.audited.Store(&auditedSchema{a.KeepRaw, a.Annotate, out, raw, schema})
	return schema, nil
}

// countFields counts columns, nested fields included.
func countFields(types []columnar.Type) int {
	count := len(types)
	for _, t := range types {
		if t.Layout != columnar.Dictionary {
			count += countFields(t.Children)
		}
	}
	return count
}
