package protocol

import (
	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/state"
)

// Input is what a worker knows when it asks a role for its next actions.
type Input struct {
	Now  Millis
	View *state.View
	// Loaded is the version of the model that the worker would map with, or empty.
	Loaded string
	// Missing is the last pointer for which the models topic held no model.
	Missing state.Pointer
}

// loading reports whether the model in service is still on its way to the worker.
func (in Input) loading() bool {
	wanted := in.View.InService()
	return wanted.Version != "" && wanted.Version != in.Loaded && wanted != in.Missing
}

// An Action is one of the types below.
type Action interface{ isAction() }

// Wait rests until the view or the loaded model differs from the Input's, or for Most.
type Wait struct{ Most Millis }

// Write appends to the state topic. A refitter's next view must hold the records.
type Write struct{ Records []state.Record }

// Warn tells the operator of a condition that has just begun.
type Warn struct {
	Condition Condition
	// Message is set for NoRows.
	Message Message
}

// A Condition is the cause of a warning.
type Condition int

// The conditions that a Partition warns of.
const (
	NoRows         Condition = iota // a message without rows waits for the end of the warm-up
	StreamOutruns                   // the source grows faster than the rounds, so the staleness bound is lifted
	RefitterSilent                  // no round has ended for staleness_timeout, so it is lifted
	ModelLate                       // the model in service has not arrived, so the last one maps on
)

// Seek makes the next Fetch start at an offset.
type Seek struct{ Offset int64 }

// Fetch reads the partition's next records, and calls [Partition.Fetched].
type Fetch struct {
	// Block waits a while for records if there are none.
	Block bool
	// Recycle says that no message fetched so far is needed any more.
	Recycle bool
}

// Publish maps messages with the Input's loaded model, and returns once the
// brokers have acknowledged their output. A worker that is stopping still
// carries out the actions that follow it.
//
// If the partition has keys, they learn from the rows meanwhile, and the worker
// calls [Partition.KeysLearned]. What they learn is provisional until the Commit.
type Publish struct {
	Messages []Message
	// Orphans are from a log that has since been cut or created anew. No key learns from them.
	Orphans bool
	// Learned is the offset before which the learner has had the messages already, as after a warm-up.
	Learned int64
	// Steady rows have passed a Check, and no Learn follows.
	Steady bool
}

// Commit records the offset from which the partition resumes.
type Commit struct{ Next int64 }

// Learn offers the rows of messages to the partition's learner. It never waits.
type Learn struct {
	Messages []Message
	Features codec.Features
	Lineage  Lineage
}

// Check tests whether the rows of messages are like those that the view's guide rests on, and calls [Partition.Checked].
type Check struct {
	Messages []Message
	// Start says that the guide is not that of the last check.
	Start bool
}

// Flush returns once all rows offered so far are in a written summary, and solved if there is a guide.
type Flush struct{}

// DropKeys forgets the partition's keys, and writes nothing.
type DropKeys struct{}

// RestoreKeys reads the partition's keys of the view's epoch from their changelog, and calls [Partition.KeysRestored].
type RestoreKeys struct{}

// ReplayKeys lets the keys learn from the source's messages from one offset up to
// another, and publishes nothing. It gives up after MostBytes of them. It calls [Partition.KeysLearned].
type ReplayKeys struct {
	From, To  int64
	MostBytes int64
}

// RestartKeys makes some keys new, each unless it has had that request.
type RestartKeys struct{ Keys []state.Restart }

// WriteKeys writes the keys that have changed, and then the checkpoint, and calls
// [Partition.KeysWritten]. The offsets that keys learn from afterwards are of its Rewinds.
type WriteKeys struct{ Checkpoint Checkpoint }

// TendKeys writes again the keys on which a stale write has landed, and lets silent ones sleep or,
// if [Partition.CaughtUp], expire.
type TendKeys struct{}

// RestartTarget drops what was read of the target, and carries on from the
// view's reference or, if there is none, from the last reset's offsets.
type RestartTarget struct{}

// ReadTarget polls the target topic, and calls [Refitter.TargetRead]. Until the
// features are chosen it only looks at the target's columns.
type ReadTarget struct {
	// Choose asks for the features to be chosen from Source and the target's columns.
	Choose bool
	Source []codec.Column
	// Essential makes a failed choice stop the worker, which has no model to map with.
	Essential bool
}

// WriteReference stores the sample of the target.
type WriteReference struct{ TargetEpoch, Sequence int64 }

// Refit fits a guide to the view's summaries, and calls [Refitter.Refitted]. One
// write then holds the model, if it passed the gate; the guide, unless the refit
// failed; and Grants, in any case. The guide stays Steady only if the learner agrees.
type Refit struct {
	Guide         state.Guide
	ModelSequence int64
	Grants        []state.Record
}

func (Wait) isAction()           {}
func (Write) isAction()          {}
func (Warn) isAction()           {}
func (Seek) isAction()           {}
func (Fetch) isAction()          {}
func (Publish) isAction()        {}
func (Commit) isAction()         {}
func (Learn) isAction()          {}
func (Check) isAction()          {}
func (Flush) isAction()          {}
func (DropKeys) isAction()       {}
func (RestoreKeys) isAction()    {}
func (ReplayKeys) isAction()     {}
func (RestartKeys) isAction()    {}
func (WriteKeys) isAction()      {}
func (TendKeys) isAction()       {}
func (RestartTarget) isAction()  {}
func (ReadTarget) isAction()     {}
func (WriteReference) isAction() {}
func (Refit) isAction()          {}

// actions collects the result of one step.
type actions []Action

func (a *actions) add(next ...Action) { *a = append(*a, next...) }

func (a *actions) write(record state.Record) { a.add(Write{[]state.Record{record}}) }
