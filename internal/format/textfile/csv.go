package textfile

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/otstream/otstream/internal/format/columnar"
)

// sampleBytes is how much of a file decides its separator and its header.
const sampleBytes = 1 << 20

// csvLayout is how a file is split into cells.
type csvLayout struct {
	separator  rune
	bareCR     bool // lines end in a carriage return alone
	spaced     bool // a space follows each separator
	lazyQuotes bool // quotes occur inside unquoted cells
	headerLine int  // 0 for none
	unitsLine  int  // a row of units under the header
	totalLine  int  // the last row, if it is a spreadsheet's total
	names      []string
	numeric    []bool // whether a column mostly holds numbers, in the first rows
}

// OpenCSV reads a file of separated values, whatever their separator.
func OpenCSV(file *io.SectionReader, o Options) (*Reader, error) {
	text, err := o.decode(file)
	if err != nil {
		return nil, err
	}
	sample, err := io.ReadAll(io.LimitReader(text, sampleBytes))
	if err != nil {
		return nil, err
	}
	layout, err := sniff(sample, o)
	if err != nil {
		return nil, err
	}
	if len(layout.names) > o.MaxColumns {
		return nil, fmt.Errorf("%d columns are %w of %d", len(layout.names), columnar.ErrLimit, o.MaxColumns)
	}
	s, err := layout.survey(file, o)
	if errors.Is(err, csv.ErrBareQuote) {
		layout.lazyQuotes = true
		s, err = layout.survey(file, o)
	}
	if err == nil && s.totals == 1 && s.totalLine == s.lastLine && layout.endsInSum(file, o) {
		layout.totalLine = s.totalLine
		s, err = layout.survey(file, o)
	}
	if err != nil {
		return nil, err
	}
	if s.unread > 1 && 2*s.unread > s.rows {
		return nil, fmt.Errorf("most rows have more cells than the %d in the header on line %d, the first on line %d: %.60q "+
			"(check --separator and --header-line, and that every column has a name)", len(layout.names), layout.headerLine, s.firstUnread.line, s.firstUnread.unread)
	}
	// Spreadsheets leave unnamed, empty columns at the end.
	for n := len(layout.names); n > 1 && isJunk(layout.names[n-1:]) && !s.used[n-1]; n-- {
		layout.names, layout.numeric = layout.names[:n-1], layout.numeric[:min(len(layout.numeric), n-1)]
	}

	// Where cells are separated by semicolons, either mark is likely.
	mark := byte('.')
	if o.Separator = layout.separator; layout.separator == ';' {
		mark = 0
	}
	r := &Reader{options: o}
	if s.short > 0 {
		r.Warning = fmt.Sprintf("%d of %d rows have fewer cells than the header, the first on line %d. "+
			"Their last cells count as missing; if an earlier one was lost, their values are shifted into the wrong columns", s.short, s.rows, s.shortLine)
	}
	if r.schema, err = s.schema(layout.names, o, mark); err != nil {
		return nil, err
	}
	text, err = o.decode(file)
	r.next = layout.rows(text)
	return r, err
}

type csvSurvey struct {
	survey
	used []bool // whether a column holds more than junk

	totals, totalLine, lastLine int
	short, shortLine            int // rows that end before a named column, and the first
}

func (l *csvLayout) survey(file *io.SectionReader, o Options) (*csvSurvey, error) {
	text, err := o.decode(file)
	if err != nil {
		return nil, err
	}
	s := &csvSurvey{survey: survey{base: Spelling{}.withMissing(o.Missing)}, used: make([]bool, len(l.names))}
	next := l.rows(text)
	return s, s.read(func() (row, error) {
		row, err := next()
		for i := range row.cells {
			s.used[i] = s.used[i] || !isJunk(row.cells[i:i+1])
		}
		if isTotal(row.cells) {
			s.totals, s.totalLine = s.totals+1, row.line
		}
		if row.cells != nil && !isJunk(l.names[len(row.cells):]) {
			s.short, s.shortLine = s.short+1, cmp.Or(s.shortLine, row.line)
		}
		s.lastLine = max(s.lastLine, row.line)
		return row, err
	})
}

func isTotal(cells []string) bool {
	i := slices.IndexFunc(cells, func(cell string) bool { return cell != "" })
	return i >= 0 && slices.ContainsFunc([]string{"total", "totals", "grand total", "sum"}, func(word string) bool {
		return strings.EqualFold(strings.Trim(cells[i], " :"), word)
	})
}

