package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/dataset"
	"github.com/otstream/otstream/ot"
)

// MapOptions say what [Map] reads and writes.
type MapOptions struct {
	Model, In, Out string
	// Read says how to read the data files.
	Read codec.FileOptions
	// Rejects is the file for rows that cannot be mapped, made only if there
	// are any. If empty, it is Out with ".rejects" before the extension.
	Rejects string
	// Inverse maps from the target back to the source.
	Inverse bool
}

// MapResult counts what [Map] wrote.
type MapResult struct {
	Version          string
	Mapped, Rejected int64
	// Rejects is the file that holds the rejected rows, and Cause the first one's fault.
	Rejects, Cause string
}

// Map applies a model file to a data file, keeping its order and other columns.
func Map(ctx context.Context, cfg config.Config, o MapOptions) (MapResult, error) {
	extension := filepath.Ext(o.Out)
	result := MapResult{Rejects: cmp.Or(o.Rejects, strings.TrimSuffix(o.Out, extension)+".rejects"+extension)}
	if err := checkOutputs([]string{o.Model, o.In}, o.Out, result.Rejects); err != nil {
		return result, err
	}
	file, err := readModel(o.Model)
	if err != nil {
		return result, err
	}
	model := file.model
	result.Version = file.version
	if o.Inverse {
		if model, err = inverse(model); err != nil {
			return result, err
		}
	}
	in, err := dataset.Open(o.In, o.Read)
	if err != nil {
		return result, err
	}
	defer in.Close()
	out, err := codec.CreateFile(o.Out)
	if err != nil {
		return result, err
	}
	defer out.Abort()
	rejects, err := codec.CreateFile(result.Rejects)
	if err != nil {
		return result, err
	}
	defer rejects.Abort()
	for batch, err := range in.Batches() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return result, err
		}
		mapped, err := apply(model, batch, "", cfg.Features.Missing)
		if err != nil {
			return result, fmt.Errorf("%s: %w", o.In, err)
		}
		if err := out.Write(mapped.output); err != nil {
			return result, err
		}
		result.Mapped += int64(mapped.output.Rows())
		if mapped.rejected != nil {
			if err := rejects.Write(mapped.rejected); err != nil {
				return result, err
			}
			result.Rejected += int64(mapped.rejected.Rows())
			result.Cause = cmp.Or(result.Cause, mapped.input.Cause())
		}
	}
	if result.Rejected > 0 {
		if err := rejects.Commit(); err != nil {
			return result, err
		}
	}
	return result, out.Commit()
}

// inverse returns the model that undoes a linear one.
func inverse(model *codec.Model) (*codec.Model, error) {
	const wayOut = "fit a reverse map, with --source and --target swapped"
	linear, ok := model.Map.(*ot.LinearMap)
	if !ok {
		return nil, fmt.Errorf("a kernel map has no exact inverse (%s)", wayOut)
	}
	undo, err := linear.Inverse()
	if err != nil {
		return nil, fmt.Errorf("%w (%s)", err, wayOut)
	}
	// The centre's image stands for the target's mean.
	return &codec.Model{Features: model.Features, Map: undo, Fill: linear.Offset()}, nil
}

// checkOutputs refuses to write over an input, which would lose it.
func checkOutputs(inputs []string, outputs ...string) error {
	for _, output := range outputs {
		to, err := os.Stat(output)
		if err != nil {
			continue
		}
		for _, input := range inputs {
			if from, err := os.Stat(input); err == nil && os.SameFile(from, to) {
				return fmt.Errorf("%w: %s is both read and written (give the output another name)", config.ErrInvalid, output)
			}
		}
	}
	return nil
}
