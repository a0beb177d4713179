package mapfiles

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/ot"
)

// inverse returns the model that undoes a linear one, key by key.
func inverse(model *codec.Model) (*codec.Model, error) {
	const wayOut = "fit a reverse map, with --source and --target swapped"
	linear, ok := model.Map.(*ot.LinearMap)
	if !ok {
		return nil, fmt.Errorf("a kernel map has no exact inverse (%s)", wayOut)
	}
	if model.MaxMove != 0 {
		return nil, fmt.Errorf("%w: a map that is limited to %v deviations has no exact inverse (give --max-move inf to invert it without the limit)", config.ErrInvalid, model.MaxMove)
	}
	undo, err := linear.Inverse()
	if err != nil {
		return nil, fmt.Errorf("%w (%s)", err, wayOut)
	}
	keys := make(map[string]codec.KeyMap, len(model.Keys))
	for _, name := range slices.Sorted(maps.Keys(model.Keys)) {
		own, err := inverseOfKey(model.Keys[name].Map)
		if err != nil {
			return nil, fmt.Errorf("key %.80q: %w", name, err)
		}
		keys[name] = codec.KeyMap{Map: own}
	}
	// The centre's image stands for the target's mean.
	return &codec.Model{Features: model.Features, Map: undo, Fill: linear.Offset(), Markers: model.Markers, By: model.By, Keys: keys}, nil
}

func inverseOfKey(m *keymap.Map) (*keymap.Map, error) {
	if m.Recipe == keymap.Identity {
		return m, nil
	}
	if m.Classes != nil {
		return nil, errors.New("a barycentric map has no inverse (fit with --set keys.barycentric=false, or map with --keep-raw)")
	}
	undo := &keymap.Map{Recipe: m.Recipe, Centre: m.Offset, Offset: m.Centre}
	for _, gain := range m.Gains {
		if math.IsInf(1/gain, 0) {
			return nil, fmt.Errorf("a map with a gain of %v has no inverse", gain)
		}
		undo.Gains = append(undo.Gains, 1/gain)
	}
	if m.Matrix == nil {
		return undo, nil
	}
	linear, err := models.Affine(m)
	if err == nil {
		linear, err = linear.Inverse()
	}
	if err != nil {
		return nil, err
	}
	undo.Matrix = linear.Matrix().RawMatrix().Data
	return undo, nil
}
