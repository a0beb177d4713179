package state

import (
	"cmp"
	"reflect"
	"strconv"
	"time"

	"github.com/otstream/otstream/codec"
)

const scope = "all/"

// A Key names a value of the state topic, whose body has type T.
type Key[T any] string

// The keys that a fleet has one of.
const (
	ReferenceKey Key[Reference] = scope + "reference"
	GuideKey     Key[Guide]     = scope + "guide"
	CurrentKey   Key[Current]   = scope + "current"
	GrantsKey    Key[Grants]    = scope + "grants"
	ChangeKey    Key[Change]    = scope + "change"
	PinKey       Key[Pin]       = scope + "pin"
	ResetKey     Key[Reset]     = scope + "reset"
	StartKey     Key[Start]     = scope + "start"
	SourceKey    Key[Source]    = scope + "source"
	RestartsKey  Key[Restarts]  = scope + "restarts"
	CatalogueKey Key[Catalogue] = scope + "catalogue"
)

// SummaryKey is where the owner of a source partition keeps its summary.
func SummaryKey(partition int) Key[Summary] {
	return Key[Summary](scope + "summary/" + strconv.Itoa(partition))
}

// ColumnsKey is where the owner of a source partition lists its columns.
func ColumnsKey(partition int) Key[Columns] {
	return Key[Columns](scope + "columns/" + strconv.Itoa(partition))
}

// BacklogKey is where the owner of a source partition asks for a grant.
func BacklogKey(partition int) Key[Backlog] {
	return Key[Backlog](scope + "backlog/" + strconv.Itoa(partition))
}

// StartKeyOf is where one group's start on one topic is kept. StartKey, which is
// all that an older otstream knows, has room for only one.
func StartKeyOf(group, topic string) Key[Start] { return StartKey + Key[Start]("/"+topic+"/"+group) }

// PositionKey is where the owner of a partition copies the offset that its group has committed.
func PositionKey(group, topic string, partition int) Key[Position] {
	return Key[Position](scope + "position/" + strconv.Itoa(partition) + "/" + topic + "/" + group)
}

// Position is an offset that was committed, of the topic with an id.
type Position struct {
	TopicID string `json:"topic_id"`
	Next    int64  `json:"next"`
}

// Summary says which rows of a source partition a summary covers.
type Summary struct {
	Epoch int64 `json:"epoch"`
	// Rewinds counts the times that the partition's offsets started again.
	Rewinds int64 `json:"rewinds"`
	// TopicID names the topic that the offsets are of. It is empty if unknown.
	TopicID string `json:"topic_id,omitempty"`
	// Next is the offset after the last message admitted.
	Next     int64 `json:"next"`
	Admitted int64 `json:"admitted"`
	Learned  int64 `json:"learned"`
	Skipped  int64 `json:"skipped"`
	// Labels counts the late labels that the learner has had.
	Labels int64 `json:"labels,omitempty"`
	// Sections are the first part of the stored summary, as those of a Guide are.
	Sections []byte `json:"sections,omitempty"`
}

func (s Summary) sections() []byte { return s.Sections }

func (s Summary) rank() []int64 {
	rank := []int64{s.Epoch, s.Rewinds, s.Next, s.Learned}
	if s.Labels > 0 { // a longer rank would outrank an older worker's equal one
		rank = append(rank, s.Labels)
	}
	return rank
}

// Columns is the union of the numeric columns in a partition's first rows.
type Columns struct {
	TargetEpoch int64          `json:"target_epoch"`
	Rows        int            `json:"rows"`
	Columns     []codec.Column `json:"columns"`
}

// Backlog lists the messages that wait in a partition, from offset Next on. It
// has no spans once the partition has reached the head of the stream, nor while it is Free.
type Backlog struct {
	Next  int64  `json:"next"`
	Spans []Span `json:"spans"`
	// Free says that the partition works through a backlog of steady rows, and needs no grant.
	Free bool `json:"free,omitempty"`
}

// A Span is a run of messages that ends before offset End.
type Span struct {
	End int64 `json:"end"`
	// Millis is the Unix timestamp by which it takes its turn.
	Millis int64 `json:"millis"`
	Rows   int   `json:"rows"`
}

// Grants says how far each partition with a backlog may go before the next refit.
type Grants struct {
	Round      int64         `json:"round"`
	Partitions map[int]Grant `json:"partitions"`
}

// A Grant is the offsets from From up to, and not including, To.
type Grant struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Covers reports whether the offset lies in the grant.
func (g Grant) Covers(offset int64) bool { return g.From <= offset && offset < g.To }

// Change says that a partition's rows are no longer like those of a steady guide, so that the fleet must learn again.
type Change struct {
	// These are the guide's epoch, sequence and count of rows.
	Epoch    int64 `json:"epoch"`
	Guide    int64 `json:"guide"`
	Admitted int64 `json:"admitted"`
	// Millis is the Unix timestamp of the first message in doubt.
	Millis int64 `json:"millis"`
}

func (c Change) rank() []int64 { return []int64{c.Epoch, c.Guide, -c.Millis} }

