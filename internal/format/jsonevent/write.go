package jsonevent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/otstream/otstream/internal/format/events"
)

// Syntax is an events.Syntax. The zero value is that of messages without a schema.
type Syntax struct {
	skip   int // the bytes of a frame
	schema string
	// integers holds the dotted names that the schema allows integers for, and no other numbers.
	integers map[string]bool
}

// Class implements events.Syntax.
func (*Syntax) Class() string { return "json" }

// Text implements events.Syntax.
func (*Syntax) Text(old []byte, _ *events.Cell) string {
	if old[0] == '"' {
		return unquote(old)
	}
	return string(old)
}

func unquote(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // the scanner has checked it
	return text
}

// AppendNumber implements events.Syntax.
func (x *Syntax) AppendNumber(dst, _ []byte, _ *events.Cell, name string, v float64) ([]byte, error) {
	switch {
	case math.IsNaN(v):
		return append(dst, "null"...), nil
	case len(x.integers) == 0 || !x.integers[name]:
		return appendFloat(dst, v), nil
	case math.Abs(v) >= 1<<63:
		return nil, fmt.Errorf("the mapped value %v does not fit an integer of 64 bits", v)
	}
	return strconv.AppendInt(dst, int64(math.RoundToEven(v)), 10), nil
}

// AppendText implements events.Syntax.
func (*Syntax) AppendText(dst, _ []byte, _ *events.Cell, text string) ([]byte, error) {
	return appendQuoted(dst, text), nil
}

func appendQuoted(dst []byte, text string) []byte {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		quoted, _ := json.Marshal(text) // a string cannot fail
		return append(dst, quoted...)
	}
	return append(append(append(dst, '"'), text...), '"')
}

// AppendField implements events.Syntax.
func (*Syntax) AppendField(dst []byte, f *events.Added) []byte {
	if dst = bytes.TrimRight(dst[:len(dst)-1], " \t\r\n"); dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	switch dst = append(appendQuoted(dst, f.Name), ':'); {
	case f.Source != nil:
		dst = append(dst, f.Source...)
	case f.Kind == events.Text:
		dst = appendQuoted(dst, f.Text)
	case f.Null || math.IsNaN(f.Numbers[0]):
		dst = append(dst, "null"...)
	default:
		dst = appendFloat(dst, f.Numbers[0])
	}
	return append(dst, '}')
}
