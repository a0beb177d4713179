package exact

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// tree is a basis of the transport problem: a spanning tree on the sources,
// numbered from 0, and the targets, numbered after them. Every arc runs from a
// source to a target.
//
// The nodes are kept in preorder in an array, so a subtree is a slice: a pivot
// moves it with copy and updates it with a plain loop, not by chasing links.
//
// The tree is strongly feasible (Cunningham, 1976): an arc without flow always
// points toward the root. That rules out cycling on degenerate problems.
type tree struct {
	sources   int32
	nodes     []node
	order     []int32   // the nodes in preorder
	place     []int32   // each node's index in order
	potential []float64 // −u for a source and v for a target
	moved     []int32
}

type node struct {
	parent int32 // none at the root
	size   int32 // of the subtree
	flow   int64 // on the arc to the parent
}

// pivot brings in the arc from source to target, whose reduced cost is negative.
func (t *tree) pivot(source, target int32, reduced float64) {
	// Flow goes round the cycle from the apex down to source, and from target up
	// again. Of the arcs that run dry first, the last one met leaves.
	nodes := t.nodes
	down, up := int64(math.MaxInt64), int64(math.MaxInt64)
	var leaveDown, leaveUp int32
	apex, at := source, t.place[target]
	for ; uint32(at-t.place[apex]) >= uint32(nodes[apex].size); apex = nodes[apex].parent {
		if flow := nodes[apex].flow; apex < t.sources && flow < down {
			down, leaveDown = flow, apex
		}
	}
	for k := target; k != apex; k = nodes[k].parent {
		if flow := nodes[k].flow; k >= t.sources && flow <= up {
			up, leaveUp = flow, k
		}
	}
	flow, leave, inside, outside, shift := up, leaveUp, target, source, reduced
	if down < up {
		flow, leave, inside, outside, shift = down, leaveDown, source, target, -reduced
	}

	// Along either side the arcs lose and gain flow in turn.
	size, change := nodes[leave].size, -flow
	for k := outside; k != apex; k, change = nodes[k].parent, -change {
		nodes[k].flow += change
		nodes[k].size += size
	}
	t.rehang(inside, outside, leave, apex, flow)

	first := t.place[inside]
	if int(size) <= len(nodes)/2 {
		t.shift(t.order[first:first+size], shift)
	} else { // only differences matter
		t.shift(t.order[:first], -shift)
		t.shift(t.order[first+size:], -shift)
	}
}

func (t *tree) shift(nodes []int32, by float64) {
	potential := t.potential
	for _, k := range nodes {
		potential[k] += by
	}
}

// rehang cuts off the subtree at leave, and hangs it from outside by its node inside.
func (t *tree) rehang(inside, outside, leave, apex int32, flow int64) {
	nodes, order, place := t.nodes, t.order, t.place
	first, size := place[leave], nodes[leave].size

	// The path from inside to leave turns over. In the new preorder each of its
	// nodes brings what its old subtree held beyond the previous node's.
	moved := t.moved[:0]
	parent, carried, change := outside, flow, -flow
	lo, hi := place[inside], place[inside]
	k := inside
	for parent != leave {
		old := nodes[k]
		nodes[k] = node{parent, size - (hi - lo), carried}
		moved = append(append(moved, order[place[k]:lo]...), order[hi:place[k]+old.size]...)
		lo, hi = place[k], place[k]+old.size
		parent, k, carried, change = k, old.parent, old.flow+change, -change
	}
	for ; k != apex; k, change = nodes[k].parent, -change {
		nodes[k].flow += change
		nodes[k].size -= size
	}

	if after := place[outside] + 1; after <= first {
		copy(order[after+size:], order[after:first])
		copy(order[after:], moved)
		lo, hi = after, first+size
	} else {
		copy(order[first:], order[first+size:after])
		copy(order[after-size:], moved)
		lo, hi = first, after
	}
	for at, k := range order[lo:hi] {
		place[k] = lo + int32(at)
	}
	t.moved = moved
}

// computePotentials makes the reduced cost of every arc of the tree zero.
func (t *tree) computePotentials(cost *mat.Dense) {
	t.potential[t.order[0]] = 0
	for _, k := range t.order[1:] {
		if p := t.nodes[k].parent; k < t.sources {
			t.potential[k] = t.potential[p] - cost.At(int(k), int(p-t.sources))
		} else {
			t.potential[k] = t.potential[p] + cost.At(int(p), int(k-t.sources))
		}
	}
}
