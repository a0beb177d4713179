package keyed

import (
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/vec"
)

// A window is some rows of a key, oldest first.
type window struct {
	// The rows are kept as float32 less origin, which keeps features such as 1e9 ± 1 accurate.
	origin []float64
	values []float32
	// labels and times, the key's count of rows at each, are kept only for labelled rows.
	labels []string
	times  []float64
	// ids has a hash of the id of each labelled row whose label came late, and 0 for the others.
	ids []float64
}

func (w *window) len() int { return len(w.values) / max(1, len(w.origin)) }

// newerHalf shares the window's memory.
func (w *window) newerHalf() window {
	half := *w
	from := (w.len() + 1) / 2
	if half.values = w.values[from*len(w.origin):]; len(w.labels) > 0 {
		half.labels, half.times, half.ids = w.labels[from:], w.times[from:], w.ids[from:]
	}
	return half
}

// room returns how many rows the window has memory for, once it takes another.
func (w *window) room() int { return max(firstRows, 1<<bits.Len(uint(w.len()))) }

// add appends a row, unless float32 cannot hold it.
func (w *window) add(x, origin []float64) (added bool) {
	if len(w.values) == 0 {
		w.origin = origin
	}
	had := len(w.values)
	if had == cap(w.values) {
		w.values = append(make([]float32, 0, len(x)*w.room()), w.values...)
	}
	for f, v := range x {
		if v -= w.origin[f]; math.Abs(v) > math.MaxFloat32 {
			w.values = w.values[:had]
			return false
		}
		w.values = append(w.values, float32(v))
	}
	return true
}

// remove drops the labelled rows from from up to to.
func (w *window) remove(from, to int) {
	w.values = slices.Delete(w.values, from*len(w.origin), to*len(w.origin))
	w.labels, w.times, w.ids = slices.Delete(w.labels, from, to), slices.Delete(w.times, from, to), slices.Delete(w.ids, from, to)
}

// keep drops all but some rows, which are in order and have no labels.
func (w *window) keep(rows []int) {
	d := len(w.origin)
	for to, from := range rows {
		copy(w.values[to*d:][:d], w.values[from*d:])
	}
	w.values = w.values[:len(rows)*d]
}

// addLabelled appends a labelled row. When there are too many, the commonest class loses its oldest.
func (w *window) addLabelled(x, origin []float64, label string, time int64, id float64) {
	if len(w.labels) == maxLabelled {
		counts, commonest := map[string]int{}, label
		for _, l := range w.labels {
			if counts[l]++; counts[l] > counts[commonest] {
				commonest = l
			}
		}
		oldest := slices.Index(w.labels, commonest)
		w.remove(oldest, oldest+1)
	}
	if w.add(x, origin) {
		w.labels, w.times, w.ids = append(w.labels, label), append(w.times, float64(time)), append(w.ids, id)
	}
}

// find returns the place of a late label's row, or −1. One whose label came with it has no id, and is taken to be the one only if no other has its values.
func (w *window) find(x []float64, id float64) int {
	same := vec.Where(w.len(), func(i int) bool {
		for f, v := range x {
			if w.values[i*len(x)+f] != float32(v-w.origin[f]) {
				return false
			}
		}
		return true
	})
	for _, i := range same {
		if w.ids[i] == id || w.ids[i] == 0 && len(same) == 1 {
			return i
		}
	}
	return -1
}

// expire drops the labelled rows from before a time.
func (w *window) expire(time int64) {
	if old, _ := slices.BinarySearch(w.times, float64(time)); old == len(w.times) {
		*w = window{}
	} else {
		w.remove(0, old)
	}
}

func (w *window) appendRaw(x []float64) []float64 {
	for row := range slices.Chunk(w.values, max(1, len(w.origin))) {
		for f, v := range row {
			x = append(x, float64(v)+w.origin[f])
		}
	}
	return x
}

func (w *window) bytes() int { return min(1, w.len())*4*len(w.origin)*w.room() + 48*len(w.labels) }

// inflation returns how many rows in order of time are worth one independent row, from the median over the
// features of their autocorrelation, as for a first-order process. A few rows of a slow stream do not
// show its variance, so they are taken to have at least the target's.
func (t *Target) inflation(z *mat.Dense) float64 {
	n, d := z.Dims()
	_, variances := columnMoments(z)
	steps := make([]float64, d)
	for i := 1; i < n; i++ {
		before := z.RawRowView(i - 1)
		for f, v := range z.RawRowView(i) {
			steps[f] += (v - before[f]) * (v - before[f]) / float64(n-1)
		}
	}
	var ratios []float64
	for f, variance := range variances {
		if variance > minVariance {
			if n < confirmingRows {
				variance = max(variance, t.variance[f])
			}
			ratios = append(ratios, 4*variance/steps[f]-1) // (1 + ρ)/(1 − ρ)
		}
	}
	if ratios == nil {
		return float64(n)
	}
	return min(max(1, median(ratios)), float64(n))
}
