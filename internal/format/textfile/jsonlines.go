package textfile

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/otstream/otstream/internal/format/columnar"
)

// OpenJSONLines reads a file with a JSON object on each line. The columns are
// all the keys, in the order of their first appearance.
func OpenJSONLines(file *io.SectionReader, o Options) (*Reader, error) {
	text, err := o.decode(file)
	if err != nil {
		return nil, err
	}
	keys := jsonKeys{places: map[string]int{}, limit: o.MaxColumns}
	s := survey{base: Spelling{JSON: true}.withMissing(o.Missing)}
	if err := s.read(keys.rows(text)); err != nil {
		return nil, err
	}
	if s.rows == 0 {
		return nil, errors.New("the file has no rows")
	}
	if 2*s.unread > s.rows {
		return nil, fmt.Errorf("most lines are not one whole JSON object each, the first being line %d: %.40q "+
			"(jq -c rewrites JSON that way)", s.firstUnread.line, s.firstUnread.unread)
	}
	r := &Reader{options: o, nestedKeys: s.nestedKeys}
	if r.schema, err = s.schema(keys.names, o, '.'); err != nil {
		return nil, err
	}
	text, err = o.decode(file)
	r.next = keys.rows(text)
	return r, err
}

type jsonKeys struct {
	names  []string
	places map[string]int
	limit  int
}

func (k *jsonKeys) rows(text io.Reader) func() (row, error) {
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 64<<10), maxRowBytes)
	var members, cells []string
	line := 0
	return func() (row, error) {
		for lines.Scan() {
			line++
			text := strings.Trim(lines.Text(), jsonSpace+"\ufeff\x00")
			if text == "" {
				continue
			}
			var ok bool
			if members, ok = splitObject(members[:0], text); ok {
				cells, ok = k.place(cells, members)
			}
			switch {
			case len(k.names) > k.limit:
				return row{}, fmt.Errorf("line %d: the keys are %w of %d", line, columnar.ErrLimit, k.limit)
			case !ok:
				return row{line: line, unread: text}, nil
			}
			return row{line: line, cells: cells}, nil
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return row{}, fmt.Errorf("line %d: %w", line+1, errLongRow)
		}
		return row{}, cmp.Or(lines.Err(), io.EOF)
	}
}

// place puts each member's value in its key's cell. It fails on a repeated key.
func (k *jsonKeys) place(cells, members []string) ([]string, bool) {
	cells = append(cells[:0], make([]string, len(k.names))...)
	for ; len(members) > 0; members = members[2:] {
		i, known := k.places[members[0]]
		if !known {
			name := strings.Clone(members[0])
			i, k.places[name] = len(k.names), len(k.names)
			k.names, cells = append(k.names, name), append(cells, "")
		}
		if cells[i] != "" {
			return cells, false
		}
		cells[i] = members[1]
	}
	return cells, true
}

const jsonSpace = " \t\r\n"

// splitObject appends each key of an object, and its value as written.
// encoding/json cannot do this, since Python writes NaN and Infinity.
func splitObject(members []string, text string) ([]string, bool) {
	if !strings.HasPrefix(text, "{") {
		return members, false
	}
	if text = text[1:]; strings.Trim(text, jsonSpace) == "}" {
		return members, true
	}
	for {
		key, end, rest := cutValue(text)
		if end != ':' || !strings.HasPrefix(key, `"`) || !isJSON(key) {
			return members, false
		}
		value, end, rest := cutValue(rest)
		if !isJSON(value) {
			return members, false
		}
		if members, text = append(members, unquoteJSON(key), value), rest; end != ',' {
			return members, end == '}' && rest == ""
		}
	}
}

// cutValue cuts text at the first of , : ] and } outside brackets and strings.
func cutValue(text string) (value string, end byte, rest string) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
		case depth > 0 && (c == ']' || c == '}'):
			depth--
		case depth == 0 && (c == ',' || c == ':' || c == ']' || c == '}'):
			return strings.Trim(text[:i], jsonSpace), c, text[i+1:]
		}
	}
	return "", 0, ""
}

var nonFinite = strings.NewReplacer("NaN", "null", "-Infinity", "null", "Infinity", "null")

func isJSON(value string) bool {
	return json.Valid([]byte(value)) || !strings.HasPrefix(value, `"`) && json.Valid([]byte(nonFinite.Replace(value)))
}

func unquoteJSON(quoted string) string {
	if len(quoted) >= 2 && !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	if json.Unmarshal([]byte(quoted), &text) != nil {
		return quoted
	}
	return text
}
