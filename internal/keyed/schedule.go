package keyed

import (
	"math/bits"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

// learn takes in one row of a key, and reports whether it brought a refit.
func (t *Table) learn(target *Target, shared ot.Map, k *Key, x []float64, label string) (refitted bool) {
	k.rows++
	labelled := target.usable(label)
	if k.watch != nil {
		if k.settledRows++; !k.watch.add(target, k, x) && !labelled && k.settledRows < reviewRows {
			return false
		}
		k.watch, k.settledRows = nil, 0
	}
	defer t.charge(k)
	// Past the rows' share of the memory, a key keeps its map and waits for others to settle.
	if w := &k.recent; bits.OnesCount(uint(w.len())) <= 1 {
		if w.len() == 0 && !t.budget.rowsUnder(startShare) || !t.budget.rowsUnder(growShare) {
			*w = window{}
			return false
		}
	}
	if labelled {
		k.labelled.addLabelled(x, target.mean, strings.Clone(label), k.rows, 0)
		k.newLabels++
	}
	if k.rows%(1<<k.stride) != 0 || !k.recent.add(x, target.mean) {
		return false
	}
	if due := k.due() || target.response != nil && k.responsesDue(); !due {
		return false
	}
	t.refit(target, shared, k)
	return true
}

func (k *Key) due() bool {
	n, least := k.recent.len(), firstRows
	if k.rows > windowRows {
		least = judgedRows
	}
	return n >= least && bits.OnesCount(uint(n)) == 1
}

// responsesDue reports whether the key's responses have grown by a share that could change its map.
func (k *Key) responsesDue() bool {
	return k.newLabels > 0 && newLabelsOneIn*k.newLabels >= int64(k.labelled.len()) && k.recent.len() >= firstRows/2
}

// refit chooses the key's map afresh. If its window is full, it then settles or makes room.
func (t *Table) refit(target *Target, shared ot.Map, k *Key) {
	// A calibration against a reference must outlast the reference, so responses serve until the sensors change.
	if target.response == nil {
		k.labelled.expire(k.rows - labelledLife)
	}
	f := t.newFitter(target, shared, k, mat.NewDense(k.recent.len(), t.features, k.recent.appendRaw(nil)))
	changed := f != nil && f.choose()
	if f != nil && k.own == nil && !k.replaced && count(f.x) >= judgedRows {
		// From now on the key takes a new shared map only if its rows favour it, so another key cannot move it.
		k.own = t.copyOf(shared)
	}
	if k.held = k.held || f == nil; k.recent.len() < windowRows {
		return
	}
	if f == nil {
		k.recent = window{}
		return
	}
	// Rows that come in runs of one class are a fair sample only over a longer time.
	inRuns := f.inflation > runInflation && (k.held || !k.confirmed)
	kept := f.recent[max(0, len(f.recent)-windowRows/2):]
	switch steady := !changed && len(f.recent) >= windowRows/2; {
	case !t.budget.rowsUnder(startShare), steady && k.stride == 0 && !inRuns && f.inflation <= strideInflation:
		k.recent, k.watch = window{}, newWatch(f.x, windowRows/f.inflation)
		return
	case (inRuns || f.inflation > strideInflation) && 1<<k.stride < maxStride:
		k.stride, kept = k.stride+1, spreadOver(f.recent, windowRows/2)
	case f.inflation < runInflation/2 && k.stride > 0:
		k.stride--
	}
	k.recent.keep(kept)
}
