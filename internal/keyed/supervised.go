package keyed

import (
	"math"

	"github.com/otstream/otstream/internal/numeric/response"
	"github.com/otstream/otstream/ot"
)

// This file lets a key gain from the labels of all keys, which only the shared map has seen.

// supervised marks a shared map that was fitted to labelled source rows.
type supervised struct{ ot.Map }

// Shared returns a model's map as a table wants it, given the model's notes.
func Shared(m ot.Map, notes map[string]string) ot.Map {
	if notes["labels"] != "" {
		return supervised{m}
	}
	return m
}

func isSupervised(shared ot.Map) bool {
	_, is := shared.(supervised)
	return is
}

// reconsider makes a key choose again, as soon as it has the rows, when labels begin or cease to decide the shared map.
func (t *Table) reconsider(target *Target, shared ot.Map, k *Key) (refitted bool) {
	if k.metSupervised == isSupervised(shared) {
		return false
	}
	if k.metSupervised = !k.metSupervised; k.own == nil {
		k.unreplace()
	}
	k.watch, k.settledRows = nil, 0
	if refitted = k.recent.len() >= judgedRows; refitted {
		t.refit(target, shared, k)
	}
	t.charge(k)
	return refitted
}

// followsSupervised reports whether a supervised shared map suits the key, some of whose rows are labelled. Such a
// map shrinks the classes, so its likelihood is no guide: the labels decide, or else it must put the rows about as near the target as the key's own does.
func (f *fitter) followsSupervised(labelled []int) bool {
	if !isSupervised(f.shared) || count(f.x) < judgedRows || f.k.own != nil && f.k.own.Classes != nil {
		return false
	}
	shared, own := f.try(nil, 0), f.try(f.k.own, 0)
	if len(labelled) > 0 {
		if z := response.Worse(f.losses(shared.images.z, labelled), f.losses(own.images.z, labelled)); math.Abs(z) > suggestiveZ {
			return z < 0
		}
	}
	return shared.gap < own.gap+supervisedGap
}
