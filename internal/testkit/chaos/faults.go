//go:build unix

package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"
)

// faults lists the kinds of fault. Each leaves three workers and three nodes.
var faults = []struct {
	name   string
	weight int // how many of them a deck holds, after the first
	inject scenario
}{
	{"SIGKILL of a worker", 7, func(ctx context.Context, t *trial) error {
		return t.replaceWorker(ctx, t.rng.IntN(workers), syscall.SIGKILL)
	}},
	{"SIGTERM of a worker", 2, func(ctx context.Context, t *trial) error {
		return t.replaceWorker(ctx, t.rng.IntN(workers), syscall.SIGTERM)
	}},
	{"SIGSTOP past the group timeout", 6, func(ctx context.Context, t *trial) error {
		process := t.workers[t.rng.IntN(workers)].cmd.Process
		if err := process.Signal(syscall.SIGSTOP); err != nil {
			return err
		}
		if err := sleep(ctx, sessionTimeout+2*time.Second); err != nil {
			return err
		}
		return process.Signal(syscall.SIGCONT)
	}},
	{"a fourth worker joins, and one leaves", 5, func(ctx context.Context, t *trial) error {
		if err := t.startWorker(); err != nil {
			return err
		}
		if err := sleep(ctx, 2*time.Second); err != nil {
			return err
		}
		return t.endWorker(ctx, t.rng.IntN(workers), syscall.SIGTERM)
	}},
	{"SIGKILL of a broker", 1, func(ctx context.Context, t *trial) error {
		return t.cluster.without(ctx, t.rng.IntN(nodes), "kill", func() error { return nil })
	}},
	{"broker restart, with the output stalled and every worker killed", 1, killWhileStalled},
}

// killWhileStalled kills the workers when each holds rows that it has read and
// cannot publish, which is when a commit made too early loses them.
func killWhileStalled(ctx context.Context, t *trial) error {
	return t.cluster.stalling(ctx, t.topic("mapped"), t.rng.IntN(nodes), func() error {
		if err := sleep(ctx, sessionTimeout); err != nil {
			return err
		}
		for range workers {
			if err := t.replaceWorker(ctx, 0, syscall.SIGKILL); err != nil {
				return err
			}
		}
		return nil
	})
}

// injectFaults deals one fault of each kind, then more from shuffled decks.
func injectFaults(ctx context.Context, t *trial) error {
	var deck []int
	counts := make([]int, len(faults))
	for n := range t.faults {
		if len(deck) == 0 {
			for kind, f := range faults {
				if deck = append(deck, kind); n > 0 {
					deck = append(deck, slices.Repeat([]int{kind}, f.weight-1)...)
				}
			}
			t.rng.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		kind := deck[0]
		deck = deck[1:]
		// The fault strikes a fleet that is part of the way through a burst.
		t.stream.send(ctx, t.rows/t.faults+1, "")
		if err := sleep(ctx, time.Duration(t.rng.Int64N(int64(500*time.Millisecond)))); err != nil {
			return err
		}
		log.Printf("fault %d of %d: %s", n+1, t.faults, faults[kind].name)
		if err := faults[kind].inject(ctx, t); err != nil {
			return err
		}
		counts[kind]++
		// Half of the faults overlap the recovery from the one before.
		if t.rng.IntN(2) == 0 {
			if err := t.drain(ctx); err != nil {
				return err
			}
		}
	}
	for kind, f := range faults {
		fmt.Printf("%s: %3d × %s\n", t.name, counts[kind], f.name)
	}
	return nil
}
