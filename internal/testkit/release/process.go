//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"time"
)

// patience bounds every wait. A quiet machine needs a second or two.
const patience = time.Minute

// await polls a condition until it returns nil, and otherwise reports its last error.
func await(ctx context.Context, what string, condition func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := condition()
		switch {
		case err == nil:
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("waited %v for %s: %w", patience, what, err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// A process is a broker or a worker.
type process struct {
	build   build
	cmd     *exec.Cmd
	log     string
	address string // where it listens
	ended   chan struct{}
}

// anyPort leaves the choice of a port to the process, which logs it.
const anyPort = "127.0.0.1:0"

var loggedAddress = regexp.MustCompile(`"address": "(127\.0\.0\.1:\d+)"`)

// start returns once a command listens. The end of ctx kills it, and if it
// fails before that, abort is told why.
func start(ctx context.Context, abort func(error), b build, dir string, env []string, args ...string) (*process, error) {
	file, err := os.CreateTemp(dir, args[0]+"-"+b.name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p := &process{build: b, cmd: b.command(ctx, env, args...), log: file.Name(), ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = file, file
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.ended)
		if err := p.cmd.Wait(); err != nil {
			abort(fmt.Errorf("%s: %w: see %s", p.cmd, err, p.log))
		}
	}()
	err = await(ctx, args[0]+" to listen", func() error {
		text, err := os.ReadFile(p.log)
		if found := matches(loggedAddress, string(text)); len(found) > 0 {
			p.address = found[0]
			return nil
		}
		return errors.Join(err, fmt.Errorf("%s names no address", p.log))
	})
	if err != nil {
		abort(err)
		<-p.ended
	}
	return p, err
}

// stop ends the process as an operator would, and requires a clean exit.
func (p *process) stop() error {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("%w: see %s", err, p.log)
	}
	select {
	case <-p.ended:
	case <-time.After(patience):
		return fmt.Errorf("still running %v after SIGTERM: see %s", patience, p.log)
	}
	if !p.cmd.ProcessState.Success() {
		return fmt.Errorf("SIGTERM was answered with %s: see %s", p.cmd.ProcessState, p.log)
	}
	return nil
}