// Reference describes the target sample, and fixes the fleet's features.
type Reference struct {
	TargetEpoch int64 `json:"target_epoch"`
	Sequence    int64 `json:"sequence"`
	// Next is, for each target partition, the offset after the last message read.
	Next     map[int]int64  `json:"next"`
	Features codec.Features `json:"features"`
	Label    string         `json:"label"`
	// Source and Target are the columns that the features were chosen from.
	Source []codec.Column `json:"source"`
	Target []codec.Column `json:"target"`
}

func (r Reference) rank() []int64 { return []int64{r.TargetEpoch, r.Sequence} }

// Guide describes the last refit, published or refused.
type Guide struct {
	Epoch    int64 `json:"epoch"`
	Sequence int64 `json:"sequence"`
	// Admitted and Labels are the numbers of rows and of late labels that the summaries then held.
	Labels   int64  `json:"labels,omitempty"`
	Admitted int64  `json:"admitted"`
	Map      string `json:"map"`
	// Steady says that the learner has caught up with the source, on the target sample whose sequence is Reference.
	Steady    bool  `json:"steady,omitempty"`
	Reference int64 `json:"reference,omitempty"`
	// Sections are the first part of the stored guide. They stand here because the first release refuses a payload with them.
	Sections []byte `json:"sections,omitempty"`
}

func (g Guide) sections() []byte { return g.Sections }

func (g Guide) rank() []int64 { return []int64{g.Epoch, g.Sequence} }

// A Pointer names a model and says where to find it.
type Pointer struct {
	Version string `json:"version"`
	// Offset is at or shortly before the model's own in the models topic.
	Offset int64 `json:"offset"`
}

// Current is the newest model that passed the gate.
type Current struct {
	Pointer
	Sequence int64     `json:"sequence"`
	Time     time.Time `json:"time"`
	// FromFile is set for a model that the fleet was given and did not learn.
	FromFile bool `json:"from_file"`
}

func (c Current) rank() []int64 { return []int64{c.Sequence} }

// Catalogue says where the models topic has its last list of models.
type Catalogue struct {
	// Offset is at or shortly before the list's own. A stale one only costs a longer read, so no one mends this key.
	Offset   int64 `json:"offset"`
	Sequence int64 `json:"sequence"`
}

func (c Catalogue) rank() []int64 { return []int64{c.Sequence} }

// Pin holds the fleet on one model, unless its version is empty.
type Pin struct {
	Pointer
	// Since is when it was set, or zero if unknown.
	Since time.Time `json:"since,omitzero"`
	// Released says when earlier pins ended, so that their models are kept as
	// long as any other that has left service.
	Released map[string]time.Time `json:"released,omitempty"`
}

// Reset voids what was learned before it.
type Reset struct {
	// Epoch counts resets. Summaries and guides of other epochs are void.
	Epoch int64 `json:"epoch"`
	// TargetEpoch counts resets of the target. References and columns of other
	// epochs are void.
	TargetEpoch int64 `json:"target_epoch"`
	// TargetFrom is where the new reference starts in each target partition.
	TargetFrom map[int]int64 `json:"target_from,omitempty"`
	// Millis is the Unix time of the last reset, which voids the late labels from before it. It is 0 if unknown.
	Millis int64 `json:"millis,omitempty"`
}

// supersedes keeps a late write from undoing a reset. A rank in the envelope would
// do the same, but would also outrank every later reset from an older otstream, whose resets have no rank.
func (r Reset) supersedes(old any) bool {
	o := old.(Reset)
	return cmp.Or(cmp.Compare(r.TargetEpoch, o.TargetEpoch), cmp.Compare(r.Epoch, o.Epoch)) >= 0
}

// Source names the topic that the fleet learns from, and the column of its keys, until the next reset.
type Source struct {
	Epoch int64  `json:"epoch"`
	Topic string `json:"topic"`
	By    string `json:"by,omitempty"`
}

// supersedes lets the first of an epoch stand, so that a newcomer cannot displace a fleet.
func (s Source) supersedes(old any) bool { return s == old || s.Epoch > old.(Source).Epoch }

// Start is where each source partition ended when a consumer group first started from
// the latest offsets. Partitions added since are read from their beginning.
type Start struct {
	Group string `json:"group,omitempty"`
	// Topic and TopicID say whose offsets these are. Each is empty if unknown.
	Topic   string        `json:"topic,omitempty"`
	TopicID string        `json:"topic_id,omitempty"`
	Offsets map[int]int64 `json:"offsets"`
}

// Restarts lists the keys that an operator has asked to start anew, oldest first, until every
// partition has dealt with them.
type Restarts struct {
	// Sequence counts the requests so far.
	Sequence int64     `json:"sequence"`
	Keys     []Restart `json:"keys"`
}

// A Restart is one such request.
type Restart struct {
	Key      []byte `json:"key"`
	Sequence int64  `json:"sequence"`
}

// supersedes lets the first of two operators' writes stand, since a worker may have acted on it. The second tries again.
func (r Restarts) supersedes(old any) bool {
	return r.Sequence > old.(Restarts).Sequence || reflect.DeepEqual(r, old)
}
