package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"go.yaml.in/yaml/v3"
)

const (
	maxFileBytes = 1 << 20
	// maxDepth is one more than any key has, so that a misplaced key is named
	// in full. It also ends a cycle of aliases.
	maxDepth = 3
	// maxEntries bounds what aliases of aliases can expand to.
	maxEntries = 1000
)

func (l *loader) readFile(path string) {
	root, err := parseFile(path)
	if err != nil {
		l.fail(Setting{Origin: path}, "%v", err)
		return
	}
	if root != nil {
		w := fileWalk{loader: l, path: path, lines: map[string]int{}}
		w.section("", root, 1)
	}
}

var tabIndent = regexp.MustCompile(`(?m)^ *\t\s*\S`)

// parseFile returns the file's top mapping, or nil if the file sets nothing.
func parseFile(path string) (*yaml.Node, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("a config file may have at most %d bytes", maxFileBytes)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			if at := tabIndent.FindIndex(text); at != nil {
				line := 1 + bytes.Count(text[:at[0]], []byte("\n"))
				return nil, fmt.Errorf("line %d is indented with a tab, and YAML allows only spaces (%w)", line, err)
			}
			return nil, err
		}
		switch top := document.Content[0]; {
		case top.Tag == "!!null":
		case top.Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: expected lines of the form `key: value`", top.Line)
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts here; keep one", top.Line)
		default:
			root = top
		}
	}
}

type fileWalk struct {
	*loader
	path    string
	lines   map[string]int
	entries int
}

func (w *fileWalk) section(prefix string, mapping *yaml.Node, depth int) {
	for i := 0; i+1 < len(mapping.Content) && w.entries <= maxEntries; i += 2 {
		name, node := mapping.Content[i], resolve(mapping.Content[i+1])
		s := Setting{Key: prefix + name.Value, Value: node.Value, Origin: fmt.Sprintf("%s:%d", w.path, name.Line)}
		w.entries++
		switch first := w.lines[s.Key]; {
		case w.entries > maxEntries:
			w.fail(s, "a config file may have at most %d entries", maxEntries)
		case node.Kind == yaml.MappingNode && w.settings.Lookup(s.Key) != nil:
			w.fail(s, "takes a value, not further keys")
		case node.Kind == yaml.MappingNode && depth < maxDepth:
			w.section(s.Key+".", node, depth+1)
		case first != 0:
			w.fail(s, "already set on line %d", first)
		default:
			w.lines[s.Key] = name.Line
			w.leaf(s, node)
		}
	}
}

func (w *fileWalk) leaf(s Setting, node *yaml.Node) {
	switch {
	case node.Tag == "!!null":
	case node.Kind == yaml.SequenceNode:
		var items []string
		if node.Decode(&items) != nil {
			w.fail(s, "a list may hold only plain values")
			return
		}
		w.setList(s, items)
	default:
		// Decoding into a bool also accepts YAML 1.1's yes, no, on and off.
		var on bool
		if f := w.settings.Lookup(s.Key); f != nil && f.Value.Type() == "bool" && node.Decode(&on) == nil {
			s.Value = fmt.Sprint(on)
		}
		w.setPublic(s)
	}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
