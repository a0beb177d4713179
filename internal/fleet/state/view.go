package state

import (
	"bytes"
	"maps"
)

// A View is the state topic at one moment. It never changes. The zero View is an empty topic.
type View struct {
	values map[string]*value
	// shadowed holds the keys whose last write is not their best value, or is torn.
	shadowed map[string]bool
	// held has the keys of the summaries that are kept whole. If it is nil, all are.
	held map[string]bool
}

func (v *View) clone() *View {
	next := &View{values: maps.Clone(v.values), shadowed: maps.Clone(v.shadowed), held: v.held}
	if next.values == nil {
		next.values, next.shadowed = map[string]*value{}, map[string]bool{}
	}
	return next
}

// With returns the view after some further records.
func (v *View) With(records ...Record) (*View, error) {
	next := v.clone()
	for _, r := range records {
		if r.Torn {
			next.shadowed[r.Key] = next.values[r.Key] != nil
		} else if err := next.apply(r); err != nil {
			return nil, err
		}
	}
	return next, nil
}

// Shadowed returns a key's best value if a stale write has landed after it.
// Unless that value is written again, compaction leaves only the stale one.
// Only a view that holds the whole value reports it.
func (v *View) Shadowed(key string) (best Record, shadowed bool) {
	if !v.shadowed[key] || v.values[key].raw == nil {
		return Record{}, false
	}
	return Record{Key: key, Value: v.values[key].raw}, true
}

// Get returns the best value of a key, void or not.
func Get[T any](v *View, key Key[T]) Entry[T] {
	found := v.values[string(key)]
	if found == nil {
		return Entry[T]{}
	}
	return Entry[T]{Body: found.body.(T), value: found}
}

func validIf[T any](e Entry[T], valid bool) Entry[T] {
	if !valid {
		return Entry[T]{}
	}
	return e
}

// Reset returns the epochs in force.
func (v *View) Reset() Reset { return Get(v, ResetKey).Body }

// Summary returns a partition's summary, unless a reset has voided it.
func (v *View) Summary(partition int) Entry[Summary] {
	e := Get(v, SummaryKey(partition))
	return validIf(e, e.Body.Epoch == v.Reset().Epoch)
}

// Guide returns the last refit, unless a reset has voided it.
func (v *View) Guide() Entry[Guide] {
	e := Get(v, GuideKey)
	return validIf(e, e.Body.Epoch == v.Reset().Epoch)
}

// Reference returns the target sample, unless a reset has voided it.
func (v *View) Reference() Entry[Reference] {
	e := Get(v, ReferenceKey)
	return validIf(e, e.Body.TargetEpoch == v.Reset().TargetEpoch)
}

// Columns returns a partition's columns, unless a reset has voided them.
func (v *View) Columns(partition int) Entry[Columns] {
	e := Get(v, ColumnsKey(partition))
	return validIf(e, e.Body.TargetEpoch == v.Reset().TargetEpoch)
}

// Source returns the topic that the fleet learns from, unless a reset has freed it.
func (v *View) Source() Entry[Source] {
	e := Get(v, SourceKey)
	return validIf(e, e.Body.Epoch == v.Reset().Epoch)
}

// Pinned reports whether an operator holds the fleet on one model.
func (v *View) Pinned() bool { return Get(v, PinKey).Body.Version != "" }

// InService points to the model that maps records: the pinned one, else the
// current one. Its version is empty before the first model.
func (v *View) InService() Pointer {
	if v.Pinned() {
		return Get(v, PinKey).Body.Pointer
	}
	return Get(v, CurrentKey).Body.Pointer
}

// apply takes in one record, on a view that is not yet shared.
func (v *View) apply(r Record) error {
	key := r.Key
	if r.Value == nil {
		v.remove(key)
		return nil
	}
	parsed, err := parse(r)
	if parsed == nil {
		return err
	}
	if best := v.values[key]; best != nil && !parsed.supersedes(best) {
		v.shadowed[key] = true
		return nil
	}
	parsed = v.kept(key, parsed)
	parsed.raw = bytes.Clone(parsed.raw) // or it would keep its whole fetch alive
	v.values[key] = parsed
	delete(v.shadowed, key)
	return nil
}

func (v *View) remove(key string) {
	delete(v.values, key)
	delete(v.shadowed, key)
}
