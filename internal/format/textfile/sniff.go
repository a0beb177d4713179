package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const sampleRows = 200

// sniff finds the separator and the header. The right separator is the one
// that uncovers the most numbers, and then the most columns.
func sniff(sample []byte, o Options) (csvLayout, error) {
	separators := []rune{'\t', ';', ',', '|'} // in a tie, the rarer in text wins
	if o.Separator != 0 {
		separators = []rune{o.Separator}
	}
	var best csvLayout
	var bestScore []int
	var bestErr error
	bareCR := bytes.Count(sample, []byte("\r")) > 2*bytes.Count(sample, []byte("\n"))
	for _, separator := range separators {
		if o.Separator == 0 && separator != ',' && separator != ';' && !bytes.ContainsRune(sample, separator) {
			continue
		}
		l := csvLayout{separator: separator, bareCR: bareCR, spaced: o.Aligned, lazyQuotes: true}
		rows := l.sample(sample)
		err := l.findHeader(rows, o)
		if l.hasRowNames(sample, rows) {
			l.names = slices.Insert(l.names, 0, "")
		}
		below := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.line <= l.headerLine })
		l.numeric = numericColumns(below)
		l.numeric = l.numeric[:min(len(l.numeric), len(l.names))]
		if score := []int{l.countNumbers(rows), len(l.names), b2i(separator == ',' && len(l.names) == 1)}; slices.Compare(score, bestScore) > 0 {
			best, bestScore, bestErr = l, score, err
		}
	}
	best.lazyQuotes = false
	return best, cmp.Or(checkText(max(1, best.headerLine), best.names...), bestErr)
}

// hasRowNames recognises R's write.table, whose header has no cell above the rows' names. Nothing else puts
// quotes around a row's first number and not around the others, so a name that is lacking elsewhere is not taken for this.
func (l *csvLayout) hasRowNames(sample []byte, rows []row) bool {
	if l.headerLine == 0 || usualWidth(rows) != len(l.names)+1 {
		return false
	}
	separator, lines := regexp.QuoteMeta(string(l.separator)), bytes.SplitN(sample, []byte("\n"), l.headerLine+2)
	named, _ := regexp.Match(`^"\d+"(`+separator+`.*)?`+separator+`-?\d`, lines[min(l.headerLine, len(lines)-1)])
	return named
}

func b2i(b bool) int {
	if b {
		return 1
	}
	return 0
}

// sample returns the first rows that are not empty.
func (l *csvLayout) sample(sample []byte) (rows []row) {
	next := l.records(bytes.NewReader(sample))
	for len(rows) < sampleRows {
		r, err := next()
		if err != nil {
			break
		}
		if !isJunk(r.cells) {
			rows = append(rows, row{line: r.line, cells: slices.Clone(r.cells)})
		}
	}
	return rows
}

func (l *csvLayout) countNumbers(rows []row) (n int) {
	for _, r := range rows {
		if r.line > l.headerLine && isJunk(r.cells[min(len(r.cells), len(l.names)):]) {
			n += count(r.cells, isNumber)
		}
	}
	return n
}

func count(cells []string, is func(string) bool) (n int) {
	for _, cell := range cells {
		n += b2i(is(cell))
	}
	return n
}

func isNumber(cell string) bool {
	cell = strings.TrimSpace(cell)
	return scanNumber(cell, '.') != 0 || scanNumber(cell, ',') != 0
}

func isWord(cell string) bool { return !isJunk([]string{cell}) && !isNumber(cell) }

// findHeader sets the header's line and the names. It sets the names even when it fails.
func (l *csvLayout) findHeader(rows []row, o Options) (err error) {
	line := o.HeaderLine
	if len(rows) == 0 {
		return errors.New("the file has no header and no rows")
	}
	var header row
	switch i := slices.IndexFunc(rows, func(r row) bool { return r.line == line }); {
	case line < 0:
		for k := range usualWidth(rows) {
			l.names = append(l.names, strconv.Itoa(k))
		}
		return nil
	case line > 0 && i < 0:
		return fmt.Errorf("line %d, given as the header, is empty or not among the first %d rows", line, sampleRows)
	case line > 0:
		header = rows[i]
	default:
		header, err = guessHeader(rows, o.Names)
	}
	l.headerLine, l.unitsLine = header.line, unitsLine(rows, header.line)
	l.spaced = l.spaced || l.separator != '\t' && len(header.cells) > 1 &&
		count(header.cells[1:], func(cell string) bool { return strings.HasPrefix(cell, ` "`) }) > 0
	for i, cell := range header.cells {
		if cell = strings.TrimSpace(cell); l.spaced {
			cell = strings.Trim(cell, `"`)
		}
		if i == 0 {
			cell = strings.TrimPrefix(cell, "# ") // as NumPy writes a header
		}
		l.names = append(l.names, cell)
	}
	return err
}

