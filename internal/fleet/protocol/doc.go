// Package protocol makes every decision of a fleet: its phase, the warm-up, the
// rounds of a backlog, what a reset voids, and who refits and when.
//
// It is a pure state machine. It does no I/O, reads no clock and starts no
// goroutine. A worker passes in the time and its view of the state topic, gets
// back actions, carries them out in order, and reports what they found. If an
// action fails, the worker drops the machine, and the next generation of the
// consumer group starts another from what Kafka holds.
//
// The machine has three roles, each of which can run on a goroutine of its own:
//
//	[Partition]  one for each source partition: what to fetch, publish, commit and learn, and when its keys are written
//	[Learner]    one beside it: which rows count, and when a summary is written
//	[Refitter]   one in the fleet: the reference, the refits and the grants
//
// Decisions follow from the view, and not from the writes that led to it. A write
// that is repeated, or lands late, can thus delay a fleet and not stop it.
package protocol
