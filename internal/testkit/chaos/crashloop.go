//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// The kills come several to a session timeout, so most of them strike a worker
// that is waiting for a rebalance.
const (
	loopSession = 10 * time.Second // the product's default
	loopWorkers = 2
	loopKills   = 6
	shortestGap = 2 * time.Second
	longestGap  = 3300 * time.Millisecond
	// recoveryBound is what Kafka's protocol allows: one session timeout for the
	// rebalance under way, and one for a dead member that had joined it.
	recoveryBound = 2 * loopSession
)

// runCrashLoops runs many fleets at once, since what it looks for is a race.
func runCrashLoops(ctx context.Context, o options) error {
	o.port, o.session = 0, loopSession
	failures := make([]error, o.crashLoops)
	var fleets sync.WaitGroup
	for i := range failures {
		own, name := o, fmt.Sprint("fleet-", i+1)
		own.seed += uint64(i)
		fleets.Go(func() {
			if err := onEmbeddedBroker(ctx, own, name, crashLoop); err != nil {
				failures[i] = fmt.Errorf("%s: %w", name, err)
			}
		})
	}
	fleets.Wait()
	return errors.Join(failures...)
}

// onEmbeddedBroker plays a trial on an `otstream broker` process of its own.
func onEmbeddedBroker(ctx context.Context, o options, name string, play scenario) error {
	logFile, err := os.Create(filepath.Join(o.dir, name+"-broker.log"))
	if err != nil {
		return err
	}
	defer logFile.Close()
	broker := exec.CommandContext(ctx, o.binary, "broker", "--listen", "127.0.0.1:0")
	broker.Stderr = logFile
	out, err := broker.StdoutPipe()
	if err != nil {
		return err
	}
	if err := broker.Start(); err != nil {
		return err
	}
	defer func() {
		_ = broker.Process.Kill() // it may have ended already
		_ = broker.Wait()
	}()
	address, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		return fmt.Errorf("the broker printed no address (see %s): %w", logFile.Name(), err)
	}
	c := &cluster{brokers: []string{strings.TrimSpace(address)}}
	if err := c.connect(); err != nil {
		return err
	}
	defer c.admin.Close()
	return withTrial(ctx, o, c, name, play)
}

// crashLoop kills the older of two workers and starts another, again and again.
func crashLoop(ctx context.Context, t *trial) error {
	if err := t.begin(ctx, loopWorkers); err != nil {
		return err
	}
	stopTrickle := t.stream.trickle(ctx, t.rate)
	defer stopTrickle()
	var lastKill time.Time
	for range loopKills {
		if err := sleep(ctx, shortestGap+time.Duration(t.rng.Int64N(int64(longestGap-shortestGap)))); err != nil {
			return err
		}
		lastKill = time.Now()
		if err := t.replaceWorker(ctx, 0, syscall.SIGKILL); err != nil {
			return err
		}
	}
	stopTrickle()
	t.stream.sendToEach(ctx)
	limited, cancel := context.WithDeadline(ctx, lastKill.Add(recoveryBound))
	defer cancel()
	if err := t.drain(limited); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("rows were still unmapped %s after the last kill: %s", recoveryBound, t.describeGroup(ctx))
	} else if err != nil {
		return err
	}
	log.Printf("%s: every partition was mapped %s after the last kill", t.name, time.Since(lastKill).Round(100*time.Millisecond))
	t.killWorkers()
	_, err := t.checkDelivery(ctx)
	return err
}

func (t *trial) describeGroup(ctx context.Context) string {
	groups, err := t.cluster.admin.DescribeGroups(ctx, t.name)
	if err != nil {
		return err.Error()
	}
	group := groups[t.name]
	return fmt.Sprintf("the group is in state %s, with %d members for %d workers", group.State, len(group.Members), len(t.workers))
}
