package jsonevent

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/events"
)

// WithSchema returns the syntax of messages that follow a JSON Schema, and start after skip bytes.
// references holds the schemas that it refers to, by name. Messages are not validated: the
// schema only says which fields must stay integers.
func WithSchema(skip int, schema string, references map[string]string, limits columnar.Limits) (*Syntax, error) {
	w := walker{documents: map[string]any{}, numbers: map[string]bool{}, integers: map[string]bool{}, open: map[string]bool{}, limits: limits}
	var root any
	if err := json.Unmarshal([]byte(schema), &root); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	for name, text := range references {
		var document any
		if err := json.Unmarshal([]byte(text), &document); err != nil {
			return nil, fmt.Errorf("its reference %.80q is not JSON: %w", name, err)
		}
		w.documents[name] = document
	}
	if w.walk(root, root, ""); w.exhausted() {
		return nil, fmt.Errorf("its parts are %w of %d", columnar.ErrLimit, partsPerColumn*limits.Columns)
	}
	for name := range w.numbers {
		delete(w.integers, name)
	}
	return &Syntax{skip: skip, schema: schema, integers: w.integers}, nil
}

// partsPerColumn allows each field a reference, and a choice of several types.
const partsPerColumn = 8

type walker struct {
	documents         map[string]any
	integers, numbers map[string]bool
	open              map[string]bool // the references that are being followed
	parts             int
	limits            columnar.Limits
}

func (w *walker) exhausted() bool { return w.parts > partsPerColumn*w.limits.Columns }

// walk notes the types that part of a document gives to a name, which ends with a dot, and to those within it.
func (w *walker) walk(document, part any, name string) {
	const nameBytesPerPart = 128
	if w.parts += 1 + len(name)/nameBytesPerPart; w.exhausted() {
		return
	}
	if choices, isList := part.([]any); isList {
		for _, choice := range choices {
			w.walk(document, choice, name)
		}
	}
	switch part {
	case "integer":
		w.integers[strings.TrimSuffix(name, ".")] = true
	case "number":
		w.numbers[strings.TrimSuffix(name, ".")] = true
	}
	object, _ := part.(map[string]any)
	for _, keyword := range []string{"type", "items", "anyOf", "oneOf", "allOf"} {
		if inner, found := object[keyword]; found {
			w.walk(document, inner, name)
		}
	}
	properties, _ := object["properties"].(map[string]any)
	for key, inner := range properties {
		if !w.exhausted() {
			w.walk(document, inner, name+key+".")
		}
	}
	if ref, found := object["$ref"].(string); found && !w.open[ref] {
		file, pointer, _ := strings.Cut(ref, "#")
		if file != "" {
			document = w.documents[file]
		}
		inner := document
		for _, key := range strings.Split(pointer, "/")[1:] {
			outer, _ := inner.(map[string]any)
			inner = outer[key]
			w.parts++
		}
		w.open[ref] = true
		w.walk(document, inner, name)
		delete(w.open, ref)
	}
}

// Extend returns the schema of rows that have gained some fields.
func (x *Syntax) Extend(added []events.Added) (string, error) {
	var root map[string]any
	decoder := json.NewDecoder(strings.NewReader(x.schema))
	if decoder.UseNumber(); decoder.Decode(&root) != nil || root == nil {
		return "", errors.New("fields can be added only to a JSON Schema that is an object")
	}
	row := root
	if items, isArray := root["items"].(map[string]any); isArray {
		row = items
	}
	properties, _ := row["properties"].(map[string]any)
	if properties == nil {
		properties = map[string]any{}
	}
	for _, f := range added {
		name := map[events.Kind]string{events.Text: "string", events.Double: "number", events.Vector: "array"}[f.Kind]
		properties[f.Name] = map[string]any{"type": []string{"null", name}}
	}
	row["properties"] = properties
	text, err := json.Marshal(root)
	return string(text), err
}
