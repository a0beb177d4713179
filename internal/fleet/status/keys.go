package status

import (
	"cmp"
	"slices"
	"time"
)

// Keys counts those of a worker or of a fleet, and lists the awake ones that moved most.
type Keys struct {
	Awake   int64 `json:"awake"`
	Asleep  int64 `json:"asleep"`
	Held    int64 `json:"held"`
	Leading []Key `json:"leading,omitempty"`
	Moves   Moves `json:"moves,omitempty"`
	// Refused is when a key last found no room.
	Refused time.Time `json:"refused,omitzero"`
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

// SumKeys adds up the keys of partitions or workers, and keeps those that moved most.
func SumKeys(parts ...Keys) *Keys {
	all := Keys{Moves: Moves{}}
	for _, k := range parts {
		all.Awake, all.Asleep, all.Held, all.Leading = all.Awake+k.Awake, all.Asleep+k.Asleep, all.Held+k.Held, append(all.Leading, k.Leading...)
		all.Refused = later(all.Refused, k.Refused)
		for bin, count := range k.Moves {
			all.Moves[bin] += count
		}
	}
	slices.SortFunc(all.Leading, func(a, b Key) int { return cmp.Or(cmp.Compare(b.Moved, a.Moved), cmp.Compare(a.Name, b.Name)) })
	all.Leading = firstDistinct(all.Leading, func(k Key) string { return k.Name })
	for i := range all.Leading {
		k := &all.Leading[i]
		k.Feature, k.Moved, k.Correction, k.Mean, k.Deviation = clip(k.Feature), round(k.Moved), round(k.Correction), round(k.Mean), round(k.Deviation)
	}
	return &all
}

func keysOf(running []Report) *Keys {
	var parts []Keys
	for _, r := range running {
		if r.Keys != nil {
			parts = append(parts, *r.Keys)
		}
	}
	if parts == nil {
		return nil
	}
	return SumKeys(parts...)
}
