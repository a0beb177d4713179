// Package pipeline runs otstream from Go: [Run] is a worker, a [Fleet] operates
// the workers' topics, and the other functions do what the commands of their names do.
//
// The worker is I/O, clocks and goroutines. It decides nothing: it carries out the
// actions of internal/fleet/protocol. docs/architecture.md follows a message through it.
package pipeline
