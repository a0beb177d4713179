package protocol

import (
	"fmt"
	"slices"

	"github.com/otstream/otstream/internal/fleet/state"
)

// mapOnlyData marks a member of the consumer group that learns nothing.
const mapOnlyData = "map-only"

// MemberData is what a worker tells the leader of its consumer group.
func (s Settings) MemberData() []byte {
	if s.MapOnly {
		return []byte(mapOnlyData)
	}
	return nil
}

// Assign gives each member, known by its MemberData, a run of partitions. Those
// that learn come first, so partition 0 has a refitter if any member can be one.
func Assign(members [][]byte, partitions int) [][]int {
	shares, served, next := make([][]int, len(members)), 0, 0
	for _, mapOnly := range []bool{false, true} {
		for i, data := range members {
			if (string(data) == mapOnlyData) != mapOnly {
				continue
			}
			left := len(members) - served
			for range (partitions - next + left - 1) / left {
				shares[i], next = append(shares[i], next), next+1
			}
			served++
		}
	}
	return shares
}

// Refits reports whether the worker that owns these partitions is the refitter.
func (s Settings) Refits(owned []int) bool { return !s.MapOnly && slices.Contains(owned, 0) }

// ClaimSource returns the record that ties a fleet to a learning worker's source
// topic and its by, or none if it is tied already. It fails if the fleet has others.
func ClaimSource(topic, by string, view *state.View) ([]state.Record, error) {
	switch claim := view.Source(); {
	case !claim.Found():
		return []state.Record{state.SourceKey.Record(state.Source{Epoch: view.Reset().Epoch, Topic: topic, By: by}, nil)}, nil
	case claim.Body.Topic != topic:
		return nil, fmt.Errorf("learns from topic %s, and topics.source is %s; two streams cannot share one model "+
			"(use another --name, or to move the fleet, stop its workers and run `otstream model reset --source`)", claim.Body.Topic, topic)
	case claim.Body.By != by:
		return nil, fmt.Errorf("learns with by %q, not %q; its workers must agree "+
			"(to change it, stop them and run `otstream model reset --source`)", claim.Body.By, by)
	}
	return nil, nil
}

// Repairs returns the best values of the worker's keys on which a stale write has landed.
func (s Settings) Repairs(view *state.View, owned []int) (records []state.Record) {
	var keys []string
	for _, id := range owned {
		keys = append(keys, string(state.SummaryKey(id)), string(state.JoinKey(id)))
	}
	if s.Refits(owned) {
		keys = append(keys, string(state.ResetKey), string(state.SourceKey), string(state.RestartsKey),
			string(state.ReferenceKey), string(state.GuideKey), string(state.CurrentKey))
	}
	for _, key := range keys {
		if best, shadowed := view.Shadowed(key); shadowed {
			records = append(records, best)
		}
	}
	return records
}

// Republish reports whether to store the guide's model again, under a sequence
// number, since the current one is gone. Any worker that finds that does it: the
// refitter has the model in memory, and may never look.
func Republish(in Input) (sequence int64, due bool) {
	current := state.Get(in.View, state.CurrentKey)
	lost := !current.Found() || current.Body.Pointer == in.Missing
	return nextModelSequence(in.View), lost && PhaseOf(in.View) == Tracking
}

func nextModelSequence(view *state.View) int64 {
	return state.Get(view, state.CurrentKey).Body.Sequence + 1
}

// startOf returns where the worker's group started on a topic, if that was from the latest offsets.
func (s Settings) startOf(view *state.View, source Topic) (start state.Start, found bool) {
	if own := state.Get(view, state.StartKeyOf(s.Group, source.Name)); own.Found() {
		return own.Body, true
	}
	if shared := state.Get(view, state.StartKey); shared.Found() && shared.Body.Group == s.Group && !differ(shared.Body.Topic, source.Name) {
		return shared.Body, true
	}
	return start, false
}

// NeedsStart reports whether the worker must store where its source now ends,
// being the first of its group to start on it from the latest offsets.
func (s Settings) NeedsStart(view *state.View, source Topic) bool {
	_, found := s.startOf(view, source)
	return s.FromLatest && !found
}

// Start returns the records that store those ends.
func (s Settings) Start(view *state.View, source Topic, ends map[int]int64) []state.Record {
	start := state.Start{Group: s.Group, Topic: source.Name, TopicID: source.ID, Offsets: ends}
	records := []state.Record{state.StartKeyOf(s.Group, source.Name).Record(start, nil)}
	if shared := state.Get(view, state.StartKey); !shared.Found() {
		records = append(records, state.StartKey.Record(start, nil))
	}
	return records
}

// Offsets are those of a source partition. Committed is negative if there is none.
type Offsets struct{ First, Committed, End int64 }

// resumeAt returns the offset of a partition's first message that is still to be mapped.
func (s Settings) resumeAt(view *state.View, source Topic, id int, offsets Offsets) int64 {
	if offsets.Committed >= 0 {
		return offsets.Committed
	}
	start, _ := s.startOf(view, source)
	if latest, found := start.Offsets[id]; found && s.FromLatest && !differ(start.TopicID, source.ID) {
		return latest
	}
	return offsets.First
}
