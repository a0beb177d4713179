package simd

import (
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/mat"
)

const (
	panelBytes = 64 // one cache line, and two AVX2 registers

	// A block spans blockBytes of the right operand, which stay in L2. It is as
	// deep as leaves room for the widest tile, as every further block in depth
	// reads and writes the results again.
	blockBytes = 192 << 10
	blockDepth = blockBytes / panelBytes / tilePanels
	tilePanels = 4 // in the widest tile
)

// panelWidth is the number of columns in a panel.
func panelWidth[T float]() int { return panelBytes / int(unsafe.Sizeof(T(0))) }

// operand is a matrix whose element (i, j) is data[i·row + j·step].
type operand[T float] struct {
	data       []T
	rows, cols int
	row, step  int
}

func operandOf(m *mat.Dense) operand[float64] {
	raw := m.RawMatrix()
	o := operand[float64]{raw.Data, raw.Rows, raw.Cols, raw.Stride, 1}
	mustAgree(o.rows > 0 && o.cols > 0 && o.row >= o.cols && len(o.data) >= (o.rows-1)*o.row+o.cols)
	return o
}

func (o operand[T]) transposed() operand[T] { return operand[T]{o.data, o.cols, o.rows, o.step, o.row} }

// slice returns up to count rows, starting at first.
func (o operand[T]) slice(first, count int) operand[T] {
	o.data, o.rows = o.data[first*o.row:], min(count, o.rows-first)
	return o
}

// packed is a right operand cut into panels of columns. Each panel is stored
// row after row, so that kernels read it in order. The last is padded with zeros.
type packed[T float] struct {
	data        []T
	depth, cols int
}

// pack takes an operand whose rows or columns are contiguous.
func (p *packed[T]) pack(b operand[T]) {
	width := panelWidth[T]()
	p.depth, p.cols = b.rows, b.cols
	p.data = resized(p.data, padded[T](b.cols)*b.rows)
	var columns [panelBytes / 4][]T
	for first := 0; first < b.cols; first += width {
		panel, count := p.data[first*b.rows:][:width*b.rows], min(width, b.cols-first)
		if count < width {
			clear(panel)
		}
		if b.step == 1 {
			for k := range b.rows {
				copy(panel[k*width:][:count], b.data[k*b.row+first:])
			}
			continue
		}
		for j := range count {
			columns[j] = b.data[(first+j)*b.step:][:b.rows]
		}
		ToRows(panel, width, columns[:count])
	}
}

func (p *packed[T]) unpack() *mat.Dense {
	width := panelWidth[T]()
	b := mat.NewDense(p.depth, p.cols, nil)
	for k := range p.depth {
		row := b.RawRowView(k)
		for j := range row {
			row[j] = float64(p.data[(j-j%width)*p.depth+k*width+j%width])
		}
	}
	return b
}

// padded rounds cols up to whole panels.
func padded[T float](cols int) int {
	width := panelWidth[T]()
	return (cols + width - 1) / width * width
}

// block is a kernel's unit of work. For each of its rows i and the columns j of
// its whole panels, a kernel sums a term of a[i,k] and b[k,j] in order of k,
// adds bias[j] if there is a bias, and stores the result in c[i,j].
type block[T float] struct {
	c, a, b, bias       []T
	cRow, aRow, aStep   int
	bPanel              int // from one panel to the next
	rows, panels, depth int
	resume              bool // the sums start from c instead of zero
}

// sweep runs kernel over all of a and p, into c. bias is nil or padded to whole
// panels. edge is scratch space for a last, partial panel.
func (p *packed[T]) sweep(kernel func(block[T]), c, a operand[T], bias []T, edge *[]T) {
	mustAgree(c.rows == a.rows && a.cols == p.depth && c.cols == p.cols)
	width := panelWidth[T]()
	whole, spare := p.cols/width, p.cols%width
	if spare > 0 {
		*edge = resized(*edge, c.rows*width)
	}
	depth := blockDepth
	if a.step > 1 {
		depth /= 2 // a transposed operand takes a cache line for each step
	}
	for k := 0; k < p.depth; k += depth {
		work := block[T]{
			a: a.data[k*a.step:], aRow: a.row, aStep: a.step, bPanel: p.depth * width,
			rows: c.rows, depth: min(depth, p.depth-k), resume: k > 0,
		}
		run := func(out []T, stride, panel, panels int) {
			work.c, work.cRow, work.b, work.panels = out, stride, p.data[panel*work.bPanel+k*width:], panels
			if bias != nil && k+work.depth == p.depth {
				work.bias = bias[panel*width:]
			}
			kernel(work)
		}
		group := blockDepth / work.depth * tilePanels
		for panel := 0; panel < whole; panel += group {
			run(c.data[panel*width:], c.row, panel, min(group, whole-panel))
		}
		if spare > 0 {
			run(*edge, width, whole, 1)
		}
	}
	if spare > 0 {
		for i := range c.rows {
			copy(c.data[i*c.row+whole*width:][:spare], (*edge)[i*width:])
		}
	}
}

func multiplyGo[T float](k block[T]) {
	k.eachQuad(func(s0, s1, s2, s3 T, a, b []T) (T, T, T, T) {
		width := panelWidth[T]()
		for step := range k.depth {
			x, y := a[step*k.aStep], (*[4]T)(b[step*width:])
			s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
		}
		return s0, s1, s2, s3
	})
}

func distancesGo[T float](k block[T]) {
	k.eachQuad(func(s0, s1, s2, s3 T, a, b []T) (T, T, T, T) {
		width := panelWidth[T]()
		for step := range k.depth {
			x, y := a[step*k.aStep], (*[4]T)(b[step*width:])
			d0, d1, d2, d3 := x-y[0], x-y[1], x-y[2], x-y[3]
			s0, s1, s2, s3 = s0+d0*d0, s1+d1*d1, s2+d2*d2, s3+d3*d3
		}
		return s0, s1, s2, s3
	})
}

// eachQuad computes a block four columns at a time, which plain Go keeps in registers.
func (k *block[T]) eachQuad(sum func(s0, s1, s2, s3 T, a, b []T) (T, T, T, T)) {
	width := panelWidth[T]()
	for i := range k.rows {
		for j := 0; j < k.panels*width; j += 4 {
			c := (*[4]T)(k.c[i*k.cRow+j:])
			if !k.resume {
				*c = [4]T{}
			}
			c[0], c[1], c[2], c[3] = sum(c[0], c[1], c[2], c[3], k.a[i*k.aRow:], k.b[j/width*k.bPanel+j%width:])
			if k.bias != nil {
				for l := range c {
					c[l] += k.bias[j+l]
				}
			}
		}
	}
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
