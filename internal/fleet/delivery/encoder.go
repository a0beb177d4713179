package delivery

import (
	"bytes"
	"context"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/format/avroevent"
	"github.com/otstream/otstream/internal/format/registry"
)

// Encode returns each row of a batch as a message of a topic, in the decoder's format, which is JSON or Avro.
// It registers an Avro schema, and waits for the registry.
func (d *Decoder) Encode(ctx context.Context, topic string, batch *codec.Batch) ([][]byte, error) {
	if d.cfg.Messages.Format == "json" {
		return encodeJSON(batch)
	}
	record, err := recordOf(batch)
	if err != nil {
		return nil, err
	}
	schema, appendRow, err := avroevent.Encode(record)
	if err != nil {
		return nil, err
	}
	id, err := d.schemas.register(ctx, topic, registry.Schema{Text: schema})
	if err != nil {
		return nil, err
	}
	rows := make([][]byte, record.Rows)
	for i := range rows {
		rows[i] = appendRow(make([]byte, registry.FrameBytes), i)
		registry.SetID(rows[i], id)
	}
	return rows, nil
}

func encodeJSON(batch *codec.Batch) ([][]byte, error) {
	var lines bytes.Buffer
	w, err := codec.NewWriter("JSON messages", &lines, "jsonl")
	if err == nil {
		err = w.Write(batch)
	}
	if err == nil {
		err = w.Commit()
	}
	if err != nil {
		return nil, err
	}
	return bytes.Split(lines.Bytes(), []byte("\n"))[:batch.Rows()], nil
}
