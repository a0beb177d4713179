package minibatch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

const formatVersion = 1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// wire writes or reads the fields of a stored form, so that one function per
// type lays it out for both. After a fault, reading leaves fields zero.
type wire struct {
	data    []byte // written so far, or left to read
	reading bool
	err     error
}

// writers keep their buffers, which would otherwise grow to megabytes step by step.
var writers = sync.Pool{New: func() any { return new(wire) }}

func marshal(magic string, layout func(*wire)) ([]byte, error) {
	w := writers.Get().(*wire)
	defer writers.Put(w)
	*w = wire{data: binary.LittleEndian.AppendUint32(append(w.data[:0], magic...), formatVersion)}
	if layout(w); w.err != nil {
		return nil, w.err
	}
	return slices.Clone(binary.LittleEndian.AppendUint32(w.data, crc32.Checksum(w.data, castagnoli))), nil
}

func unmarshal(name, magic string, data []byte, layout func(*wire)) error {
	if len(data) < 12 || string(data[:4]) != magic {
		return fmt.Errorf("this is not a stored %s: it does not start with %q and a version", name, magic)
	}
	if version := binary.LittleEndian.Uint32(data[4:]); version != formatVersion {
		return fmt.Errorf("the %s has format version %d, but this release reads version %d: upgrade otstream", name, version, formatVersion)
	}
	end := len(data) - 4
	w := &wire{data: data[8:end], reading: true}
	w.need(binary.LittleEndian.Uint32(data[end:]) == crc32.Checksum(data[:end], castagnoli), "its checksum is wrong")
	layout(w)
	if w.need(len(w.data) == 0, "bytes follow its last field"); w.err != nil {
		return fmt.Errorf("the %s is damaged: %w", name, w.err)
	}
	return nil
}

// need records a fault unless ok, and reports whether there has been none.
func (w *wire) need(ok bool, fault string) bool {
	if !ok && w.err == nil {
		w.err = errors.New(fault)
	}
	return w.err == nil
}

// holds reports whether the given number of bytes can be read. Every allocation is checked by it first.
func (w *wire) holds(bytes int) bool {
	return w.need(!w.reading || bytes <= len(w.data), "it is cut short")
}

func (w *wire) take(n int) []byte {
	taken := w.data[:n]
	w.data = w.data[n:]
	return taken
}

func (w *wire) uint(v *uint64) {
	if !w.reading {
		w.data = binary.LittleEndian.AppendUint64(w.data, *v)
	} else if w.holds(8) {
		*v = binary.LittleEndian.Uint64(w.take(8))
	}
}

func (w *wire) int(values ...*int64) {
	for _, v := range values {
		bits := uint64(*v)
		if w.uint(&bits); w.reading && w.need(int64(bits) > -1<<53 && int64(bits) < 1<<53, "a count is out of range") {
			*v = int64(bits)
		}
	}
}

// size is a length from 0 to most, which is returned.
func (w *wire) size(n, most int) int {
	v := int64(n)
	if w.int(&v); w.err == nil && (v < 0 || v > int64(most)) {
		w.err = fmt.Errorf("a size of %d is outside 0 to %d", v, most)
	}
	if w.err != nil {
		return 0
	}
	return int(v)
}

// rank is the number of axes of a subspace, which is returned. It is at least 1 even after a fault.
func (w *wire) rank(k, features int) int {
	k = w.size(k, min(maxAxes, features-1))
	w.need(k > 0, "a subspace has no axes")
	return max(k, 1)
}

func (w *wire) flag(set bool) bool {
	if w.reading {
		return w.holds(1) && w.take(1)[0] != 0
	}
	if w.data = append(w.data, 0); set {
		w.data[len(w.data)-1] = 1
	}
	return set
}

func (w *wire) float(values ...*float64) {
	for _, v := range values {
		bits := math.Float64bits(*v)
		if w.uint(&bits); w.reading {
			*v = math.Float64frombits(bits)
		}
	}
}

