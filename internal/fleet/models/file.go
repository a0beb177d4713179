// Package models pairs a model with its file and the version that names it.
package models

import (
	"fmt"
	"maps"
	"os"
	"regexp"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/minibatch"
)

// A File is a model with its bytes, and the hash of them that is its version.
type File struct {
	Model   *codec.Model
	Version string
	Data    []byte
	// Audit is set by Serve.
	Audit codec.Audit
}

var versionPattern = regexp.MustCompile(`^(?i:current|[0-9a-f]+)$`)

// IsVersion reports whether a name could be a version, the start of one, or "current".
func IsVersion(name string) bool { return versionPattern.MatchString(name) }

// Columns returns the names of the columns that the model maps.
func (f *File) Columns() []string {
	names := make([]string, len(f.Model.Features))
	for i, column := range f.Model.Features {
		names[i] = column.Name
	}
	return names
}

// Encode gives a model its bytes.
func Encode(model *codec.Model) (*File, error) {
	data, version, err := codec.EncodeModel(model)
	return &File{Model: model, Version: version, Data: data}, err
}

// Decode reads a model's bytes, and keeps them.
func Decode(data []byte) (*File, error) {
	model, version, err := codec.DecodeModel(data)
	return &File{Model: model, Version: version, Data: data}, err
}

// Read decodes the file at a path.
func Read(path string) (*File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// Given returns the model file that the settings name, or nil.
func Given(cfg config.Config) (*File, error) {
	if cfg.Model == "" {
		return nil, nil
	}
	file, err := Read(cfg.Model)
	if err != nil {
		return nil, fmt.Errorf("%w: model: %w", config.ErrInvalid, err)
	}
	return file, nil
}

// Learned adds the columns to what the learner found.
func Learned(m *minibatch.Model, features codec.Features) *codec.Model {
	notes := map[string]string{"fitted_by": "minibatch"}
	maps.Copy(notes, m.Notes())
	return &codec.Model{Features: features, Map: m.Map(), Fill: m.SourceMean(), Notes: notes}
}
