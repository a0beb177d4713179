// Package demo streams drifting rows through a real fleet on the embedded
// broker, and scores a frozen classifier on what comes out.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/minibatch"
)

const (
	// timeLimit ends a stream that is too long or too wide to finish.
	timeLimit = 22 * time.Second
	// Files are sampled evenly down to these sizes.
	mostSourceRows, mostTargetRows = 20000, 2000
	mostValues                     = 1 << 22
)

// A Worker runs one worker of a fleet until its context ends.
type Worker func(context.Context, config.Config, *zap.Logger) error

// Simulated runs the demo on a made-up sensor array.
func Simulated(ctx context.Context, worker Worker, cfg config.Config, out io.Writer) error {
	const sourceRows, targetRows = 30000, 1500
	fmt.Fprintf(out, "Simulating %d sensors that smell %d gases, and leak into each other as they age.\n", sensors, gases)
	source, target := simulate(uint64(cfg.Learn.Seed), sourceRows, targetRows)
	return run(ctx, worker, cfg, source, target, time.Now().Add(timeLimit), out)
}

// MostDevices is as many as fit the demo's time.
const MostDevices = 100

// Devices runs the demo on a fleet of such arrays that each drift in their own way, with a map for each.
func Devices(ctx context.Context, worker Worker, cfg config.Config, devices int, out io.Writer) error {
	const deviceRows, targetRows = 1024, 1500
	fmt.Fprintf(out, "Simulating %d devices of %d sensors that smell %d gases. Each has gains and offsets\n"+
		"of its own, and its sensors leak into each other as it ages. Maps and z-scores are by device.\n", devices, sensors, gases)
	source, target := simulateDevices(uint64(cfg.Learn.Seed), devices, devices*deviceRows, targetRows)
	return run(ctx, worker, cfg, source, target, time.Now().Add(timeLimit), out)
}

// Files runs the demo on a source file and a target file, both with labels.
func Files(ctx context.Context, worker Worker, cfg config.Config, sourcePath, targetPath string, read codec.FileOptions, out io.Writer) error {
	deadline := time.Now().Add(timeLimit)
	from, err := dataset.Open(sourcePath, read)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := dataset.Open(targetPath, read)
	if err != nil {
		return err
	}
	defer to.Close()
	features, err := dataset.Features(from, to, codec.Selection{Features: cfg.Features.Names, Ignore: cfg.Features.Ignore, Label: cfg.Label})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Features: %s\n", features)
	load := func(table *dataset.Table, most int) (minibatch.Rows, error) {
		sample, err := dataset.Load(table, features, cfg.Label, min(most, mostValues/features.Dims()), uint64(cfg.Learn.Seed))
		if err != nil {
			return minibatch.Rows{}, err
		}
		if sample.Labels == nil {
			return minibatch.Rows{}, fmt.Errorf("%w: %s has no label in a column named %q", config.ErrInvalid, table.Name, cfg.Label)
		}
		fmt.Fprintf(out, "Using %d of the %d rows of %s.\n", len(sample.Numbers), sample.Complete+sample.Incomplete, table.Name)
		return minibatch.Rows{X: sample.X, Labels: sample.Labels}, nil
	}
	source, err := load(from, mostSourceRows)
	if err != nil {
		return err
	}
	target, err := load(to, mostTargetRows)
	if err != nil {
		return err
	}
	return run(ctx, worker, cfg, source, target, deadline, out)
}

func run(ctx context.Context, worker Worker, cfg config.Config, source, target minibatch.Rows, deadline time.Time, out io.Writer) error {
	fmt.Fprintf(out, "A nearest-neighbour classifier is frozen on %d target rows. Two workers map\n%d source rows through the embedded broker, and never see their labels.\n\n",
		len(target.Labels), len(source.Labels))
	board := newScores(source, target, out)
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := stream(limited, worker, cfg, source, target, board.add)
	if errors.Is(err, context.DeadlineExceeded) && board.done > 0 {
		fmt.Fprintln(out, "Out of time; `otstream run` has no such limit.")
	} else if err != nil {
		return err
	}
	board.finish()
	return nil
}
