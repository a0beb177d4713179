//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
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
		return t.makeZombie(ctx, t.rng.IntN(workers))
	}},
	{"every worker's connections cut, again and again", 4, cutAllConnections},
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
	{"SIGKILL of the coordinator", 1, killCoordinator},
	{"broker restart, with the output stalled and every worker killed", 1, killWhileStalled},
}

// makeZombie pauses a worker until others have its partitions. Its pending fetches are answered meanwhile, so it wakes with input in hand.
func (t *trial) makeZombie(ctx context.Context, worker int) error {
	process := t.workers[worker].cmd.Process
	if err := process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	t.stream.send(ctx, 2000, "")
	if err := sleep(ctx, sessionTimeout+2*time.Second); err != nil {
		return err
	}
	return process.Signal(syscall.SIGCONT)
}

func pauseEachWorker(ctx context.Context, t *trial) error {
	for worker := range workers {
		if err := errors.Join(t.makeZombie(ctx, worker), sleep(ctx, 2*time.Second), t.drain(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// cutAllConnections strikes at moments when requests are in flight.
func cutAllConnections(ctx context.Context, t *trial) error {
	const rounds = 20
	for round, cut := 0, 0; round < rounds || cut == 0; round++ {
		if round > 10*rounds {
			return errors.New("no worker has a connection that can be cut")
		}
		t.stream.send(ctx, 500, "")
		if err := sleep(ctx, time.Duration(t.rng.Int64N(int64(150*time.Millisecond)))); err != nil {
			return err
		}
		for _, w := range t.workers {
			n, err := cutConnections(w.cmd.Process.Pid, t.cluster.port, nodes)
			if err != nil {
				return err
			}
			cut += n
		}
	}
	return nil
}

// killCoordinator kills the broker in charge of the fleet's transactions or, without them, of its group.
func killCoordinator(ctx context.Context, t *trial) error {
	find, key := t.cluster.admin.FindGroupCoordinators, t.name
	if t.exactlyOnce {
		find, key = t.cluster.admin.FindTxnCoordinators, t.name+"/"+t.topic("source")+"/0"
	}
	var found kadm.FindCoordinatorResponse
	err := await(ctx, "the coordinator", func() error {
		found = find(ctx, key)[key]
		return found.Err
	})
	if err != nil {
		return err
	}
	return t.cluster.without(ctx, int(found.NodeID), "kill", func() error { return nil })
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
