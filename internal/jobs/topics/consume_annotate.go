package topics

import (
	"slices"
	"strings"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/delivery"
)

// annotate adds each record's model and origin headers to its rows as columns. A header that
// the record lacks gives empty text, and a column that the rows have already stays as it is.
func annotate(batch *codec.Batch, m *delivery.Message) (*codec.Batch, error) {
	var columns []codec.Values
	for _, c := range []struct{ name, header string }{{"otstream_model", delivery.HeaderModel}, {"otstream_origin", delivery.HeaderOrigin}} {
		if !slices.Contains(batch.Names(), c.name) {
			var texts []string
			for part := range m.Parts() {
				// A header is any bytes, and Arrow's text is UTF-8.
				rows, _ := part.Size()
				texts = append(texts, slices.Repeat([]string{strings.ToValidUTF8(part.Record().Header(c.header), "?")}, rows)...)
			}
			columns = append(columns, codec.Values{Name: c.name, Data: texts})
		}
	}
	return batch.Append(columns...)
}
