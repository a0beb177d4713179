// Package jsonevent is the syntax of JSON messages: an object, an array of
// objects, or objects one after another. It also reads the NaN and Infinity that
// Python writes. encoding/json does not, and cannot say where a value's bytes are.
package jsonevent

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/otstream/otstream/internal/format/events"
)

// Resembles reports whether a message starts as one of ours does.
func Resembles(message []byte) bool {
	s := scanner{data: message}
	first := s.at(s.start(0))
	return first == '{' || first == '['
}

// Scan implements events.Syntax.
func (x *Syntax) Scan(t *events.Table, message []byte) (err error) {
	s := scanner{t, message}
	i := s.start(x.skip)
	if s.at(i) != '[' {
		for first := true; err == nil && (first || i < len(message)); first = false {
			i, err = s.row(i)
		}
		return err
	}
	for i = s.space(i + 1); s.at(i) != ']'; {
		if i, err = s.row(i); err == nil {
			i, err = s.comma(i, ']')
		}
		if err != nil {
			return err
		}
	}
	if i = s.space(i + 1); i < len(message) {
		return s.expected("the end", i)
	}
	return nil
}

// A scanner's methods take the place of something, and return the place after it.
type scanner struct {
	table *events.Table
	data  []byte
}

// at returns a byte, or 0 past the end.
func (s *scanner) at(i int) byte {
	if uint(i) < uint(len(s.data)) {
		return s.data[i]
	}
	return 0
}

func (s *scanner) has(i int, text string) bool {
	return len(s.data)-i >= len(text) && string(s.data[i:i+len(text)]) == text
}

func (s *scanner) start(i int) int {
	const byteOrderMark = "\ufeff"
	if s.has(i, byteOrderMark) {
		i += len(byteOrderMark)
	}
	return s.space(i)
}

func (s *scanner) space(i int) int {
	const spaces = 1<<' ' | 1<<'\n' | 1<<'\t' | 1<<'\r'
	for c := s.at(i); c <= ' ' && uint64(spaces)>>c&1 != 0; c = s.at(i) {
		i++
	}
	return i
}

func (s *scanner) expected(what string, i int) error {
	if i >= len(s.data) {
		return fmt.Errorf("invalid JSON: it ends after %d bytes, where %s should follow", len(s.data), what)
	}
	return fmt.Errorf("invalid JSON at byte %d: expected %s, and found %q", i, what, s.data[i:min(i+16, len(s.data))])
}

// comma returns the place of a container's next member, or of its closing bracket.
func (s *scanner) comma(i int, closing byte) (int, error) {
	switch i = s.space(i); s.at(i) {
	case closing:
		return i, nil
	case ',':
		if i = s.space(i + 1); s.at(i) != closing {
			return i, nil
		}
		return i, s.expected("a value", i)
	}
	return i, s.expected("a comma or "+string(closing), i)
}

// row also passes the space after it.
func (s *scanner) row(i int) (int, error) {
	if s.at(i) != '{' {
		return i, s.expected("an object", i)
	}
	end, err := s.object(i, &s.table.Root, 1)
	if err != nil {
		return i, err
	}
	return s.space(end), s.table.EndRow(i, end)
}

// object only checks its members if parent is nil.
func (s *scanner) object(i int, parent *events.Field, depth int) (_ int, err error) {
	if depth > s.table.Limits.Nesting {
		return i, s.table.TooDeep()
	}
	likely := new(*events.Field)
	if parent != nil {
		likely = &parent.First
	}
	for i = s.space(i + 1); s.at(i) != '}'; {
		f := *likely
		if f != nil && s.has(i, f.Key) {
			i += len(f.Key)
		} else if f, i, err = s.key(i, parent); err != nil {
			return i, err
		} else {
			*likely = f
		}
		if f != nil {
			likely = &f.Next
		}
		i = s.space(i)
		if kind, bits, end := usualNumber(s.data, i); end > 0 && f != nil {
			err = s.table.Put(kind, bits, i, end, f.Column, 0)
			i = end
		} else {
			i, err = s.value(i, f, depth)
		}
		if err != nil {
			return i, err
		}
		if s.at(i) == ',' && s.at(i+1) == '"' {
			i++
		} else if i, err = s.comma(i, '}'); err != nil {
			return i, err
		}
	}
	return i + 1, nil
}

