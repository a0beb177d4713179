package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/maruel/natural"
	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
)

// Limits on a folder or a pattern. That on depth also ends a loop of links.
const (
	mostFiles = 1_000_000
	mostDepth = 32
)

// Open finds the table that a name stands for: a file, a folder, a pattern, a
// pipe or Stdio. The caller must close it.
func Open(name string, o codec.FileOptions) (*Table, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	t := &Table{Name: name, options: o, log: zap.NewNop()}
	info, err := os.Stat(name)
	switch {
	case name == Stdio:
		t.Name = "standard input"
		err = t.drain(os.Stdin)
	case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(name, "*?[{"):
		root, pattern := doublestar.SplitPattern(filepath.Clean(name))
		err = t.find(root, pattern)
	case err != nil:
	case info.IsDir():
		err = t.find(filepath.Clean(name), "**")
	case info.Mode().IsRegular():
		t.Files = []File{t.file(name, filepath.Base(name), info)}
	default:
		var pipe *os.File
		if pipe, err = os.Open(name); err == nil {
			err = t.drain(pipe)
			pipe.Close()
		}
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Table) format(path string) string {
	return cmp.Or(codec.InputFormatOf(path), codec.FormatOf("."+t.options.Format))
}

func (t *Table) file(path, place string, info fs.FileInfo) File {
	return File{Path: path, Place: place, Format: t.format(path), Size: info.Size(), Modified: info.ModTime()}
}

// drain copies a pipe to a temporary file, since Parquet is read from its end and
// text is read twice. The file has no name, so nothing can leave it behind.
func (t *Table) drain(pipe io.Reader) (err error) {
	f := File{Path: t.Name, Format: t.format(t.Name), Modified: time.Now()}
	if f.Format == "" {
		return fmt.Errorf("%w: %s has no extension to tell its format (give one, as in --format csv)", config.ErrInvalid, t.Name)
	}
	if t.spool, err = os.CreateTemp("", "otstream"); err != nil {
		return err
	}
	if err := os.Remove(t.spool.Name()); err != nil {
		return err
	}
	if f.Size, err = io.Copy(t.spool, pipe); err != nil {
		return fmt.Errorf("copy %s to a temporary file: %w", t.Name, err)
	}
	t.Files = []File{f}
	return nil
}

// find lists the data files under root that match a pattern, or lie in a folder that does.
func (t *Table) find(root, pattern string) error {
	t.Root = root
	matches := []string{"."}
	if pattern != "**" {
		var err error
		matches, err = doublestar.Glob(os.DirFS(root), pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
		if err != nil {
			return fmt.Errorf("%s: %w", t.Name, err)
		}
	}
	seen := map[string]bool{}
	for _, place := range matches {
		if err := t.visit(place, seen); err != nil {
			return err
		}
	}
	// A format that was given for a pipe must not turn a folder's notes into data.
	if named := func(f File) bool { return codec.InputFormatOf(f.Path) != "" }; slices.ContainsFunc(t.Files, named) {
		t.Files = slices.DeleteFunc(t.Files, func(f File) bool {
			if !named(f) {
				t.Skipped = append(t.Skipped, f.Path)
			}
			return !named(f)
		})
	}
	switch {
	case len(t.Files) > 0:
	case len(t.Skipped) > 0:
		return fmt.Errorf("%s has no data file: %s is empty, or its extension names no format (name one with --format)", t.Name, t.Skipped[0])
	default:
		return fmt.Errorf("%s matches no data file (names that start with . or _ are skipped)", t.Name)
	}
	slices.SortFunc(t.Files, func(a, b File) int {
		return slices.CompareFunc(strings.Split(a.Place, "/"), strings.Split(b.Place, "/"), compareNames)
	})
	return nil
}

// compareNames puts month=2 before month=10.
func compareNames(a, b string) int {
	switch {
	case natural.Less(a, b):
		return -1
	case natural.Less(b, a):
		return 1
	}
	return strings.Compare(a, b)
}

// hidden reports whether readers of partitioned folders pass over a name, such as _SUCCESS.
func hidden(name string) bool {
	return name != "." && strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
}

func (t *Table) visit(place string, seen map[string]bool) error {
	path, names := filepath.Join(t.Root, place), strings.Split(place, "/")
	switch {
	case seen[place] || slices.ContainsFunc(names, hidden):
		return nil
	case len(names) > mostDepth:
		return fmt.Errorf("%s lies more than %d folders deep (is there a loop of links?)", path, mostDepth)
	case len(seen) == mostFiles:
		return fmt.Errorf("%s holds more than %d files and folders (take a part at a time)", t.Name, mostFiles)
	}
	seen[place] = true
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		if f := t.file(path, place, info); f.Format != "" && f.Size > 0 && info.Mode().IsRegular() {
			t.Files = append(t.Files, f)
		} else {
			t.Skipped = append(t.Skipped, path)
		}
		return nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := t.visit(filepath.Join(place, entry.Name()), seen); err != nil {
			return err
		}
	}
	return nil
}
