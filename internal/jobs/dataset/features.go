package dataset

import (
	"slices"

	"github.com/otstream/otstream/codec"
)

// surveyFiles is the most files of a table, evenly spread, whose columns are compared.
const surveyFiles = 8

// Features chooses the features of a source and a target.
func Features(source, target *Table, s codec.Selection) (codec.Features, error) {
	from, err := source.columns()
	if err != nil {
		return nil, err
	}
	to, err := target.columns()
	if err != nil {
		return nil, err
	}
	return codec.ChooseFeatures(from, to, s)
}

// columns returns the columns of numbers that are not partition keys. One day's
// file may have only whole numbers, or nothing, where the others have readings.
func (t *Table) columns() (columns []codec.Column, _ error) {
	known := map[string]int{}
	n := min(len(t.Files), surveyFiles)
	for i := range n {
		f := t.Files[i*len(t.Files)/n]
		var own []codec.Column
		if err := t.read(f, func(p Piece) bool { own = p.Columns(); return false }); err != nil {
			return nil, err
		}
		keys := f.keys()
		for _, c := range own {
			switch j, found := known[c.Name]; {
			case slices.ContainsFunc(keys, func(k key) bool { return k.name == c.Name }):
			case !found || i == 0: // a name that one file repeats is for ChooseFeatures to refuse
				known[c.Name], columns = len(columns), append(columns, c)
			case likeness(c) > likeness(columns[j]):
				columns[j] = c
			}
		}
	}
	return columns, nil
}

// likeness ranks how much a column looks like a feature: floats, then integers,
// then what the reader marked as empty or as an id.
func likeness(c codec.Column) int {
	switch c {
	case codec.Column{Name: c.Name, Width: c.Width}:
		return 2
	case codec.Column{Name: c.Name, Width: c.Width, Integer: true}:
		return 1
	}
	return 0
}
