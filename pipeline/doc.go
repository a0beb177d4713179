// Package pipeline runs otstream: the worker that maps a Kafka stream, the
// commands that operate its fleet, and the same learner and mapping on files.
// All I/O, clocks and goroutines are here; package minibatch decides.
package pipeline