// key passes the colon too, which is part of a field's Key.
func (s *scanner) key(i int, parent *events.Field) (*events.Field, int, error) {
	if s.at(i) != '"' {
		return nil, i, s.expected("a key in double quotes", i)
	}
	quote, err := s.text(i)
	if err != nil {
		return nil, i, err
	}
	colon := s.space(quote)
	if s.at(colon) != ':' {
		return nil, i, s.expected("a colon", colon)
	}
	if parent == nil {
		return nil, colon + 1, nil
	}
	f, err := s.table.Child(parent, string(s.data[i:colon+1]), strings.ToValidUTF8(unquote(s.data[i:quote]), "\ufffd"))
	return f, colon + 1, err
}

// value only checks it if f is nil.
func (s *scanner) value(i int, f *events.Field, depth int) (end int, err error) {
	kind, bits := events.Text, uint64(0)
	switch c := s.at(i); {
	case c-'0' <= 9, c == '-' && s.at(i+1) != 'I':
		kind, bits, end, err = s.number(i)
	case c == '"':
		end, err = s.text(i)
	case c == '{':
		kind = events.Object
		end, err = s.object(i, f, depth+1)
	case c == '[':
		return s.array(i, f, depth+1)
	default:
		kind, bits, end, err = s.word(i)
	}
	if err != nil || f == nil {
		return end, err
	}
	return end, s.table.Put(kind, bits, i, end, f.Column, 0)
}

// array gives a Vector if it holds only numbers and nulls, and otherwise a Text.
func (s *scanner) array(i int, f *events.Field, depth int) (_ int, err error) {
	if depth > s.table.Limits.Nesting {
		return i, s.table.TooDeep()
	}
	from, mark, vector := i, s.table.Mark(), f != nil
	if vector {
		err = s.table.Put(events.Vector, 0, from, from, f.Column, 0)
	}
	for i = s.space(i + 1); err == nil && s.at(i) != ']'; {
		if vector = vector && strings.IndexByte(`{["tf`, s.at(i)) < 0; vector {
			i, err = s.value(i, &element, depth)
		} else {
			i, err = s.value(i, nil, depth)
		}
		if err == nil {
			i, err = s.comma(i, ']')
		}
	}
	switch {
	case err != nil || f == nil:
	case vector:
		s.table.EndVector(mark, i+1)
	default:
		s.table.DropFrom(mark)
		err = s.table.Put(events.Text, 0, from, i+1, f.Column, 0)
	}
	return i + 1, err
}

var element = events.Field{Column: events.NoColumn}

func (s *scanner) word(i int) (kind events.Kind, bits uint64, end int, err error) {
	for _, w := range words {
		if s.has(i, w.text) {
			return w.kind, w.bits, i + len(w.text), nil
		}
	}
	return 0, 0, i, s.expected("a value", i)
}

var words = [...]struct {
	text string
	kind events.Kind
	bits uint64
}{
	{"null", events.Null, 0}, {"true", events.Bool, 1}, {"false", events.Bool, 0},
	{"NaN", events.Double, 0x7ff8 << 48}, {"Infinity", events.Double, 0x7ff0 << 48}, {"-Infinity", events.Double, 0xfff0 << 48},
}

func (s *scanner) text(i int) (int, error) {
	for i++; ; i++ {
		switch c := s.at(i); {
		case c == '"':
			return i + 1, nil
		case c < ' ':
			return i, s.expected("the rest of a string", i)
		case c != '\\':
		case strings.IndexByte(`"\/bfnrt`, s.at(i+1)) >= 0:
			i++
		case s.at(i+1) == 'u' && i+6 <= len(s.data) && len(bytes.TrimLeft(s.data[i+2:i+6], "0123456789abcdefABCDEF")) == 0:
			i += 5
		default:
			return i, s.expected("an escape", i)
		}
	}
}
