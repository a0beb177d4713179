package dataset

import (
	"slices"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
)

// surveyFiles is the most files of a table, evenly spread, whose columns are compared.
const surveyFiles = 8

// Features chooses the features of a source and a target, and warns of the columns of numbers that it leaves out.
func Features(source, target *Table, s codec.Selection) (codec.Features, error) {
	source.options.Names, target.options.Names = s.Features, s.Features
	from, err := source.columns()
	if err != nil {
		return nil, err
	}
	to, err := target.columns()
	if err != nil {
		return nil, err
	}
	features, err := codec.ChooseFeatures(from, to, s)
	if err != nil {
		if first, _ := source.First(); first != nil {
			err = first.Explain(err)
		}
		return nil, err
	}
	level := zap.WarnLevel
	if len(s.Features) > 0 {
		level = zap.InfoLevel // the user has chosen
	}
	for _, sentence := range codec.LeftOut(from, to, s, features) {
		source.log.Log(level, "not mapped: "+sentence)
	}
	return features, nil
}

// columns returns the columns of numbers that are not partition keys. One day's
// file may have only whole numbers, or nothing, where the others have readings.
func (t *Table) columns() (columns []codec.Column, _ error) {
	known := map[string]int{}
	n := min(len(t.Files), surveyFiles)
	for i := range n {
		f := t.Files[i*len(t.Files)/n]
		own, err := t.columnsOf(f)
		if err != nil {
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

// columnsOf returns the columns of a file's first batch, but reads on while one of them has had no value.
func (t *Table) columnsOf(f File) (columns []codec.Column, _ error) {
	err := t.read(f, func(p Piece) bool {
		own := p.Columns()
		if columns == nil {
			columns = own
		}
		more := false
		for i, c := range columns {
			if likeness(c) > 0 {
				continue
			}
			if j := slices.IndexFunc(own, func(o codec.Column) bool { return o.Name == c.Name }); j >= 0 {
				columns[i] = own[j]
			}
			more = more || likeness(columns[i]) == 0
		}
		return more && !f.isText() // text is surveyed whole when it is opened
	})
	return columns, err
}

// likeness ranks how much a column looks like a feature: floats, then integers,
// then what the reader marked as empty or as an id.
func likeness(c codec.Column) int {
	switch {
	case c != codec.Column{Name: c.Name, Width: c.Width, Integer: c.Integer, Caveat: c.Caveat, Nested: c.Nested}:
		return 0
	case c.Integer:
		return 1
	}
	return 2
}
