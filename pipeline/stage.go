package pipeline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/otstream/otstream/internal/jobs/dataset"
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
