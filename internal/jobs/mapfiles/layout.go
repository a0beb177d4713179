package mapfiles

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/output"
)

// A layout says which files a run writes, and from which.
type layout struct {
	out, rejects *output.Stage
	jobs         []*job
	published    bool
}

// A job is one output file.
type job struct {
	files []dataset.File
	out   output.Draft
	// rejects has a draft for each file, as their columns may differ.
	rejects []output.Draft
	// id is a hash of all that the output depends on.
	id   string
	done bool
	tally
}

type tally struct {
	Mapped, Rejected int64
	Cause            string
}

// planOutputs lays out the outputs, and refuses any that would harm an input or each other.
func planOutputs(in *dataset.Table, o Options, inputs []string) (*layout, error) {
	format, err := output.CheckFormat(o.OutFormat)
	if err != nil {
		return nil, err
	}
	var l *layout
	if info, statErr := os.Stat(o.Out); o.Out != dataset.Stdio &&
		(statErr == nil && info.IsDir() || strings.HasSuffix(o.Out, "/") || in.Root != "" && codec.FormatOf(o.Out) == "") {
		l, err = planFolder(in, o, format)
	} else {
		l, err = planFile(in, o, format)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", config.ErrInvalid, err)
	}
	var outputs []string
	taken := map[string]bool{}
	for _, j := range l.jobs {
		j.out.EscapeFormulas = o.EscapeFormulas
		for i := range j.rejects {
			j.rejects[i].EscapeFormulas = o.EscapeFormulas
		}
		for _, d := range append([]output.Draft{j.out}, j.rejects...) {
			path := d.Path
			if taken[output.Absolute(path)] {
				return nil, fmt.Errorf("%w: two outputs would both be named %s", config.ErrInvalid, path)
			}
			// Else the next run would take this one's output for input.
			if in.Root != "" && path != dataset.Stdio && output.Within(in.Name, path) {
				return nil, fmt.Errorf("%w: %s would be written within the input, %s (choose a place outside it)", config.ErrInvalid, path, in.Name)
			}
			taken[output.Absolute(path)], outputs = true, append(outputs, path)
		}
	}
	return l, dataset.CheckOutputs(inputs, outputs...)
}

func planFile(in *dataset.Table, o Options, format string) (*layout, error) {
	stem := withoutFormat(o.Out)
	if o.Out == dataset.Stdio {
		// A name of its own, as another pipe's rejects may be in the same folder.
		stem = fmt.Sprintf("otstream-%s-%d", time.Now().Format("20060102-150405"), os.Getpid())
		format = cmp.Or(format, in.Files[0].Format)
	}
	format, err := output.FormatOf(o.Out, format)
	if err != nil {
		return nil, err
	}
	j := &job{files: in.Files, out: output.Draft{Stage: output.NewStage(o.Out, false), Path: o.Out, Format: format, Stdout: o.Stdout}}
	l := &layout{out: j.out.Stage, jobs: []*job{j}}
	if in.Root != "" {
		return l, l.planRejectsFolder(cmp.Or(o.Rejects, stem+".rejects"))
	}
	rejects := cmp.Or(o.Rejects, stem+".rejects."+rejectsFormat(format))
	if f := codec.FormatOf(rejects); f == "" || f != rejectsFormat(f) {
		return nil, fmt.Errorf("--rejects %s must be a file of a format that can hold the causes, such as .csv or .parquet", rejects)
	}
	l.rejects = output.NewStage(rejects, false)
	j.rejects = []output.Draft{{Stage: l.rejects, Path: rejects, Format: codec.FormatOf(rejects)}}
	return l, nil
}

func planFolder(in *dataset.Table, o Options, format string) (*layout, error) {
	if in.Files[0].Place == "" {
		return nil, fmt.Errorf("%s has no name to take in the folder %s (give --out a file)", in.Name, o.Out)
	}
	out := filepath.Clean(o.Out)
	l := &layout{out: output.NewStage(out, true)}
	for i, f := range in.Files {
		l.jobs = append(l.jobs, &job{files: in.Files[i : i+1], out: draftFor(l.out, f, cmp.Or(format, f.Format))})
	}
	if base := filepath.Base(out); base == "." || base == ".." {
		out = output.Absolute(out)
	}
	return l, l.planRejectsFolder(cmp.Or(o.Rejects, out+".rejects"))
}

func (l *layout) planRejectsFolder(path string) error {
	if path == dataset.Stdio || codec.FormatOf(path) != "" || output.Absolute(path) == output.Absolute(l.out.Path) {
		return fmt.Errorf("--rejects %s must be a folder of its own, to take a file for each input", path)
	}
	l.rejects = output.NewStage(path, true)
	for _, j := range l.jobs {
		for _, f := range j.files {
			j.rejects = append(j.rejects, draftFor(l.rejects, f, rejectsFormat(f.Format)))
		}
	}
	return nil
}

// draftFor returns the draft that takes an input's place in an output folder.
func draftFor(s *output.Stage, f dataset.File, format string) output.Draft {
	place := f.Place
	if codec.InputFormatOf(place) != codec.FormatOf(place) { // output is not compressed
		place = strings.TrimSuffix(place, filepath.Ext(place))
	}
	if format != f.Format {
		place = withoutFormat(place) + "." + format
	}
	return output.Draft{Stage: s, Path: filepath.Join(s.Path, place), Format: format}
}

func withoutFormat(path string) string {
	if codec.FormatOf(path) == "" {
		return path
	}
	return strings.TrimSuffix(path, filepath.Ext(path))
}

// rejectsFormat returns the format of the rejects of an output. A .npy file cannot hold text.
func rejectsFormat(format string) string {
	if format == "npy" {
		return "parquet"
	}
	return format
}
