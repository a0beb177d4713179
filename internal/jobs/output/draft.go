package output

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/dataset"
)

// A Draft is an output file that is written on a stage, or standard output. It
// starts with its first batch.
type Draft struct {
	Stage        *Stage
	Name         string // on the stage
	Path, Format string
	Stdout       io.Writer
	// EscapeFormulas is as for a codec.Writer.
	EscapeFormulas bool

	file   *eagerFile
	writer *codec.Writer
	spent  []*codec.Batch // that the writer may still refer to
}

func (d *Draft) start() (err error) {
	if d.Path == dataset.Stdio {
		// A pipe has WriteAt, and it fails.
		d.writer, err = codec.NewWriter("standard output", struct{ io.Writer }{d.Stdout}, d.Format)
		return err
	}
	if err := d.Stage.Hold(); err != nil {
		return err
	}
	file, err := os.Create(d.Stage.At(d.Name))
	if err != nil {
		return err
	}
	d.file = newEagerFile(file)
	if old, err := os.Stat(d.Path); err == nil {
		if err := d.file.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	d.writer, err = codec.NewWriter(d.Path, d.file, d.Format)
	return err
}

// Accepts reports whether a batch has the columns of those written so far.
func (d *Draft) Accepts(batch *codec.Batch) bool { return d.writer == nil || d.writer.Accepts(batch) }

// Write appends a batch.
func (d *Draft) Write(batch *codec.Batch) error {
	if d.writer == nil {
		if err := d.start(); err != nil {
			return err
		}
		if d.EscapeFormulas {
			d.writer.EscapeFormulas()
		}
	}
	return d.writer.Write(batch)
}

// Recycle releases a written batch once the writer is done with it.
func (d *Draft) Recycle(batch *codec.Batch) {
	if d.spent = append(d.spent, batch); d.writer.Holding() {
		return
	}
	for _, b := range d.spent {
		b.Release()
	}
	d.spent = nil
}

// Flush passes what is written so far on to standard output.
func (d *Draft) Flush() error {
	if d.writer == nil || d.file != nil {
		return nil
	}
	return d.writer.Flush()
}

// Finish completes the draft, if it was started, and puts it on disk.
func (d *Draft) Finish() error {
	if d.writer == nil {
		return nil
	}
	if err := d.writer.Commit(); err != nil || d.file == nil {
		return err
	}
	err := errors.Join(d.file.Sync(), d.file.Close())
	d.file, d.writer, d.spent = nil, nil, nil
	return err
}

// Abandon removes a draft that is not finished.
func (d *Draft) Abandon() {
	if d.file != nil {
		d.file.Close()
		os.Remove(d.file.Name())
	}
}

// Staged reports whether the draft is on its stage.
func (d *Draft) Staged() bool { return Exists(d.Stage.At(d.Name)) }

// Publish moves a finished draft into place.
func (d *Draft) Publish() error {
	if d.Path == dataset.Stdio {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(d.Path), 0o777); err != nil {
		return err
	}
	return os.Rename(d.Stage.At(d.Name), d.Path)
}

// Withdraw removes what an earlier run put in the draft's place, and the folders
// of the output that this empties.
func (d *Draft) Withdraw() error {
	if err := os.Remove(d.Path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for dir := filepath.Dir(d.Path); d.Stage.Folder && Within(d.Stage.Path, dir) && os.Remove(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}
