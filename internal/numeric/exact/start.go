package exact

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/simd"
)

// arc is a flow from a source node to a target node.
type arc struct {
	source, target int32
	flow           int64
}

// greedyFlows lets each source in turn fill its cheapest targets at the given
// prices. Every arc uses up one of its ends, so the arcs form a forest.
func greedyFlows(cost *mat.Dense, prices []float64, supply, demand []int64) []arc {
	prices, demand = slices.Clone(prices), slices.Clone(demand)
	forest := make([]arc, 0, len(supply)+len(demand))
	for i, left := range supply {
		for left > 0 {
			_, j := simd.Least(cost.RawRowView(i), prices, math.Inf(1))
			flow := min(left, demand[j])
			forest = append(forest, arc{int32(i), int32(len(supply) + j), flow})
			left -= flow
			if demand[j] -= flow; demand[j] == 0 {
				prices[j] = math.Inf(-1)
			}
		}
	}
	return forest
}

// plant builds the tree from a forest of positive flows that touches every node.
// Each part but the root's hangs by a source, with no flow, from the cheapest
// target that is already in the tree.
func (t *tree) plant(cost *mat.Dense, prices []float64, forest []arc) {
	n, m := cost.Dims()
	t.sources, t.order = int32(n), t.order[:0]
	t.nodes, t.place, t.potential = resized(t.nodes, n+m), resized(t.place, n+m), resized(t.potential, n+m)
	fill(t.place, none)
	arcs := newAdjacency(n+m, forest)
	reached := make([]float64, m) // the prices of the targets in the tree
	fill(reached, math.Inf(-1))
	attach := func(top, parent int32) {
		for _, k := range t.walk(arcs, top, parent) {
			if j := k - t.sources; j >= 0 {
				reached[j] = prices[j]
			}
		}
	}
	root := forest[0].target
	attach(root, none)
	for i := range t.sources {
		if t.place[i] == none {
			_, j := simd.Least(cost.RawRowView(int(i)), reached, math.Inf(1))
			arcs.add(arc{i, int32(n + j), 0})
			attach(i, int32(n+j))
		}
	}
	t.order = t.order[:0]
	for _, k := range slices.Backward(t.walk(arcs, root, none)[1:]) {
		t.nodes[t.nodes[k].parent].size += t.nodes[k].size
	}
}

// walk hangs what can be reached from top below parent, and returns those nodes,
// which it has added to the preorder. It leaves every size at 1.
func (t *tree) walk(arcs *adjacency, top, parent int32) []int32 {
	first := len(t.order)
	t.nodes[top] = node{parent, 1, 0}
	for stack := []int32{top}; len(stack) > 0; {
		k := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		t.place[k], t.order = int32(len(t.order)), append(t.order, k)
		for end := arcs.first[k]; end != none; end = arcs.next[end] {
			a := arcs.all[end/2]
			if child := a.source + a.target - k; child != t.nodes[k].parent {
				t.nodes[child] = node{k, 1, a.flow}
				stack = append(stack, child)
			}
		}
	}
	return t.order[first:]
}

// adjacency links the arcs at each node. Arc k has the ends 2k and 2k + 1.
type adjacency struct {
	all         []arc
	first, next []int32 // by node, and by end
}

func newAdjacency(nodes int, arcs []arc) *adjacency {
	l := &adjacency{make([]arc, 0, nodes), slices.Repeat([]int32{none}, nodes), make([]int32, 0, 2*nodes)}
	for _, a := range arcs {
		l.add(a)
	}
	return l
}

func (l *adjacency) add(a arc) {
	end := int32(len(l.next))
	l.all, l.next = append(l.all, a), append(l.next, l.first[a.source], l.first[a.target])
	l.first[a.source], l.first[a.target] = end, end+1
}
