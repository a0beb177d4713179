// Package minibatch learns a map from a drifting source onto a target, one
// small transport problem at a time.
//
// It is a pure state machine: it reads no clock, does no I/O and starts no
// goroutine. Time is the number of rows that the whole fleet has admitted.
//
//	target rows ─► Reference ───────────────┐
//	source rows ─► Learner ─► Summary ─► Refit ─► Guide ─► Model
//	                  ▲                     ▲       │
//	                  └─────────────────────┴───────┘
//
// A Learner serves one partition of the source. Refit merges the learners'
// summaries into the next Guide, which holds the model in service and all that
// learners and the next Refit need. A Driver takes them through that cycle, for a
// fleet or in one process, and Fit uses one on two tables.
//
// A refit first judges the new rows (verdict.go). Those of a real event are not
// learned from, and the map is held (hold.go). The others join the pool, and the
// model follows its recipe (refit.go) until a review chooses another (review.go).
// Wide rows are transported in a subspace (subspace.go).
//
// docs/defaults.md and docs/events.md explain the choices, and docs/formats.md the stored forms.
package minibatch
