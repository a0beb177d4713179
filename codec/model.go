package codec

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/ot"
)

// Model is a map with all that is needed to apply it.
type Model struct {
	Features Features
	Map      ot.Map    // an *ot.LinearMap or an *ot.KernelMap
	Fill     []float64 // what MissingImpute fills in, by dimension; may be nil
	Notes    map[string]string

	// Markers are the values that stand for a missing one, written as in FileOptions.Missing.
	Markers []string
	// Deviations are the target's standard deviations, by dimension; may be nil.
	Deviations []float64
	// MaxMove, if not 0, is the most Deviations by which a mapped value may differ from the raw one.
	MaxMove float64
	// Target is what an Audit can take novelty from; may be nil.
	Target *TargetSample

	// By, if not empty, names the column of the rows' keys. A row whose key is in Keys
	// gets that key's map in place of Map. The others, and a null key, get Map.
	By   string
	Keys map[string]KeyMap
}

// Keys of a model file's metadata, and the formats. A model has the first that can hold it,
// so that a release which would ignore its keys or its gains refuses it, and reads any other.
const (
	formatKey     = "otstream.format"
	featuresKey   = "otstream.features"
	notesKey      = "otstream.notes"
	markersKey    = "otstream.markers"
	byKey         = "otstream.by"
	modelFormat   = "model/1"
	keyedFormat   = "model/2"
	compactFormat = "model/3"
)

// modelVersion names a model by its bytes.
func modelVersion(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// EncodeModel returns the model as an Arrow IPC file, and its version. Equal
// models give equal bytes.
func EncodeModel(m *Model) (data []byte, version string, err error) {
	if err := m.check(); err != nil {
		return nil, "", err
	}
	var t tensorWriter
	if err := t.addMap(m.Map); err != nil {
		return nil, "", err
	}
	t.addOptional(m)
	t.addKeys(m.Keys)
	notes := m.Notes
	if notes == nil {
		notes = map[string]string{}
	}
	featuresJSON, _ := json.Marshal(m.Features) // none of these types can fail
	notesJSON, _ := json.Marshal(notes)
	keys, values := []string{formatKey, featuresKey, notesKey}, []string{modelFormat, string(featuresJSON), string(notesJSON)}
	if len(m.Markers) > 0 {
		markersJSON, _ := json.Marshal(m.Markers)
		keys, values = append(keys, markersKey), append(values, string(markersJSON))
	}
	if m.By != "" {
		values[0] = keyedFormat
		keys, values = append(keys, byKey), append(values, m.By)
	}
	if t.compact {
		values[0] = compactFormat
	}
	metadata := arrow.NewMetadata(keys, values)
	schema, err := columnar.NewSchema(arrow.NewSchema(t.fields, &metadata))
	if err != nil {
		return nil, "", err
	}
	var file bytes.Buffer
	w, err := columnar.NewWriter(&file, schema, true)
	if err != nil {
		return nil, "", err
	}
	if err := errors.Join(w.Write(columnar.Record{Schema: schema, Rows: 1, Columns: t.columns}), w.Close()); err != nil {
		return nil, "", err
	}
	return file.Bytes(), modelVersion(file.Bytes()), nil
}

// DecodeModel reads a model file and returns its version.
func DecodeModel(data []byte) (m *Model, version string, err error) {
	if m, err = decodeModel(data); err != nil {
		return nil, "", fmt.Errorf("not a usable model: %w", err)
	}
	return m, modelVersion(data), nil
}

func decodeModel(data []byte) (*Model, error) {
	if len(data) == 0 {
		return nil, errors.New("it is empty")
	}
	limits := fileLimits
	limits.DecodedBytes = 2*len(data) + 1<<20 // models are not compressed
	record, _, err := columnar.Decode(data, limits)
	if err != nil {
		return nil, err
	}
	metadata := record.Schema.Arrow.Metadata()
	format, ok := metadata.GetValue(formatKey)
	switch {
	case !ok:
		return nil, fmt.Errorf("it is Arrow data without %s in its metadata", formatKey)
	case format != modelFormat && format != keyedFormat && format != compactFormat:
		return nil, fmt.Errorf("its format is %.40q, and this otstream reads %q to %q (upgrade otstream)", format, modelFormat, compactFormat)
	case record.Rows != 1:
		return nil, fmt.Errorf("it has %d rows, not one", record.Rows)
	}
	m := new(Model)
	for key, into := range map[string]any{featuresKey: &m.Features, notesKey: &m.Notes, markersKey: &m.Markers} {
		text, found := metadata.GetValue(key)
		if !found && key == markersKey {
			continue
		}
		if err := json.Unmarshal([]byte(text), into); err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	t := tensorReader{record: record, compact: format == compactFormat}
	m.Map = t.readMap()
	if format != modelFormat {
		if m.By, _ = metadata.GetValue(byKey); m.By == "" && format == keyedFormat {
			return nil, fmt.Errorf("it is %s without %s in its metadata", keyedFormat, byKey)
		}
		m.Keys = t.readKeys(m.Features.Dims())
	}
	if t.readOptional(m); t.err != nil {
		return nil, t.err
	}
	return m, m.check()
}

func (m *Model) check() error {
	if m.Map == nil {
		return errors.New("the model has no map")
	}
	for _, c := range m.Features {
		if limit := DefaultLimits().Features; c.Width < 0 || c.Width > limit {
			return fmt.Errorf("the width of feature %q is %d, outside 0 to %d", c.Name, c.Width, limit)
		}
	}
	d := m.Features.Dims()
	if in, out := m.Map.Dims(); in != d || out != d {
		return fmt.Errorf("the model has %d features, but a map from %d to %d", d, in, out)
	}
	if m.Fill != nil && (len(m.Fill) != d || !simd.Finite(m.Fill)) {
		return fmt.Errorf("the model needs %d finite values to impute with", d)
	}
	if len(m.Markers) > textfile.MaxMarkers {
		return fmt.Errorf("%d markers of a missing value are %w of %d", len(m.Markers), ErrLimit, textfile.MaxMarkers)
	}
	if m.Deviations != nil && (len(m.Deviations) != d || !simd.Finite(m.Deviations) || slices.Min(m.Deviations) < 0) {
		return fmt.Errorf("the model needs %d finite deviations, none below 0", d)
	}
	if m.Target != nil {
		if err := m.Target.check(d); err != nil {
			return err
		}
	}
	return cmp.Or(m.checkLimit(), m.checkKeys())
}

func (m *Model) checkLimit() error {
	switch {
	case m.MaxMove == 0:
	case !(m.MaxMove > 0 && isFinite(m.MaxMove)):
		return fmt.Errorf("the limit on a move is %v, not a finite number above 0", m.MaxMove)
	case len(m.Deviations) != m.Features.Dims():
		return errors.New("the model limits moves, but lacks the target's deviations")
	}
	return nil
}
