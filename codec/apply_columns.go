package codec

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/ot"
)

const (
	// minColumnRows repays making a map ready for columns, should each message bring another map.
	minColumnRows = 256
	// maxColumnFeatures is the width beyond which transposes are little beside the product.
	maxColumnFeatures = 128
)

// columnMap is a linear map made ready for columns.
type columnMap struct {
	of     *ot.LinearMap
	affine *simd.ColumnAffine // nil unless the map is dense
}

func (p *plan) columnAffine(t *ot.LinearMap) *simd.ColumnAffine {
	last := p.columnMap.Load()
	if last == nil || last.of != t {
		last = &columnMap{of: t}
		gains, _, _ := t.Compact()
		if u, _ := t.Factors(); u == nil && gains == nil {
			last.affine = simd.NewColumnAffine(t.Centre(), t.Matrix(), t.Offset())
		}
		p.columnMap.Store(last)
	}
	return last.affine
}

// applyToColumns is applyInBlocks for a dense map and a message of evenly spaced float64
// columns, which it maps with no transposes. It returns nil for any other batch.
func applyToColumns(e *Extraction, t *ot.LinearMap) *Batch {
	p, rows := e.plan, e.batch.Rows()
	suitable := rows >= minColumnRows && p.dims <= maxColumnFeatures && len(p.sites) > 1
	if !suitable || !p.patches(e.batch) || !p.hasEveryValue(e.numbers) {
		return nil
	}
	if slices.ContainsFunc(p.sites, func(s site) bool { return s.Width > 0 || s.number != arrow.FLOAT64 }) {
		return nil
	}
	affine := p.columnAffine(t)
	if affine == nil {
		return nil
	}
	start := e.batch.startOf(&p.sites[0])
	spacing := e.batch.startOf(&p.sites[1]) - start
	if spacing < rows*arrow.Float64SizeBytes || spacing%arrow.Float64SizeBytes != 0 {
		return nil
	}
	var columns [maxColumnFeatures][]float64
	for k := range p.sites {
		s := &p.sites[k]
		if e.batch.startOf(s) != start+k*spacing {
			return nil
		}
		columns[k] = arrow.GetData[float64](e.numbers[s.column].Values)[:rows]
	}
	out, values := p.blankMessage(e.batch)
	if !affine.Apply(arrow.GetData[float64](values(&p.sites[0])), spacing/arrow.Float64SizeBytes, columns[:p.dims]) {
		out.Release()
		return nil
	}
	return p.finish(out)
}
