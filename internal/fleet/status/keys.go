package status

import (
	"cmp"
	"slices"
)

// Keys counts those of a worker or of a fleet, and lists the awake ones that moved most.
type Keys struct {
	Awake   int64 `json:"awake"`
	Asleep  int64 `json:"asleep"`
	Held    int64 `json:"held"`
	Leading []Key `json:"leading,omitempty"`
	// NotApplied says that a pin keeps the maps that the keys learn out of service.
	NotApplied bool `json:"not_applied,omitempty"`
}

// A Key is one that has a map of its own. All its figures are in the target's standard deviations.
type Key struct {
	// Name is spelt as --key takes it.
	Name string `json:"name"`
	Rows int64  `json:"rows"`
	Held bool   `json:"held,omitempty"`
	// Moved is how far its map moves a row, over all features.
	Moved float64 `json:"moved"`
	// Feature is the one that it corrects most. Mean and Deviation are of that feature in the key's raw rows, from the target's mean.
	Feature    string  `json:"feature"`
	Correction float64 `json:"correction"`
	Mean       float64 `json:"mean"`
	Deviation  float64 `json:"deviation"`
	// History is of Moved.
	History Series `json:"history,omitempty"`
}

// NewKeys keeps those of some keys that moved most.
func NewKeys(awake, asleep, held int64, keys []Key) *Keys {
	keys = slices.SortedFunc(slices.Values(keys), func(a, b Key) int { return cmp.Or(cmp.Compare(b.Moved, a.Moved), cmp.Compare(a.Name, b.Name)) })
	keys = firstDistinct(keys, func(k Key) string { return k.Name })
	for i := range keys {
		k := &keys[i]
		k.Feature, k.Moved, k.Correction, k.Mean, k.Deviation = clip(k.Feature), round(k.Moved), round(k.Correction), round(k.Mean), round(k.Deviation)
	}
	return &Keys{Awake: awake, Asleep: asleep, Held: held, Leading: keys}
}

func keysOf(running []Report) (all *Keys) {
	for _, r := range running {
		if k := r.Keys; k != nil {
			all = cmp.Or(all, new(Keys))
			all = NewKeys(all.Awake+k.Awake, all.Asleep+k.Asleep, all.Held+k.Held, slices.Concat(all.Leading, k.Leading))
		}
	}
	return all
}
