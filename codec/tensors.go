package codec

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/ot"
)

// A model file has one row. A vector is a list of float64, and a matrix a list
// of its rows, which are lists of fixed size.

type tensorWriter struct {
	fields  []arrow.Field
	columns []columnar.Array
	compact bool // a linear map has gains
}

func (w *tensorWriter) addMap(t ot.Map) error {
	switch t := t.(type) {
	case *ot.LinearMap:
		w.addLinear(t)
	case *ot.KernelMap:
		if t.Affine() != nil {
			w.addLinear(t.Affine())
		}
		w.addMatrix("landmarks", t.Kernel().Landmarks())
		w.addVector("bandwidths", t.Kernel().Bandwidths())
		w.addMatrix("coefficients", t.Coefficients())
		w.addVector("bias", t.Bias())
	default:
		return fmt.Errorf("a model cannot hold a map of type %T", t)
	}
	return nil
}

// addOptional adds what the model has beside its map.
func (w *tensorWriter) addOptional(m *Model) {
	if m.Fill != nil {
		w.addVector("fill", m.Fill)
	}
	if m.Deviations != nil {
		w.addVector("deviations", m.Deviations)
	}
	if m.MaxMove != 0 {
		w.addVector("max_move", []float64{m.MaxMove})
	}
	if m.Target != nil {
		w.addSample(m.Target)
	}
}

func (w *tensorWriter) addLinear(t *ot.LinearMap) {
	w.addVector("centre", t.Centre())
	gains, u, v := t.Compact()
	if w.compact = gains != nil; w.compact {
		w.addVector("gains", gains)
	} else {
		u, v = t.Factors()
	}
	if u != nil {
		w.addMatrix("u", u)
		w.addMatrix("v", v)
	} else if !w.compact {
		w.addMatrix("matrix", t.Matrix())
	}
	w.addVector("offset", t.Offset())
}

func (w *tensorWriter) addVector(name string, v []float64) {
	w.add(name, arrow.PrimitiveTypes.Float64, columnar.Numbers(v))
}

func (w *tensorWriter) addMatrix(name string, m *mat.Dense) {
	rows, columns := m.Dims()
	values := columnar.Numbers(mat.DenseCopyOf(m).RawMatrix().Data)
	w.add(name, arrow.FixedSizeListOf(int32(columns), arrow.PrimitiveTypes.Float64),
		columnar.Array{Len: rows, Children: []columnar.Array{values}})
}

func (w *tensorWriter) add(name string, element arrow.DataType, elements columnar.Array) {
	offsets := arrow.GetBytes([]int32{0, int32(elements.Len)})
	w.fields = append(w.fields, arrow.Field{Name: name, Type: arrow.ListOf(element)})
	w.columns = append(w.columns, columnar.Array{Len: 1, Values: offsets, Children: []columnar.Array{elements}})
}

// tensorReader keeps its first error. An absent tensor is nil.
type tensorReader struct {
	record  columnar.Record
	compact bool // the format has gains
	err     error
}

func (r *tensorReader) readMap() ot.Map {
	linear := r.readLinear()
	landmarks, bandwidths := r.matrix("landmarks"), r.vector("bandwidths")
	coefficients, bias := r.matrix("coefficients"), r.vector("bias")
	if !r.together("kernel map", landmarks != nil, bandwidths != nil, coefficients != nil, bias != nil) {
		if linear == nil {
			return nil
		}
		return linear
	}
	kernel, err := ot.NewKernel(landmarks, bandwidths)
	if r.err = err; err != nil {
		return nil
	}
	t, err := ot.NewKernelMap(linear, kernel, coefficients, bias)
	r.err = err
	return t
}

func (r *tensorReader) readOptional(m *Model) {
	m.Fill, m.Deviations = r.vector("fill"), r.vector("deviations")
	if limit := r.vector("max_move"); len(limit) == 1 {
		m.MaxMove = limit[0]
	} else if limit != nil {
		r.err = cmp.Or(r.err, fmt.Errorf("its column max_move has %d values, not one", len(limit)))
	}
	m.Target = r.readSample()
}

func (r *tensorReader) readLinear() (t *ot.LinearMap) {
	centre, offset := r.vector("centre"), r.vector("offset")
	matrix, u, v := r.matrix("matrix"), r.matrix("u"), r.matrix("v")
	factored := r.together("factors", u != nil, v != nil)
	switch {
	case r.compact:
		if gains := r.vector("gains"); r.together("compact map", true, gains != nil, centre != nil, offset != nil) {
			t, r.err = ot.NewCompactMap(centre, gains, u, v, offset)
		}
	case !r.together("linear map", centre != nil, offset != nil, factored || matrix != nil):
	case factored:
		t, r.err = ot.NewFactoredMap(centre, u, v, offset)
	default:
		t, r.err = ot.NewLinearMap(centre, matrix, offset)
	}
	return t
}

// together reports whether all the parts of something are present, and all is
// well so far. Only some is an error.
func (r *tensorReader) together(what string, present ...bool) bool {
	if slices.Contains(present, true) && slices.Contains(present, false) {
		r.err = cmp.Or(r.err, fmt.Errorf("part of its %s is missing", what))
	}
	return r.err == nil && present[0]
}

func (r *tensorReader) vector(name string) []float64 {
	values, _ := r.tensor(name, false)
	return values
}

func (r *tensorReader) matrix(name string) *mat.Dense { return dense(r.tensor(name, true)) }

func (r *tensorReader) tensor(name string, matrix bool) (values []float64, width int) {
	i := slices.Index(columnNames(r.record.Schema), name)
	if i < 0 {
		return nil, 0
	}
	t, a := &r.record.Schema.Types[i], &r.record.Columns[i]
	if t.Layout == columnar.List {
		from, to := t.Range(a, 0)
		t, a, width = &t.Children[0], &a.Children[0], 1
		isMatrix := t.Layout == columnar.FixedList
		if isMatrix {
			t, a, width = &t.Children[0], &a.Children[0], t.Width
		}
		if n := (to - from) * width; n > 0 && isMatrix == matrix && t.Arrow.ID() == arrow.FLOAT64 {
			values = make([]float64, n)
			widen(values, arrow.FLOAT64, a, from*width)
			return values, width
		}
	}
	r.err = cmp.Or(r.err, fmt.Errorf("its column %q is empty or has the wrong type", name))
	return nil, 0
}
