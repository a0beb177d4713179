package evaluate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/output"
	"github.com/otstream/otstream/minibatch"
)

const (
	// A command may print so many bytes for each row, and the last so many of its complaints are quoted.
	mostLineBytes, mostComplaintBytes = 1 << 10, 2 << 10
	// pipeWait is how long its children may keep its output open once it has ended.
	pipeWait = time.Second
)

// A Command is the user's own model. docs/files.md says what it is given.
type Command struct {
	// Words are the program and its arguments, or empty for no command.
	Words []string
	// Timeout bounds each run.
	Timeout time.Duration
}

// predict returns the command's line for each row, spelled as labels are.
func (c Command) predict(ctx context.Context, model *codec.Model, rows minibatch.Rows) ([]string, error) {
	folder, err := os.MkdirTemp("", "otstream-predict-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	path, n := filepath.Join(folder, "rows.parquet"), rows.X.RawMatrix().Rows
	if err := writeRows(path, model, rows); err != nil {
		return nil, err
	}
	out, err := c.run(ctx, path, n)
	if err != nil {
		return nil, err
	}
	lines := slices.Collect(strings.Lines(strings.TrimRight(out, " \t\r\n")))
	if len(lines) != n {
		first, _, _ := strings.Cut(out, "\n")
		return nil, fmt.Errorf("it printed %d lines for %d rows, starting with %.80q (print one prediction a line, and all else to standard error)", len(lines), n, first)
	}
	const column = "prediction"
	batch, err := codec.NewBatch(codec.Values{Name: column, Data: lines})
	if err != nil {
		return nil, err
	}
	return batch.Labels(column)
}

// writeRows writes the features, and the keys if there are any. Any other column might give the answer away.
func writeRows(path string, model *codec.Model, rows minibatch.Rows) error {
	var columns []codec.Values
	n, at := rows.X.RawMatrix().Rows, 0
	for _, f := range model.Features {
		if f.Width == 0 {
			columns = append(columns, codec.Values{Name: f.Name, Data: mat.Col(nil, at, rows.X)})
		} else {
			columns = append(columns, codec.Values{Name: f.Name, Data: rows.X.Slice(0, n, at, at+f.Width)})
		}
		at += max(1, f.Width)
	}
	if rows.Keys != nil {
		columns = append(columns, codec.Values{Name: model.By, Data: rows.Keys})
	}
	return output.WriteColumns(path, columns...)
}

// run returns what the command prints for a file. It runs in a process group
// of its own, which is killed when the command ends.
func (c Command) run(ctx context.Context, path string, rows int) (string, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("it took over %v for %d rows, and was killed (--predict-timeout allows more)", c.Timeout, rows))
	defer cancel()
	out := &lastBytes{most: mostLineBytes * rows, overflow: func() {
		stop(fmt.Errorf("it printed over %d bytes for each of %d rows, and was killed (print one prediction a line)", mostLineBytes, rows))
	}}
	complaints := &lastBytes{most: mostComplaintBytes, overflow: func() {}}

	cmd := exec.CommandContext(ctx, c.Words[0], append(slices.Clone(c.Words[1:]), path)...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = out, complaints, pipeWait
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return "", fmt.Errorf("it could not be started: %w", err)
	}
	err := cmd.Wait()
	_ = cmd.Cancel() // which fails if nothing is left of the group
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return string(out.data), nil
	default:
		err = fmt.Errorf("it failed with %w", err)
	}
	for line := range bytes.Lines(bytes.TrimSpace(complaints.data)) {
		err = fmt.Errorf("%w\n  %s", err, strings.Map(visible, strings.TrimRight(string(line), "\r\n")))
	}
	return "", err
}

// lastBytes keeps the end of what is written, and calls overflow whenever it drops some.
type lastBytes struct {
	data     []byte
	most     int
	overflow func()
}

func (b *lastBytes) Write(p []byte) (int, error) {
	if b.data = append(b.data, p...); len(b.data) > b.most {
		b.data = b.data[len(b.data)-b.most:]
		b.overflow()
	}
	return len(p), nil
}
