//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	workers        = 3
	sessionTimeout = 4 * time.Second
)

// A worker is one `otstream run` process.
type worker struct {
	cmd    *exec.Cmd
	http   string
	ending atomic.Bool // we have told it to end
	ended  chan struct{}
}

// startWorker adds a worker. If it ends unasked, so does the trial.
func (t *trial) startWorker() error {
	t.started++
	logFile, err := os.Create(filepath.Join(t.dir, fmt.Sprintf("%s-worker-%d.log", t.name, t.started)))
	if err != nil {
		return err
	}
	defer logFile.Close()
	w := &worker{http: t.freeAddress(), ended: make(chan struct{})}
	w.cmd = exec.Command(t.binary, "run", "--brokers", strings.Join(t.cluster.brokers, ","), "--name", t.name,
		"--features", "x*", "--http", w.http)
	if t.keys {
		w.cmd.Args = append(w.cmd.Args, "--by", "_key", "--set", "keys.sleep="+keySleep.String())
	}
	if t.exactlyOnce {
		w.cmd.Args = append(w.cmd.Args, "--set", "delivery=exactly_once")
	}
	w.cmd.Env = append(os.Environ(), "OTSTREAM_SESSION_TIMEOUT="+t.session.String())
	if t.staleness > 0 {
		w.cmd.Env = append(w.cmd.Env, "OTSTREAM_MAX_STALENESS="+strconv.Itoa(t.staleness))
	}
	w.cmd.Stdout, w.cmd.Stderr = logFile, logFile
	if err := w.cmd.Start(); err != nil {
		return err
	}
	go func() {
		defer close(w.ended)
		if err := w.cmd.Wait(); !w.ending.Load() {
			t.abort(fmt.Errorf("a worker ended by itself (%s): see %s", fmt.Sprint(err), logFile.Name()))
		}
	}()
	t.workers = append(t.workers, w)
	return nil
}

// freeAddress returns an HTTP address that no live worker has.
func (t *trial) freeAddress() string {
	if t.port == 0 {
		return "127.0.0.1:0"
	}
	for port := t.port + 30; ; port++ { // the cluster has the first 30
		address := "127.0.0.1:" + strconv.Itoa(port)
		if !slices.ContainsFunc(t.workers, func(w *worker) bool { return w.http == address }) {
			return address
		}
	}
}

// endWorker signals the i-th worker and waits for it. SIGTERM must end it cleanly.
func (t *trial) endWorker(ctx context.Context, i int, signal syscall.Signal) error {
	w := t.workers[i]
	if signal == syscall.SIGTERM {
		// A process that has only just started has no handler for it yet.
		if err := await(ctx, "a worker to start", func() error { return new(usage).scrape("http://" + w.http + "/metrics") }); err != nil {
			return err
		}
	}
	w.ending.Store(true)
	if err := w.cmd.Process.Signal(signal); err != nil {
		return err
	}
	select {
	case <-w.ended:
	case <-time.After(30 * time.Second):
		_ = w.cmd.Process.Signal(syscall.SIGQUIT) // for the stacks, in its log
		<-w.ended
		return fmt.Errorf("a worker was still running 30 s after the signal %q", signal)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	t.workers = slices.Delete(t.workers, i, i+1)
	if signal == syscall.SIGTERM && !w.cmd.ProcessState.Success() {
		return fmt.Errorf("a worker answered SIGTERM with %s", w.cmd.ProcessState)
	}
	return nil
}

func (t *trial) replaceWorker(ctx context.Context, i int, signal syscall.Signal) error {
	if err := t.endWorker(ctx, i, signal); err != nil {
		return err
	}
	return t.startWorker()
}

func (t *trial) killWorkers() {
	for _, w := range t.workers {
		w.ending.Store(true)
		_ = w.cmd.Process.Kill() // it may have ended already
		<-w.ended
	}
}
