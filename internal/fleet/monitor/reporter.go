package monitor

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/minibatch"
)

const (
	// reportPoll is how soon the fleet hears that a worker has joined, or is no longer ready.
	reportPoll = 500 * time.Millisecond
	// farewell is how long a worker that stops waits for its last writes.
	farewell = time.Second
)

// A Reporter writes a worker's reports, and the findings of its refits. No fault of its own stops the worker.
type Reporter struct {
	Store *cluster.Store
	Log   *zap.Logger

	mu       sync.Mutex
	findings status.Findings
}

// Refitted takes in what a refit of some view found.
func (r *Reporter) Refitted(view *state.View, report minibatch.Report, features []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.findings = status.FindingsOf(view, r.findings).After(time.Now(), view, report, features)
}

// Run writes what report returns whenever that is due, and its farewell once ctx ends.
func (r *Reporter) Run(ctx context.Context, report func() status.Report) error {
	// A write that was cancelled could land after the withdrawal.
	writing, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewell, abandon) })()
	var last status.Report
	var lastFindings status.Findings
	var findingsWritten time.Time
	for ticks := time.Tick(reportPoll); ; {
		var records []state.Record
		next, stopped := report(), ctx.Err() != nil
		r.mu.Lock()
		findings := r.findings
		r.mu.Unlock()
		if unwritten := !findings.Time.Equal(lastFindings.Time); unwritten && (stopped || next.Time.Sub(findingsWritten) >= status.ReportInterval) {
			records, lastFindings, findingsWritten = append(records, findings.Record()), findings, next.Time
		}
		if stopped {
			write(writing, r.Store, r.Log, append(records, next.Farewell(r.Store.View())...))
			return ctx.Err()
		}
		if next.Due(last) {
			records, last = append(records, next.Record()), next
		}
		write(writing, r.Store, r.Log, records)
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// Refused writes the one report of a worker whose settings do not fit the fleet.
func (r *Reporter) Refused(ctx context.Context, report status.Report) {
	ctx, cancel := context.WithTimeout(ctx, farewell)
	defer cancel()
	write(ctx, r.Store, r.Log, report.Farewell(r.Store.View()))
}

// KeepHistory adds a point at each step, and removes the reports that have expired, until ctx ends. The owner of partition 0 calls it.
func KeepHistory(ctx context.Context, observer *Observer, store *cluster.Store, log *zap.Logger) error {
	for {
		select {
		case <-time.After(time.Until(time.Now().Truncate(status.HistoryStep).Add(status.HistoryStep))):
		case <-ctx.Done():
			return ctx.Err()
		}
		if s := observer.Status(ctx, ReadPatience); s.Lag != nil {
			write(ctx, store, log, append(status.Remember(store.View(), s), status.Expired(store.View(), s.Time)...))
		}
	}
}

func write(ctx context.Context, store *cluster.Store, log *zap.Logger, records []state.Record) {
	if len(records) == 0 {
		return
	}
	if err := store.Write(ctx, records...); err != nil && ctx.Err() == nil {
		log.Warn("the fleet's status will lack this worker's report", zap.Error(err))
	}
}
