package delivery

import (
	"context"
	"iter"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A Decoder turns the records of any topic into messages, in the format that the
// settings name. It is safe for concurrent use.
type Decoder struct {
	cfg *config.Config
}

// NewDecoder returns the decoder for some settings.
func NewDecoder(cfg *config.Config) *Decoder { return &Decoder{cfg: cfg} }

// Messages returns a message for each of a partition's records. Bad input is a
// fault of its own message, which Batch returns. It fails only if ctx has ended.
func (d *Decoder) Messages(ctx context.Context, records []kafkaio.Record) ([]*Message, error) {
	messages := make([]*Message, len(records))
	for i, record := range records {
		messages[i] = NewMessage(record, &d.cfg.Limits)
	}
	return messages, nil
}

// Each is Messages for a sequence of records, such as Client.ReadToEnd. An error is yielded last.
func (d *Decoder) Each(ctx context.Context, records iter.Seq2[kafkaio.Record, error]) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		for record, err := range records {
			var messages []*Message
			if err == nil {
				messages, err = d.Messages(ctx, []kafkaio.Record{record})
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(messages[0], nil) {
				return
			}
		}
	}
}
