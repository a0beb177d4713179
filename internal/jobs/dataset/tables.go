package dataset

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
)

// mostNamed keeps a log line short.
const mostNamed = 20

// Tables are a command's inputs.
type Tables []*Table

// OpenAll opens each name as [Open] does, and warns of the files that it skips.
func OpenAll(ctx context.Context, o codec.FileOptions, log *zap.Logger, names ...string) (all Tables, _ error) {
	if i := slices.Index(names, Stdio); i >= 0 && slices.Contains(names[i+1:], Stdio) {
		return nil, fmt.Errorf("%w: standard input can be read only once", config.ErrInvalid)
	}
	for _, name := range names {
		table, err := openTable(ctx, name, o)
		if err != nil {
			all.Close()
			return nil, err
		}
		table.log = log
		if all = append(all, table); len(table.Skipped) > 0 {
			log.Warn("skipped files that are empty or of no known format", zap.Int("count", len(table.Skipped)), zap.Strings("files", table.Skipped[:min(len(table.Skipped), mostNamed)]))
		}
	}
	return all, nil
}

// openTable gives up when the context ends, which a read of standard input cannot.
func openTable(ctx context.Context, name string, o codec.FileOptions) (*Table, error) {
	var table *Table
	opened := make(chan error, 1)
	go func() {
		var err error
		table, err = Open(name, o)
		opened <- err
	}()
	select {
	case err := <-opened:
		return table, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close closes each table.
func (all Tables) Close() {
	for _, t := range all {
		t.Close()
	}
}

// Paths lists the files of all the tables.
func (all Tables) Paths() (paths []string) {
	for _, t := range all {
		paths = append(paths, t.Paths()...)
	}
	return paths
}

// Watch reports the reading of the tables, once each, from now on.
func (all Tables) Watch(p Progress) {
	var total int64
	for _, t := range all {
		total += t.Work()
	}
	add := p.Start(total)
	for _, t := range all {
		t.Progress = add
	}
}
