package pipeline

import (
	"fmt"
	"maps"
	"os"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/minibatch"
)

// versioned is a model with its file and the hash that names it.
type versioned struct {
	model   *codec.Model
	version string
	data    []byte
}

func (v *versioned) info() ModelInfo {
	return ModelInfo{Version: v.version, Bytes: len(v.data), Features: columnNames(v.model.Features), Notes: v.model.Notes}
}

func encodeModel(model *codec.Model) (*versioned, error) {
	data, version, err := codec.EncodeModel(model)
	return &versioned{model, version, data}, err
}

func decodeModel(data []byte) (*versioned, error) {
	model, version, err := codec.DecodeModel(data)
	return &versioned{model, version, data}, err
}

func readModel(path string) (*versioned, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	v, err := decodeModel(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return v, nil
}

// learnedModel adds the columns to what the learner found.
func learnedModel(m *minibatch.Model, features codec.Features) *codec.Model {
	notes := map[string]string{"fitted_by": "minibatch"}
	maps.Copy(notes, m.Notes())
	return &codec.Model{Features: features, Map: m.Map(), Fill: m.SourceMean(), Notes: notes}
}

// learnable returns the rows of an extraction that are fit to learn from.
func learnable(e *codec.Extraction) minibatch.Rows {
	x, labels := e.Complete()
	return minibatch.Rows{X: x, Labels: labels}
}

func rowCount(rows minibatch.Rows) int {
	if rows.X == nil {
		return 0
	}
	return rows.X.RawMatrix().Rows
}

func columnNames(columns []codec.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}
