package models

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/keyed"
	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/ot"
)

// KeyMaps returns, as a model holds them, the keys that have a map of their own.
func KeyMaps(keys iter.Seq[*keyed.Key]) map[string]codec.KeyMap {
	maps := map[string]codec.KeyMap{}
	for k := range keys {
		if k.Map() != nil {
			maps[k.Name()] = codec.KeyMap{Map: k.Map(), Rows: k.Rows(), Moved: k.Moved()}
		}
	}
	return maps
}

// KeysInfo describes a model's keys.
type KeysInfo struct {
	By string `json:"by"`
	// Recipes counts the keys of each recipe.
	Recipes map[string]int `json:"recipes"`
	// Keys has those that moved most first.
	Keys []KeyInfo `json:"keys"`
}

// KeyInfo describes one key's map. Rows and Moved are as in codec.KeyMap.
type KeyInfo struct {
	Key    string  `json:"key"`
	Recipe string  `json:"recipe"`
	Rows   int64   `json:"rows"`
	Moved  float64 `json:"moved"`
	// Classes counts those that a barycentric map sends rows to.
	Classes int `json:"classes,omitempty"`
	// Effects come only from DescribeKey. They are those of the map's affine part, at its centre.
	Effects []codec.Effect `json:"effects,omitempty"`
}

func keyInfo(name string, k codec.KeyMap) KeyInfo {
	info := KeyInfo{Key: name, Recipe: string(k.Map.Recipe), Rows: k.Rows, Moved: k.Moved}
	if k.Map.Classes != nil {
		info.Classes = len(k.Map.Classes.LogShares)
	}
	return info
}

// DescribeKeys lists a model's keys. It returns nil for a model without By.
func DescribeKeys(m *codec.Model) *KeysInfo {
	if m.By == "" {
		return nil
	}
	info := &KeysInfo{By: m.By, Recipes: map[string]int{}, Keys: make([]KeyInfo, 0, len(m.Keys))}
	for name, k := range m.Keys {
		info.Keys = append(info.Keys, keyInfo(name, k))
		info.Recipes[string(k.Map.Recipe)]++
	}
	slices.SortFunc(info.Keys, func(a, b KeyInfo) int { return cmp.Or(cmp.Compare(b.Moved, a.Moved), cmp.Compare(a.Key, b.Key)) })
	return info
}

// DescribeKey says what one key's map does to each feature.
func DescribeKey(m *codec.Model, key string) (*KeyInfo, error) {
	k, found := m.Keys[key]
	switch {
	case m.By == "":
		return nil, fmt.Errorf("the model has no keys, so one map serves %.80q and all others (learn it with --by)", key)
	case !found:
		return nil, fmt.Errorf("%.80q is not among the model's %d keys, so the shared map serves its rows (`model show` without --key lists them)", key, len(m.Keys))
	}
	affine, err := Affine(k.Map)
	if err != nil {
		return nil, err
	}
	info := keyInfo(key, k)
	info.Effects = (&codec.Model{Features: m.Features, Map: affine, Deviations: m.Deviations}).Effects()
	return &info, nil
}

// Affine returns a key's map without its classes.
func Affine(m *keymap.Map) (*ot.LinearMap, error) {
	d := len(m.Centre)
	switch {
	case m.Recipe == keymap.Identity:
		return ot.NewCompactMap(m.Centre, slices.Repeat([]float64{1}, d), nil, nil, m.Centre)
	case m.Matrix == nil:
		return ot.NewCompactMap(m.Centre, m.Gains, nil, nil, m.Offset)
	}
	return ot.NewLinearMap(m.Centre, mat.NewDense(d, d, m.Matrix), m.Offset)
}
