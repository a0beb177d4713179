package exact

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// Simplex is the network simplex method.
type Simplex struct {
	U, V       []float64
	Iterations int

	n                   int32
	parent, depth, work []int32
	children            [][]int32
	flow                []int64
	cost                *mat.Dense
}

// Flows calls visit with each positive flow.
func (s *Simplex) Flows(visit func(i, j int, flow int64)) {
	for k, p := range s.parent {
		if s.flow[k] > 0 {
			visit(min(k, int(p)), max(k, int(p))-int(s.n), s.flow[k])
		}
	}
}

// Solve reports whether it reached the optimum within limit pivots.
func (s *Simplex) Solve(ctx context.Context, cost *mat.Dense, supply, demand []int64, limit int, warm bool) (bool, error) {
	n, m := cost.Dims()
	s.cost, s.Iterations = cost, 0
	if !warm {
		s.start(slices.Clone(supply), slices.Clone(demand))
	}
	s.refresh(0)
	for i, clean := 0, 0; clean < n; i = (i + 1) % n {
		best, at := 0.0, -1
		for j, c := range cost.RawRowView(i)[:m] {
			if r := c - s.U[i] - s.V[j]; r < best && r < -1e-14*(math.Abs(s.U[i])+math.Abs(s.V[j])) {
				best, at = r, j
			}
		}
		if clean++; at < 0 {
			continue
		}
		if err := ctx.Err(); err != nil || s.Iterations >= limit {
			return false, err
		}
		s.pivot(int32(i), int32(n+at))
		s.Iterations++
		clean = 0
	}
	return true, nil
}

func (s *Simplex) start(supply, demand []int64) {
	n, m := len(supply), len(demand)
	s.n, s.U, s.V = int32(n), make([]float64, n), make([]float64, m)
	s.parent, s.depth, s.flow, s.children = make([]int32, n+m), make([]int32, n+m), make([]int64, n+m), make([][]int32, n+m)
	s.parent[0] = -1
	child, parent := n, 0
	for i, j := 0, 0; i < n; {
		f := min(supply[i], demand[j])
		supply[i] -= f
		demand[j] -= f
		s.parent[child], s.flow[child] = int32(parent), f
		s.children[parent] = append(s.children[parent], int32(child))
		if supply[i] == 0 {
			i++
			child, parent = i, n+j
		} else {
			j++
			child, parent = n+j, i
		}
	}
}

func (s *Simplex) refresh(top int32) {
	for s.work = append(s.work[:0], top); len(s.work) > 0; {
		k := s.work[len(s.work)-1]
		s.work = append(s.work[:len(s.work)-1], s.children[k]...)
		p := s.parent[k]
		if p < 0 {
			continue
		}
		s.depth[k] = s.depth[p] + 1
		if k < s.n {
			s.U[k] = s.cost.At(int(k), int(p-s.n)) - s.V[p-s.n]
		} else {
			s.V[k-s.n] = s.cost.At(int(p), int(k-s.n)) - s.U[p]
		}
	}
}

func (s *Simplex) pivot(i, j int32) {
	a, b := i, j
	for a != b {
		if s.depth[a] > s.depth[b] {
			a = s.parent[a]
		} else {
			b = s.parent[b]
		}
	}
	delta, leave, in, out := int64(math.MaxInt64), int32(-1), i, j
	for k := i; k != a; k = s.parent[k] {
		if k < s.n && s.flow[k] < delta {
			delta, leave = s.flow[k], k
		}
	}
	for k := j; k != a; k = s.parent[k] {
		if k >= s.n && s.flow[k] <= delta {
			delta, leave, in, out = s.flow[k], k, j, i
		}
	}
	for _, end := range [2]int32{i, j} {
		for k := end; k != a; k = s.parent[k] {
			if (k < s.n) == (end == i) {
				s.flow[k] -= delta
			} else {
				s.flow[k] += delta
			}
		}
	}
	for k, p := in, out; p != leave; {
		old := s.parent[k]
		at := slices.Index(s.children[old], k)
		s.children[old] = slices.Delete(s.children[old], at, at+1)
		s.children[p] = append(s.children[p], k)
		s.parent[k], s.flow[k], delta = p, delta, s.flow[k]
		k, p = old, k
	}
	s.refresh(in)
}
