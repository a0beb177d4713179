package topics

import (
	"slices"
	"strings"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// annotate adds a record's model and origin headers to its rows as columns. A header that
// the record lacks gives empty text, and a column that the rows have already stays as it is.
func annotate(batch *codec.Batch, record kafkaio.Record) (*codec.Batch, error) {
	var columns []codec.Values
	for _, c := range []struct{ name, header string }{{"otstream_model", delivery.HeaderModel}, {"otstream_origin", delivery.HeaderOrigin}} {
		if !slices.Contains(batch.Names(), c.name) {
			// A header is any bytes, and Arrow's text is UTF-8.
			text := strings.ToValidUTF8(record.Header(c.header), "?")
			columns = append(columns, codec.Values{Name: c.name, Data: slices.Repeat([]string{text}, batch.Rows())})
		}
	}
	return batch.Append(columns...)
}
