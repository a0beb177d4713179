package pipeline

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/dataset"
)

// A draft is an output file that is written on a stage, or standard output. It
// starts with its first batch.
type draft struct {
	stage        *stage
	name         string // on the stage
	path, format string
	stdout       io.Writer

	file   *eagerFile
	writer *codec.Writer
	spent  []*codec.Batch // that the writer may still refer to
}

func (d *draft) start() (err error) {
	if d.path == dataset.Stdio {
		// A pipe has WriteAt, and it fails.
		d.writer, err = codec.NewWriter("standard output", struct{ io.Writer }{d.stdout}, d.format)
		return err
	}
	if err := d.stage.hold(); err != nil {
		return err
	}
	file, err := os.Create(d.stage.at(d.name))
	if err != nil {
		return err
	}
	d.file = newEagerFile(file)
	if old, err := os.Stat(d.path); err == nil {
		if err := d.file.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	d.writer, err = codec.NewWriter(d.path, d.file, d.format)
	return err
}

func (d *draft) write(batch *codec.Batch) error {
	if d.writer == nil {
		if err := d.start(); err != nil {
			return err
		}
	}
	return d.writer.Write(batch)
}

// recycle releases a written batch once the writer is done with it.
func (d *draft) recycle(batch *codec.Batch) {
	if d.spent = append(d.spent, batch); d.writer.Holding() {
		return
	}
	for _, b := range d.spent {
		b.Release()
	}
	d.spent = nil
}

// flush passes what is written so far on to standard output.
func (d *draft) flush() error {
	if d.writer == nil || d.file != nil {
		return nil
	}
	return d.writer.Flush()
}

// finish completes the draft, if it was started, and puts it on disk.
func (d *draft) finish() error {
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

// abandon removes a draft that is not finished.
func (d *draft) abandon() {
	if d.file != nil {
		d.file.Close()
		os.Remove(d.file.Name())
	}
}

// staged reports whether the draft is on its stage.
func (d *draft) staged() bool { return exists(d.stage.at(d.name)) }

// publish moves a finished draft into place.
func (d *draft) publish() error {
	if d.path == dataset.Stdio {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(d.path), 0o777); err != nil {
		return err
	}
	return os.Rename(d.stage.at(d.name), d.path)
}

// withdraw removes what an earlier run put in the draft's place, and the folders
// of the output that this empties.
func (d *draft) withdraw() error {
	if err := os.Remove(d.path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for dir := filepath.Dir(d.path); d.stage.folder && within(d.stage.path, dir) && os.Remove(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}
