package pipeline

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/dataset"
)

const (
	stageSuffix = ".otstream-partial"
	lockName    = "lock"
)

// A stage is a hidden folder, beside an output file or within an output folder,
// where files are written before they move into place. Its name is fixed, so the
// next run finds what a killed one left. One run at a time may hold it.
type stage struct {
	path   string // the output
	folder bool
	dir    string

	mu   sync.Mutex
	lock *flock.Flock // nil until it is held
	made bool         // whether the output folder was made for it
}

func newStage(path string, folder bool) *stage {
	dir := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+stageSuffix)
	if folder {
		dir = filepath.Join(path, stageSuffix)
	}
	return &stage{path: path, folder: folder, dir: dir}
}

// hold makes the stage and locks it, unless that is done.
func (s *stage) hold() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock != nil || s.path == dataset.Stdio {
		return nil
	}
	s.made = s.folder && !exists(s.path)
	if err := os.MkdirAll(s.dir, 0o777); err != nil {
		return fmt.Errorf("write %s: %w", s.path, err)
	}
	lock := flock.New(s.at(lockName))
	if locked, err := lock.TryLock(); err != nil {
		return fmt.Errorf("write %s: %w", s.path, err)
	} else if !locked {
		return fmt.Errorf("another run is writing %s", s.path)
	}
	s.lock = lock
	return nil
}

func (s *stage) at(name string) string { return filepath.Join(s.dir, name) }

// sweep removes what the stage holds, but for the named files.
func (s *stage) sweep(keep map[string]bool) error {
	if s.lock == nil {
		return nil
	}
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if name := entry.Name(); name != lockName && !keep[name] {
			err = errors.Join(err, os.Remove(s.at(name)))
		}
	}
	return err
}

// release unlocks the stage, and removes it unless it is to be kept.
func (s *stage) release(keep bool) {
	if s.lock == nil {
		return
	}
	if !keep {
		os.RemoveAll(s.dir)
		if s.made {
			os.Remove(s.path) // which fails unless it is empty
		}
	}
	_ = s.lock.Unlock()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// A draft is an output file that is written on a stage, or standard output. It
// starts with its first batch.
type draft struct {
	stage        *stage
	name         string // on the stage
	path, format string
	stdout       io.Writer

	file   *os.File
	writer *codec.Writer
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
	if d.file, err = os.Create(d.stage.at(d.name)); err != nil {
		return err
	}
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
	d.file, d.writer = nil, nil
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

// within reports whether a path is a folder or lies under it.
func within(folder, path string) bool {
	rel, err := filepath.Rel(absolute(folder), absolute(path))
	return err == nil && filepath.IsLocal(rel)
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
