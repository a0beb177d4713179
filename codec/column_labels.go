package codec

import "fmt"

// Labels reads a column as Extraction.Complete reads labels, but for every row,
// with "" for a null. It returns nil if the batch has no such column.
func (b *Batch) Labels(column string) ([]string, error) { return b.readAll(column, b.readLabels) }

// Keys is Labels for a column of keys or ids, which are spelled as by Extraction.Keys and have no markers.
func (b *Batch) Keys(column string) ([]string, error) {
	return b.readAll(column, func(c int, rows []int) []string { return readKeys(b.asItCame().table(), c, rows) })
}

// Has reports whether a column, or a member of a struct, answers to a name.
func (b *Batch) Has(name string) bool {
	c, err := memoOf(b.record.Schema).flat().index.find(name)
	return c >= 0 || err != nil
}

func (b *Batch) readAll(column string, read func(column int, rows []int) []string) ([]string, error) {
	flat := memoOf(b.record.Schema).flat()
	c, err := flat.index.find(column)
	if err != nil || c < 0 {
		return nil, err
	}
	if !canLabel(flat.types[c]) {
		return nil, fmt.Errorf("column %q has the type %.200s, and not text, numbers or booleans", column, flat.fields[c].Type.String())
	}
	rows := make([]int, b.Rows())
	for i := range rows {
		rows[i] = i
	}
	return read(c, rows), nil
}
