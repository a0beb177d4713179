package codec

import "fmt"

// Labels reads a column as Extraction.Complete reads labels, but for every row,
// with "" for a null. It returns nil if the batch has no such column.
func (b *Batch) Labels(column string) ([]string, error) {
	schema := b.record.Schema
	c, err := indexNames(columnNames(schema)).find(column)
	if err != nil || c < 0 {
		return nil, err
	}
	if !canLabel(&schema.Types[c]) {
		return nil, fmt.Errorf("column %q has the type %.200s, and not text, numbers or booleans", column, schema.Fields[c].Type.String())
	}
	rows := make([]int, b.Rows())
	for i := range rows {
		rows[i] = i
	}
	return readLabels(b.record, c, rows), nil
}
