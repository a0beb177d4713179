// Package output writes files so that they appear whole or not at all, and so that
// a later run can find what an interrupted one finished.
package output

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
	// StageSuffix ends the name of every stage.
	StageSuffix = ".otstream-partial"
	lockName    = "lock"
)

// A Stage is a hidden folder, beside an output file or within an output folder,
// where files are written before they move into place. Its name is fixed, so the
// next run finds what a killed one left. One run at a time may hold it.
type Stage struct {
	Path   string // the output
	Folder bool   // whether the output is one
	Dir    string // the stage itself

	mu   sync.Mutex
	lock *flock.Flock // nil until it is held
	made bool         // whether the output folder was made for it
}

// NewStage names the stage of an output file or folder, and makes nothing yet.
func NewStage(path string, folder bool) *Stage {
	dir := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+StageSuffix)
	if folder {
		dir = filepath.Join(path, StageSuffix)
	}
	return &Stage{Path: path, Folder: folder, Dir: dir}
}

// Hold makes the stage and locks it, unless that is done.
func (s *Stage) Hold() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock != nil || s.Path == dataset.Stdio {
		return nil
	}
	s.made = s.Folder && !Exists(s.Path)
	if err := os.MkdirAll(s.Dir, 0o777); err != nil {
		return fmt.Errorf("write %s: %w", s.Path, err)
	}
	lock := flock.New(s.At(lockName))
	if locked, err := lock.TryLock(); err != nil {
		return fmt.Errorf("write %s: %w", s.Path, err)
	} else if !locked {
		return fmt.Errorf("another run is writing %s", s.Path)
	}
	s.lock = lock
	return nil
}

// At returns the path of a file on the stage.
func (s *Stage) At(name string) string { return filepath.Join(s.Dir, name) }

// Sweep removes what the stage holds, but for the named files.
func (s *Stage) Sweep(keep map[string]bool) error {
	if s.lock == nil {
		return nil
	}
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if name := entry.Name(); name != lockName && !keep[name] {
			err = errors.Join(err, os.Remove(s.At(name)))
		}
	}
	return err
}

// Release unlocks the stage, and removes it unless it is to be kept.
func (s *Stage) Release(keep bool) {
	if s.lock == nil {
		return
	}
	if !keep {
		os.RemoveAll(s.Dir)
		if s.made {
			os.Remove(s.Path) // which fails unless it is empty
		}
	}
	_ = s.lock.Unlock()
}

// Exists reports whether anything is at a path.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Within reports whether a path is a folder or lies under it.
func Within(folder, path string) bool {
	rel, err := filepath.Rel(Absolute(folder), Absolute(path))
	return err == nil && filepath.IsLocal(rel)
}

// Absolute returns a path in a form that can be compared with others.
func Absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
