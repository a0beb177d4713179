package codec

import (
	"cmp"
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/numeric/simd"
)

// addSample adds the sample of the target. It would be most of a compact model, so there each
// value is one byte: the nearest of 256 even steps over its feature's range. Novelty needs no more.
func (w *tensorWriter) addSample(t *TargetSample) {
	defer w.addVector("target_units", t.Units)
	if !w.compact {
		w.addMatrix("target_rows", t.Rows)
		return
	}
	n, d := t.Rows.Dims()
	lows, steps, row := make([]float64, d), make([]float64, d), make([]byte, d)
	for f := range d {
		low, high := simd.Bounds(mat.Col(nil, f, t.Rows))
		lows[f], steps[f] = low, high/math.MaxUint8-low/math.MaxUint8
	}
	var codes columnar.Strings
	for i := range n {
		for f, v := range t.Rows.RawRowView(i) {
			row[f] = byte(min(math.Round((v-lows[f])/cmp.Or(steps[f], 1)), math.MaxUint8))
		}
		codes.Append(string(row))
	}
	w.add("target_codes", arrow.BinaryTypes.Binary, codes.Array())
	w.addVector("target_lows", lows)
	w.addVector("target_steps", steps)
}

// readSample returns the sample of the target, or nil.
func (r *tensorReader) readSample() *TargetSample {
	rows, units := r.matrix("target_rows"), r.vector("target_units")
	codes, lows, steps := r.binaries("target_codes"), r.vector("target_lows"), r.vector("target_steps")
	if r.together("sample of the target", codes != nil, lows != nil, steps != nil) {
		var values []float64
		for _, row := range codes {
			if len(row) != len(lows) || len(row) != len(steps) {
				r.err = fmt.Errorf("a row of its sample of the target has %d codes, for %d lows and %d steps", len(row), len(lows), len(steps))
				return nil
			}
			for f, code := range row {
				values = append(values, lows[f]+float64(code)*steps[f])
			}
		}
		rows = dense(values, len(lows))
	}
	if !r.together("sample of the target", rows != nil, units != nil) {
		return nil
	}
	return &TargetSample{Rows: rows, Units: units}
}
