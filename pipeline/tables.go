package pipeline

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
)

// Progress is told how much of a command's work is done, in a unit of no further
// meaning. Calls never overlap. It may be nil.
type Progress func(done, total int64)

// start returns a function, safe for concurrent use, that adds to the work done.
func (p Progress) start(total int64) func(work int64) {
	if p == nil {
		return func(int64) {}
	}
	var mu sync.Mutex
	var done int64
	return func(work int64) {
		mu.Lock()
		defer mu.Unlock()
		done = min(total, done+work)
		p(done, total)
	}
}

// tables are a command's inputs.
type tables []*dataset.Table

func openTables(ctx context.Context, o codec.FileOptions, log *zap.Logger, names ...string) (all tables, _ error) {
	if i := slices.Index(names, dataset.Stdio); i >= 0 && slices.Contains(names[i+1:], dataset.Stdio) {
		return nil, fmt.Errorf("%w: standard input can be read only once", config.ErrInvalid)
	}
	for _, name := range names {
		table, err := openTable(ctx, name, o)
		if err != nil {
			all.close()
			return nil, err
		}
		if all = append(all, table); len(table.Skipped) > 0 {
			log.Warn("skipped files that are empty or of no known format", zap.Int("count", len(table.Skipped)), zap.Strings("files", few(table.Skipped)))
		}
	}
	return all, nil
}

// openTable gives up when the context ends, which a read of standard input cannot.
func openTable(ctx context.Context, name string, o codec.FileOptions) (*dataset.Table, error) {
	var table *dataset.Table
	opened := make(chan error, 1)
	go func() {
		var err error
		table, err = dataset.Open(name, o)
		opened <- err
	}()
	select {
	case err := <-opened:
		return table, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (all tables) close() {
	for _, t := range all {
		t.Close()
	}
}

func (all tables) paths() (paths []string) {
	for _, t := range all {
		paths = append(paths, t.Paths()...)
	}
	return paths
}

// watch reports the reading of the tables, once each, from now on.
func (all tables) watch(p Progress) {
	var total int64
	for _, t := range all {
		total += t.Work()
	}
	add := p.start(total)
	for _, t := range all {
		t.Progress = add
	}
}