func (w *wire) text(v *string, most int) {
	if n := w.size(len(*v), most); !w.reading {
		w.data = append(w.data, *v...)
	} else if w.holds(n) {
		*v = string(w.take(n))
	}
}

// vector is n values, as float32 when that loses nothing.
func (w *wire) vector(v *[]float64, n int) {
	narrow := w.flag(!slices.ContainsFunc(*v, func(x float64) bool { return float64(float32(x)) != x }))
	switch {
	case !w.reading && narrow:
		for _, x := range *v {
			w.data = binary.LittleEndian.AppendUint32(w.data, math.Float32bits(float32(x)))
		}
	case !w.reading:
		start := len(w.data)
		w.data = slices.Grow(w.data, 8*len(*v))[:start+8*len(*v)]
		for i, x := range *v {
			binary.LittleEndian.PutUint64(w.data[start+8*i:], math.Float64bits(x))
		}
	case narrow && w.holds(4*n):
		*v = make([]float64, n)
		for i := range *v {
			(*v)[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(w.take(4))))
		}
	case !narrow && w.holds(8*n):
		*v = make([]float64, n)
		for i, values, data := 0, *v, w.take(8*n); i < n; i++ {
			values[i] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
		}
	}
}

func (w *wire) finiteVector(v *[]float64, n int) {
	w.vector(v, n)
	w.need(simd.Finite(*v), "a value is not finite")
}

// matrix is a vector per row. Of a symmetric one, each row stops at the diagonal.
func (w *wire) matrix(m **mat.Dense, rows, cols int, symmetric bool) {
	if !w.holds(2 * rows * cols) {
		return
	}
	if w.reading {
		*m = mat.NewDense(rows, cols, nil)
	}
	for i := range rows {
		values := (*m).RawRowView(i)
		if symmetric {
			values = values[:i+1]
		}
		if w.vector(&values, len(values)); !w.reading {
			continue
		}
		copy((*m).RawRowView(i), values)
		for j := 0; symmetric && j < i; j++ {
			(*m).Set(j, i, values[j])
		}
	}
}

func (w *wire) rows(rows *[]row, features int) {
	n := w.size(len(*rows), 1<<14)
	if !w.holds(n * (35 + 4*features)) {
		return
	}
	if w.reading && n > 0 {
		*rows = make([]row, n)
	}
	for i := range n {
		r := (*rows)[i]
		w.float(&r.time, &r.priority, &r.weight)
		r.heldOut, r.readAhead = w.flag(r.heldOut), w.flag(r.readAhead)
		w.text(&r.label, maxLabelBytes)
		w.finiteVector(&r.x, features)
		inRange := math.Abs(r.time) < 1<<60 && finite(r.priority) && r.weight >= 1 && r.weight < 1<<60
		if !w.need(inRange, "a row's time, priority or weight is out of range") {
			return
		}
		if w.reading {
			(*rows)[i] = r
		}
	}
}

// counts is one for each partition.
func (w *wire) counts(counts *map[int]int64) {
	partitions := slices.Sorted(maps.Keys(*counts))
	if w.reading {
		*counts = map[int]int64{}
	}
	for i := range w.size(len(partitions), 1<<20) {
		var partition, count int64
		if !w.reading {
			partition, count = int64(partitions[i]), (*counts)[partitions[i]]
		}
		if w.int(&partition, &count); w.need(count >= 0, "a count is negative") && w.reading {
			(*counts)[int(partition)] = count
		}
	}
}

// features is the number of features, which is returned. It is at least 1 even after a fault.
func (w *wire) features(v *int) int {
	if !w.reading {
		w.err = checkFeatures(*v)
	}
	n := w.size(*v, MaxFeatures)
	if w.need(n > 0, "it has no features"); w.reading {
		*v = n
	}
	return max(n, 1)
}
