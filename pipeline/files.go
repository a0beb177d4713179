package pipeline

import (
	"context"
	"io"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/fit"
	"github.com/otstream/otstream/internal/jobs/mapfiles"
)

// The types here and in topics.go are the released forms of the jobs' own, which are free to grow.

// Progress is told how much of a command's work is done, in a unit of no further
// meaning. Calls never overlap. It may be nil.
type Progress func(done, total int64)

// FitOptions say what [Fit] reads and writes. The other settings are those of
// a worker: the label, the features and the learner's.
type FitOptions struct {
	// Source and Target are each a file, a folder, a pattern, or "-" for standard input.
	Source, Target string
	Out            string
	// Read says how to read the data files.
	Read codec.FileOptions
	// Joint solves the paper's problem on all rows, in place of mini-batches.
	Joint bool
	// LambdaGamma, LambdaMap, MaxIterations and Tolerance are not given if zero.
	LambdaGamma, LambdaMap, Tolerance float64
	MaxIterations                     int
	// Aligned couples the rows in time order, as two recordings of one run. Band,
	// if not zero, is how many rows either may get ahead, beyond what their lengths force.
	Aligned bool
	Band    int
	// Plan is a file for a joint or an aligned fit's coupling, or empty.
	Plan string
	// HoldOut is the share of the source's rows that are kept for an evaluation.
	HoldOut float64
	// Progress follows the reading of the files.
	Progress Progress
}

// Fit learns a map from the source file's rows to the target file's, and writes
// it as a model file. Rows with a missing feature are counted and left out.
func Fit(ctx context.Context, cfg config.Config, o FitOptions, log *zap.Logger) (ModelInfo, error) {
	file, err := fit.Run(ctx, cfg, o.job(), log)
	if err != nil {
		return ModelInfo{}, err
	}
	return describeFile(file), nil
}

func (o FitOptions) job() fit.Options {
	return fit.Options{
		Source: o.Source, Target: o.Target, Out: o.Out, Read: o.Read, Joint: o.Joint,
		LambdaGamma: o.LambdaGamma, LambdaMap: o.LambdaMap, Tolerance: o.Tolerance, MaxIterations: o.MaxIterations,
		Aligned: o.Aligned, Band: o.Band, Plan: o.Plan, HoldOut: o.HoldOut, Progress: dataset.Progress(o.Progress),
	}
}

// MapOptions say what [Map] reads and writes. docs/files.md has the rules.
type MapOptions struct {
	// Model is a model file. Without one, Map learns as it goes, onto Target.
	Model, Target string
	// In is a file, a folder, a pattern, or "-" for standard input. Out is a file,
	// a folder for the files of a folder or a pattern, or "-" for Stdout.
	In, Out string
	Stdout  io.Writer
	// Read says how to read the data files.
	Read codec.FileOptions
	// OutFormat is the format, as an extension, where Out names none. If empty,
	// it is the input's.
	OutFormat string
	// Rejects is the file or folder for rows that cannot be mapped, made only if
	// there are any. If empty, it is Out with ".rejects" before any extension. It is
	// a folder if In or Out is.
	Rejects string
	// Inverse maps from the target back to the source.
	Inverse  bool
	Progress Progress
}

// MapResult counts what [Map] wrote.
type MapResult struct {
	// Version is the model's, or the last of the Models that were learned.
	Version string
	Models  int

	Mapped, Rejected int64
	// Files counts the outputs, and Resumed those that an earlier run had finished.
	Files, Resumed int
	// Rejects holds the rejected rows, and Cause is the first one's fault.
	Rejects, Cause string
}

// Map maps data files, keeping their order and other columns. The outputs appear
// once all are written. A run that was interrupted resumes after the files that
// it finished, if nothing that they depend on has changed.
func Map(ctx context.Context, cfg config.Config, o MapOptions, log *zap.Logger) (MapResult, error) {
	result, err := mapfiles.Run(ctx, cfg, o.job(), log)
	return MapResult(result), err
}

func (o MapOptions) job() mapfiles.Options {
	return mapfiles.Options{
		Model: o.Model, Target: o.Target, In: o.In, Out: o.Out, Stdout: o.Stdout, Read: o.Read,
		OutFormat: o.OutFormat, Rejects: o.Rejects, Inverse: o.Inverse, Progress: dataset.Progress(o.Progress),
	}
}
