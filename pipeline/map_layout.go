package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
)

// A layout says which files a run of Map writes, and from which.
type layout struct {
	out, rejects *stage
	jobs         []*job
	published    bool
}

// A job is one output file.
type job struct {
	files []dataset.File
	out   draft
	// rejects has a draft for each file, as their columns may differ.
	rejects []draft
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
func planOutputs(in *dataset.Table, o MapOptions, inputs []string) (*layout, error) {
	format, err := checkFormat(o.OutFormat)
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
		for _, d := range append([]draft{j.out}, j.rejects...) {
			path := d.path
			if taken[absolute(path)] {
				return nil, fmt.Errorf("%w: two outputs would both be named %s", config.ErrInvalid, path)
			}
			// Else the next run would take this one's output for input.
			if in.Root != "" && path != dataset.Stdio && within(in.Name, path) {
				return nil, fmt.Errorf("%w: %s would be written within the input, %s (choose a place outside it)", config.ErrInvalid, path, in.Name)
			}
			taken[absolute(path)], outputs = true, append(outputs, path)
		}
	}
	return l, dataset.CheckOutputs(inputs, outputs...)
}

// checkFormat returns an output's format as codec spells it. It may be empty.
func checkFormat(format string) (string, error) {
	if err := (codec.FileOptions{Format: format}).Validate(); err != nil {
		return "", fmt.Errorf("%w: --out-format: %w", config.ErrInvalid, err)
	}
	return codec.FormatOf("." + format), nil
}

// outputFormat returns the format that a file's extension names, or else the one
// given. It is an error if there is none, or if they differ.
func outputFormat(path, given string) (string, error) {
	switch format := cmp.Or(codec.FormatOf(path), given); {
	case format == "":
		return "", fmt.Errorf("%q has no extension that names a format (add one such as .parquet, or give --out-format)", path)
	case given != "" && given != format:
		return "", fmt.Errorf("--out-format %s contradicts the name %s", given, path)
	case format == "npy" && path == dataset.Stdio:
		return "", errors.New("a .npy file starts with its count of rows, so it cannot go to standard output (give another --out-format)")
	default:
		return format, nil
	}
}

func planFile(in *dataset.Table, o MapOptions, format string) (*layout, error) {
	stem := withoutFormat(o.Out)
	if o.Out == dataset.Stdio {
		// A name of its own, as another pipe's rejects may be in the same folder.
		stem = fmt.Sprintf("otstream-%s-%d", time.Now().Format("20060102-150405"), os.Getpid())
		format = cmp.Or(format, in.Files[0].Format)
	}
	format, err := outputFormat(o.Out, format)
	if err != nil {
		return nil, err
	}
	j := &job{files: in.Files, out: draft{stage: newStage(o.Out, false), path: o.Out, format: format, stdout: o.Stdout}}
	l := &layout{out: j.out.stage, jobs: []*job{j}}
	if in.Root != "" {
		return l, l.planRejectsFolder(cmp.Or(o.Rejects, stem+".rejects"))
	}
	rejects := cmp.Or(o.Rejects, stem+".rejects."+rejectsFormat(format))
	if f := codec.FormatOf(rejects); f == "" || f != rejectsFormat(f) {
		return nil, fmt.Errorf("--rejects %s must be a file of a format that can hold the causes, such as .csv or .parquet", rejects)
	}
	l.rejects = newStage(rejects, false)
	j.rejects = []draft{{stage: l.rejects, path: rejects, format: codec.FormatOf(rejects)}}
	return l, nil
}

func planFolder(in *dataset.Table, o MapOptions, format string) (*layout, error) {
	if in.Files[0].Place == "" {
		return nil, fmt.Errorf("%s has no name to take in the folder %s (give --out a file)", in.Name, o.Out)
	}
	out := filepath.Clean(o.Out)
	l := &layout{out: newStage(out, true)}
	for i, f := range in.Files {
		l.jobs = append(l.jobs, &job{files: in.Files[i : i+1], out: l.out.draftFor(f, cmp.Or(format, f.Format))})
	}
	if base := filepath.Base(out); base == "." || base == ".." {
		out = absolute(out)
	}
	return l, l.planRejectsFolder(cmp.Or(o.Rejects, out+".rejects"))
}

func (l *layout) planRejectsFolder(path string) error {
	if path == dataset.Stdio || codec.FormatOf(path) != "" || absolute(path) == absolute(l.out.path) {
		return fmt.Errorf("--rejects %s must be a folder of its own, to take a file for each input", path)
	}
	l.rejects = newStage(path, true)
	for _, j := range l.jobs {
		for _, f := range j.files {
			j.rejects = append(j.rejects, l.rejects.draftFor(f, rejectsFormat(f.Format)))
		}
	}
	return nil
}

// draftFor returns the draft that takes an input's place in an output folder.
func (s *stage) draftFor(f dataset.File, format string) draft {
	place := f.Place
	if format != f.Format {
		place = withoutFormat(place) + "." + format
	}
	return draft{stage: s, path: filepath.Join(s.path, place), format: format}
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
