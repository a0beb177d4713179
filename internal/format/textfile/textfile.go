// Package textfile reads and writes CSV, TSV and JSON Lines.
//
// A file is read twice: once to learn what each column holds, and once for its
// rows. Every column is yielded as the text that was in the file, with a
// [Spelling] in its metadata that says how to read that text as values. So
// what passes from one text file to another is never respelled, and a cell that
// is no number spoils only its own row.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/otstream/otstream/internal/format/columnar"
)

// Options settles what a file leaves open. The zero value works each out.
type Options struct {
	Missing    []string
	Separator  rune
	Decimal    byte
	HeaderLine int // from 1, or -1 for none
	Encoding   string
	Names      []string // that the header is known to have
	Aligned    bool     // any run of spaces separates cells

	MaxColumns            int
	BatchRows, BatchBytes int
}

// maxRowBytes bounds one row of a file.
const maxRowBytes = 16 << 20

var errLongRow = fmt.Errorf("a row is %w of %d bytes (is a quote left open?)", columnar.ErrLimit, maxRowBytes)

// UnreadColumn is added, last, to a file with lines that do not fit its
// columns. It holds those lines, and is null for all others.
const UnreadColumn = "otstream_unread"

// row is a line's cells, an empty one being null, or else its unread text.
type row struct {
	line   int
	cells  []string
	unread string
}

// Reader yields a text file's rows.
type Reader struct {
	Warning string // what may have been misread, if anything

	options Options
	schema  *columnar.Schema
	next    func() (row, error)

	nestedKeys int
}

// Schema returns the schema of every record.
func (r *Reader) Schema() *columnar.Schema { return r.schema }

// Next returns some rows, or io.EOF.
func (r *Reader) Next() (columnar.Record, error) {
	columns := make([]columnar.Strings, len(r.schema.Fields))
	record := columnar.Record{Schema: r.schema}
	for size := 0; size < r.options.BatchBytes && record.Rows < r.options.BatchRows; record.Rows++ {
		row, err := r.next()
		if errors.Is(err, io.EOF) && record.Rows > 0 {
			break
		}
		if err != nil {
			return columnar.Record{}, err
		}
		size += 4 * r.nestedKeys
		for i := range columns {
			cell := ""
			if row.unread != "" && i == len(columns)-1 {
				cell = row.unread
			} else if i < len(row.cells) {
				cell = row.cells[i]
			}
			size += 4 + len(cell)
			appendCell(&columns[i], cell)
		}
	}
	for i := range columns {
		record.Columns = append(record.Columns, openObjects(r.schema.Fields[i], columns[i].Array()))
	}
	return record, nil
}

// appendCell adds a cell, an empty one being null.
func appendCell(column *columnar.Strings, cell string) {
	if cell == "" {
		column.AppendNull()
	} else {
		column.Append(cell)
	}
}

// decode returns the file from its start, as UTF-8 without a byte-order mark.
func (o Options) decode(file *io.SectionReader) (io.Reader, error) {
	charset := encoding.Nop
	if o.Encoding != "" {
		var err error
		if charset, err = htmlindex.Get(o.Encoding); err != nil {
			return nil, fmt.Errorf("%q is not a known encoding, such as utf-8 or windows-1252", o.Encoding)
		}
	}
	return transform.NewReader(unpack(file), unicode.BOMOverride(charset.NewDecoder())), nil
}

func checkText(line int, texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) || isWide(text) {
			return fmt.Errorf("line %d: %.40q is not UTF-8 text (name the file's encoding, as in --encoding windows-1252)", line, text)
		}
	}
	return nil
}

// isWide recognises UTF-16 without its mark by its zeros. They come singly, unlike those that a logger leaves when it loses power.
func isWide(text string) bool {
	return strings.Count(text, "\x00") > len(text)/3 && !strings.Contains(text, "\x00\x00")
}

// survey is what the first reading learns.
type survey struct {
	base         Spelling // what all columns share
	profiles     []profile
	rows, unread int
	nestedKeys   int
	firstUnread  row
}

func (s *survey) read(next func() (row, error)) error {
	for {
		row, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if s.rows++; row.unread != "" {
			if s.unread++; s.unread == 1 {
				s.firstUnread = row
			}
		}
		if err := errors.Join(checkText(row.line, row.unread), checkText(row.line, row.cells...)); err != nil {
			return err
		}
		for i, cell := range row.cells {
			if i == len(s.profiles) {
				s.profiles = append(s.profiles, profile{})
			}
			p := &s.profiles[i]
			if p.add(&s.base, cell); s.base.JSON && !p.tooLarge {
				p.tooLarge = !p.addObject(&s.base, cell, 1, &s.nestedKeys)
			}
		}
	}
}

// schema describes the columns. mark is the decimal mark to assume where
// nothing in the file decides it, or 0 to assume none.
func (s *survey) schema(names []string, o Options, mark byte) (*columnar.Schema, error) {
	profiles := append(s.profiles, make([]profile, max(0, len(names)-len(s.profiles)))...)
	commas, points := 0, 0
	for _, p := range profiles {
		commas, points = commas+p.comma.proofs, points+p.point.proofs
	}
	switch {
	case o.Decimal != 0:
		mark = o.Decimal
	case commas > points:
		mark = ','
	case points > commas:
		mark = '.'
	}
	var fields []arrow.Field
	spell := func(p *profile) Spelling { return p.spelling(s.base, mark, o.Decimal != 0, points+commas > 0) }
	for i, name := range names {
		fields = append(fields, profiles[i].field(name, spell))
	}
	if s.unread > 0 {
		fields = append(fields, Spelling{Kind: Unread}.field(UnreadColumn))
	}
	metadata := arrow.NewMetadata([]string{dialectKey}, []string{dialect{o.Separator, mark}.String()})
	return columnar.NewSchema(arrow.NewSchema(fields, &metadata))
}

// dialectKey marks a schema whose columns are still as a text file had them.
const dialectKey = "otstream.dialect"

type dialect struct {
	separator rune
	mark      byte
}

func (d dialect) String() string { return string([]rune{rune(d.mark), d.separator}) }

func dialectOf(s *columnar.Schema) (d dialect, ok bool) {
	text, _ := s.Arrow.Metadata().GetValue(dialectKey)
	if runes := []rune(text); len(runes) == 2 {
		return dialect{runes[1], byte(runes[0])}, true
	}
	return dialect{}, false
}
