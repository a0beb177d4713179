// Package pipeline runs otstream from Go: [Run] is a worker, a [Fleet] operates
// the workers' topics, and the other functions do what the commands of their names do.
//
// The worker is I/O, clocks and goroutines. What a partition, a learner or the
// refitter does next is decided in internal/fleet/protocol.
// docs/development.md follows a message through it.
package pipeline
