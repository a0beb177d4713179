package state

import (
	"maps"
	"strconv"
)

// JoinKey is where the owner of a source partition says how far it has joined late labels.
func JoinKey(partition int) Key[Join] { return Key[Join](scope + "join/" + strconv.Itoa(partition)) }

// Join is the checkpoint of one source partition's join: each label that it covers has met each row
// that it covers, and what came of that is in the partition's summary and in its stored keys.
type Join struct {
	// Epoch, Rewinds and SourceID say which log Rows is of.
	Epoch    int64  `json:"epoch"`
	Rewinds  int64  `json:"rewinds"`
	SourceID string `json:"source_id,omitempty"`
	// Rows is the source's messages that a label can still find.
	Rows Range `json:"rows"`

	// Labels is, for each partition of the topic with the id LabelsID, the messages whose labels are remembered.
	LabelsID string        `json:"labels_id,omitempty"`
	Labels   map[int]Range `json:"labels,omitempty"`

	// The counts are the partition's share of the fleet's, and no reset voids them. Partition 0 counts each
	// label as Received, Repeated or Corrected, and the partition that has its row counts it as Joined.
	Received  int64 `json:"received,omitempty"`
	Repeated  int64 `json:"repeated,omitempty"`
	Corrected int64 `json:"corrected,omitempty"`
	Joined    int64 `json:"joined,omitempty"`
	// Recent is Received less Joined for the labels of each recent minute, by its Unix time in minutes.
	Recent map[int64]int64 `json:"recent,omitempty"`
}

// A Range is the offsets from From up to, and not including, Next.
type Range struct {
	From int64 `json:"from"`
	Next int64 `json:"next"`
}

// Within an epoch an older checkpoint is as true as a newer one, and only costs a longer replay.
func (j Join) rank() []int64 { return []int64{j.Epoch} }

// Clone returns a checkpoint that shares nothing with j, and whose maps can be written to.
func (j Join) Clone() Join {
	labels, recent := map[int]Range{}, map[int64]int64{}
	maps.Copy(labels, j.Labels)
	maps.Copy(recent, j.Recent)
	j.Labels, j.Recent = labels, recent
	return j
}

// Joins returns the checkpoints of all partitions, in no order.
func (v *View) Joins() (all []Join) {
	for _, found := range v.values {
		if j, isJoin := found.body.(Join); isJoin {
			all = append(all, j)
		}
	}
	return all
}