// endsInSum reports whether some number in the last row is the sum of its column, but for rounding.
func (l *csvLayout) endsInSum(file *io.SectionReader, o Options) bool {
	const rounding = 0.01
	text, _ := o.decode(file) // as in the survey
	next, marks := l.rows(text), []byte(".,")
	sums, last := make([]float64, len(marks)*len(l.names)), make([]float64, len(marks)*len(l.names))
	for r, err := next(); err == nil; r, err = next() {
		for i := range last {
			sums[i], last[i] = sums[i]+last[i], 0
			if column := i / len(marks); column < len(r.cells) {
				last[i], _ = parseNumber(strings.TrimSpace(r.cells[column]), marks[i%len(marks)])
			}
		}
	}
	for i, v := range last {
		if math.Abs(v-sums[i]) < rounding*math.Abs(v) {
			return true
		}
	}
	return false
}

// rows yields the rows below the header, leaving out empty ones and repeats of the header.
func (l *csvLayout) rows(text io.Reader) func() (row, error) {
	next, numeric := l.records(text), map[string]bool{}
	for i, is := range l.numeric {
		if is {
			numeric[strings.ToLower(l.names[i])] = true
		}
	}
	return func() (row, error) {
		for {
			r, err := next()
			if err != nil {
				return row{}, err
			}
			n := min(len(r.cells), len(l.names))
			if r.line <= l.headerLine || isJunk(r.cells) || l.isHeader(r.cells[:n]) {
				continue
			}
			if l.isOtherHeader(r, numeric) {
				return row{}, fmt.Errorf("line %d is a header that has the columns of line %d in other places: %.60q (split the file there)",
					r.line, l.headerLine, strings.Join(r.cells, string(l.separator)))
			}
			if !isJunk(r.cells[n:]) || r.line == l.unitsLine || r.line == l.totalLine {
				return row{line: r.line, unread: strings.Join(r.cells, string(l.separator))}, nil
			}
			return row{line: r.line, cells: r.cells[:n]}, nil
		}
	}
}

func (l *csvLayout) isHeader(cells []string) bool {
	return slices.EqualFunc(cells, l.names, func(cell, name string) bool { return strings.Trim(cell, " \ufeff") == name }) &&
		slices.ContainsFunc(l.names, isWord)
}

// isOtherHeader reports whether a row has no numbers, and several of the numeric columns' names, some of them moved.
// A unit may be spelled as another column's name, so in the row of units one moved name is not enough.
func (l *csvLayout) isOtherHeader(r row, numeric map[string]bool) bool {
	if slices.ContainsFunc(r.cells, isNumber) {
		return false
	}
	names, moved := 0, 0
	for i, cell := range r.cells {
		if cell = strings.Trim(cell, " \ufeff"); !isBlank(cell) && numeric[strings.ToLower(cell)] {
			stays := i < len(l.names) && (cell == l.names[i] || strings.EqualFold(cell, l.names[i]) && !slices.Contains(l.names, cell))
			names, moved = names+1, moved+b2i(!stays)
		}
	}
	return names > 1 && moved > b2i(r.line == l.unitsLine)
}

// records yields every line's cells, which are valid until the next call.
func (l *csvLayout) records(text io.Reader) func() (row, error) {
	source := &rowReader{text: text, bareCR: l.bareCR}
	r := csv.NewReader(source)
	r.Comma, r.LazyQuotes, r.TrimLeadingSpace = l.separator, l.lazyQuotes, l.spaced
	r.FieldsPerRecord, r.ReuseRecord = -1, true
	return func() (row, error) {
		source.bytes = 0
		cells, err := r.Read()
		if err != nil {
			return row{}, err
		}
		line, _ := r.FieldPos(0)
		return row{line: line, cells: cells}, nil
	}
}

// rowReader bounds what is read for one row.
type rowReader struct {
	text   io.Reader
	bareCR bool
	bytes  int
}

func (r *rowReader) Read(p []byte) (int, error) {
	if r.bytes > maxRowBytes {
		return 0, errLongRow
	}
	n, err := r.text.Read(p)
	if r.bytes += n; r.bareCR {
		copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	}
	return n, err
}
