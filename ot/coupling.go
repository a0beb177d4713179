package ot

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// Entry is the mass that a coupling moves from one source row to one target row.
type Entry struct {
	Source, Target int
	Mass           float64
}

// Coupling is a non-negative matrix γ with a row per source row and a column
// per target row. It is stored sparse or dense, as its solver produced it. It
// is immutable and safe for concurrent use.
type Coupling struct {
	sources, targets int
	entries          []Entry    // positive and ordered by source, then target
	dense            *mat.Dense // used instead of entries when not nil
}

// NewSparseCoupling returns the coupling with the given entries, which it
// copies. They may come in any order, and repeats add up.
func NewSparseCoupling(sources, targets int, entries []Entry) (*Coupling, error) {
	if sources < 1 || targets < 1 {
		return nil, fmt.Errorf("a coupling of %d by %d rows is empty", sources, targets)
	}
	for _, e := range entries {
		if e.Source < 0 || e.Source >= sources || e.Target < 0 || e.Target >= targets {
			return nil, fmt.Errorf("entry (%d, %d) lies outside a coupling of %d by %d rows", e.Source, e.Target, sources, targets)
		}
		if !validMass(e.Mass) {
			return nil, massError(e)
		}
	}
	return sparseCoupling(sources, targets, slices.Clone(entries)), nil
}

// sparseCoupling takes ownership of valid entries.
func sparseCoupling(sources, targets int, entries []Entry) *Coupling {
	order := func(a, b Entry) int {
		if a.Source != b.Source {
			return cmp.Compare(a.Source, b.Source)
		}
		return cmp.Compare(a.Target, b.Target)
	}
	slices.SortFunc(entries, order)
	kept := entries[:0]
	for _, e := range entries {
		if last := len(kept) - 1; last >= 0 && order(kept[last], e) == 0 {
			kept[last].Mass += e.Mass
		} else if e.Mass > 0 {
			kept = append(kept, e)
		}
	}
	return &Coupling{sources: sources, targets: targets, entries: kept}
}

// NewDenseCoupling returns the coupling with the given masses, which it copies.
func NewDenseCoupling(masses *mat.Dense) (*Coupling, error) {
	if err := requireFinite("the coupling", masses); err != nil {
		return nil, err
	}
	c := denseCoupling(mat.DenseCopyOf(masses))
	for e := range c.NonZeros() {
		if !validMass(e.Mass) {
			return nil, massError(e)
		}
	}
	return c, nil
}

// denseCoupling takes ownership of valid masses.
func denseCoupling(masses *mat.Dense) *Coupling {
	n, m := masses.Dims()
	return &Coupling{sources: n, targets: m, dense: masses}
}

func massError(e Entry) error {
	return fmt.Errorf("entry (%d, %d): the mass %v is not a finite, non-negative number", e.Source, e.Target, e.Mass)
}

// Dims returns the number of source and target rows.
func (c *Coupling) Dims() (sources, targets int) { return c.sources, c.targets }

// NonZeros yields the entries that carry mass, ordered by source, then target.
func (c *Coupling) NonZeros() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, e := range c.entries {
			if !yield(e) {
				return
			}
		}
		if c.dense == nil {
			return
		}
		for i := range c.sources {
			for j, mass := range c.dense.RawRowView(i) {
				if mass != 0 && !yield(Entry{i, j, mass}) {
					return
				}
			}
		}
	}
}

// Dense returns γ as a new matrix.
func (c *Coupling) Dense() *mat.Dense {
	out := mat.NewDense(c.sources, c.targets, nil)
	for e := range c.NonZeros() {
		out.Set(e.Source, e.Target, e.Mass)
	}
	return out
}

// Marginals returns the mass that leaves each source row and reaches each target row.
func (c *Coupling) Marginals() (source, target []float64) {
	source, target = make([]float64, c.sources), make([]float64, c.targets)
	for e := range c.NonZeros() {
		source[e.Source] += e.Mass
		target[e.Target] += e.Mass
	}
	return source, target
}

// Cost returns ⟨γ, cost⟩. It panics if the shapes disagree.
func (c *Coupling) Cost(cost *mat.Dense) float64 {
	mustHaveShape(cost, c.sources, c.targets)
	sum := 0.0
	for _, e := range c.entries {
		sum += e.Mass * cost.At(e.Source, e.Target)
	}
	if c.dense != nil {
		for i := range c.sources {
			sum += simd.Dot(c.dense.RawRowView(i), cost.RawRowView(i))
		}
	}
	return sum
}

// BarycentresTo sets each row of dst to the mean of the target rows that the
// source row is sent to, weighted by mass:
//
//	dst[i] = Σⱼ γ[i,j]·target[j] / Σⱼ γ[i,j]
//
// Where a source row sends nothing, dst keeps what it held. The time is
// O(d·nonzeros), and a sparse coupling does not allocate. dst must not overlap
// target. It panics if the shapes disagree.
func (c *Coupling) BarycentresTo(dst, target *mat.Dense) {
	_, d := target.Dims()
	mustHaveShape(target, c.targets, d)
	mustHaveShape(dst, c.sources, d)
	if c.dense != nil {
		c.denseBarycentresTo(dst, target)
		return
	}
	for rest := c.entries; len(rest) > 0; {
		count, total := 0, 0.0
		for ; count < len(rest) && rest[count].Source == rest[0].Source; count++ {
			total += rest[count].Mass
		}
		out := dst.RawRowView(rest[0].Source)
		clear(out)
		for _, e := range rest[:count] {
			simd.AddScaled(out, e.Mass/total, target.RawRowView(e.Target))
		}
		rest = rest[count:]
	}
}

func (c *Coupling) denseBarycentresTo(dst, target *mat.Dense) {
	// Sums taken about one target row lose nothing to a large common offset.
	origin := target.RawRowView(0)
	shifted := mat.DenseCopyOf(target)
	for j := range c.targets {
		simd.AddScaled(shifted.RawRowView(j), -1, origin)
	}
	sums := mat.NewDense(c.sources, len(origin), nil)
	simd.Mul(sums, c.dense, shifted)
	for i := range c.sources {
		if total := floats.Sum(c.dense.RawRowView(i)); total > 0 {
			out := dst.RawRowView(i)
			for k, sum := range sums.RawRowView(i) {
				out[k] = origin[k] + sum/total
			}
		}
	}
}