// unitsLine returns the line of a lone row between the header and the data
// that has words where the data has numbers, or 0.
func unitsLine(rows []row, headerLine int) int {
	first := firstData(rows)
	if first < 2 || first == len(rows) || rows[first-2].line != headerLine || count(rows[first-1].cells, isNumber) > 0 {
		return 0
	}
	units, data := rows[first-1].cells, rows[first].cells
	for i := range min(len(units), len(data)) {
		if isNumber(data[i]) && !isBlank(strings.TrimSpace(units[i])) {
			return rows[first-1].line
		}
	}
	return 0
}

// usualWidth returns the commonest number of cells, the larger in a tie.
func usualWidth(rows []row) (width int) {
	seen := map[int]int{}
	for _, r := range rows {
		n := len(r.cells)
		if seen[n]++; seen[n] > seen[width] || seen[n] == seen[width] && n > width {
			width = n
		}
	}
	return width
}

// guessHeader picks the header among the rows above the first row of data, so
// that titles and comments are passed over. If some of those rows, or that one, have the known names, it is one of them.
func guessHeader(rows []row, known []string) (row, error) {
	first := firstData(rows)
	hasKnown := func(r row) bool { return len(known) > 0 && hasAll(r.cells, known) }
	if first < len(rows) && hasKnown(rows[first]) {
		return rows[first], nil
	}
	width := usualWidth(rows[min(first, len(rows)-1):])
	var best row
	var bestScore []int
	block := 0 // of two equal rows the first is the header and the second its units, unless a gap parts them
	for i, r := range rows[:first] {
		if i > 0 && r.line > rows[i-1].line+1 {
			block++
		}
		cells := r.cells[:min(width, len(r.cells))]
		filled, distinct := count(cells, isWord)+count(cells, isNumber), slices.Compact(slices.Sorted(slices.Values(cells)))
		score := []int{
			b2i(hasKnown(r)), b2i(2*filled > width), b2i(len(r.cells) == width), count(distinct, isWord), count(cells, isNumber),
			b2i(!strings.HasPrefix(r.cells[0], "#") && !strings.HasSuffix(r.cells[0], ":")), block,
		}
		if slices.Compare(score, bestScore) > 0 {
			best, bestScore = r, score
		}
	}
	if first < len(rows) && (first == 0 || bestScore[0]+bestScore[1] == 0) && isCounting(rows[first].cells) {
		return rows[first], nil
	}
	if first == 0 {
		if advice := Advice(rows[0].cells[len(rows[0].cells)-1]); advice != "" {
			return rows[0], fmt.Errorf("line %d: %s", rows[0].line, advice)
		}
		return rows[0], fmt.Errorf("line %d holds numbers where the header should be "+
			"(pass --header-line %[1]d if they are names, or -1 if there is no header)", rows[0].line)
	}
	return best, nil
}

// hasAll reports whether each name is among the cells, but for case and spaces.
func hasAll(cells, names []string) bool {
	has := map[string]bool{}
	for _, cell := range cells {
		has[strings.ToLower(strings.TrimSpace(cell))] = true
	}
	return count(names, func(name string) bool { return has[strings.ToLower(strings.TrimSpace(name))] }) == len(names)
}

// numericColumns reports of each column whether most rows have a number there.
func numericColumns(rows []row) (numeric []bool) {
	var numbers []int
	for _, r := range rows {
		for i, cell := range r.cells {
			if i == len(numbers) {
				numbers, numeric = append(numbers, 0), append(numeric, false)
			}
			numbers[i] += b2i(isNumber(cell))
			numeric[i] = 2*numbers[i] > len(rows)
		}
	}
	return numeric
}

// firstData returns the first row that has numbers, and no words, in the
// columns that mostly hold numbers further down.
func firstData(rows []row) int {
	numeric, columns := numericColumns(rows[len(rows)/2:]), 0
	for _, is := range numeric {
		columns += b2i(is)
	}
	for k, r := range rows {
		fits, words := 0, 0
		for i, cell := range r.cells[:min(len(r.cells), len(numeric))] {
			if numeric[i] {
				fits, words = fits+b2i(isNumber(cell)), words+b2i(isWord(cell) && (k == 0 || !isBlank(strings.TrimSpace(cell))))
			}
		}
		if 2*fits > columns && words == 0 {
			return k
		}
	}
	return min(len(rows), 1+len(rows)/2)
}

// isCounting recognises 0, 1, 2 and so on, which is how pandas names the columns of an array.
func isCounting(cells []string) bool {
	next := 0
	for _, cell := range cells {
		if isNumber(cell) {
			if strings.TrimSpace(cell) != strconv.Itoa(next) {
				return false
			}
			next++
		}
	}
	return next > 1
}
