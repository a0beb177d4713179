package columnar

import (
	"io"

	flatbuffers "github.com/google/flatbuffers/go"
)

// Writer writes records of one schema as an IPC stream or an IPC file.
//
// A stream repeats the dictionaries before each record batch. A file can hold
// only one for each field, so they are merged and written last, which the
// format allows.
type Writer struct {
	w       io.Writer
	schema  *Schema
	written int

	indexed bool
	mergers []merger // by ordinal
	batches []int64  // the footer's blocks
}

// NewWriter starts an IPC file if indexed is set, and otherwise a stream.
func NewWriter(w io.Writer, schema *Schema, indexed bool) (*Writer, error) {
	out := &Writer{w: w, schema: schema, indexed: indexed}
	e := newEncoder()
	if indexed {
		e.add([]byte(fileMagic + "\x00\x00"))
		for _, t := range schema.dictionaries {
			out.mergers = append(out.mergers, merger{t: t})
		}
	}
	e.add(schema.frame)
	return out, out.flush(e)
}

// Write adds a record, whose types must be those of the writer's schema.
func (w *Writer) Write(r Record) (err error) {
	if !w.indexed {
		e := newEncoder()
		e.dictionaries(w.schema.Types, r.Columns)
		e.record(r)
		return w.flush(e)
	}
	r, err = r.mapDictionaries(func(t *Type, a Array) (_ Array, err error) {
		a.Values, err = w.mergers[t.ordinal].appendIndices(nil, t, Span{&a, 0, a.Len})
		return a, err
	})
	if err != nil {
		return err
	}
	e := newEncoder()
	w.batches = w.appendBlock(w.batches, e.record(r))
	return w.flush(e)
}

// Close ends the stream or file. It does not close the underlying writer.
func (w *Writer) Close() error {
	e := newEncoder()
	if !w.indexed {
		e.add(endOfStream)
		return w.flush(e)
	}
	none, _ := Concat(w.schema, nil)
	merged, err := none.mapDictionaries(func(t *Type, a Array) (Array, error) {
		values, err := w.mergers[t.ordinal].values()
		a.Children = []Array{values}
		return a, err
	})
	if err != nil {
		return err
	}
	var dictionaries []int64
	for _, b := range e.dictionaries(w.schema.Types, merged.Columns) {
		dictionaries = w.appendBlock(dictionaries, b)
	}
	footer := w.footer(dictionaries)
	e.add(endOfStream)
	e.add(footer)
	e.add(append(le.AppendUint32(nil, uint32(len(footer))), fileMagic...))
	return w.flush(e)
}

func (w *Writer) footer(dictionaries []int64) []byte {
	b := flatbuffers.NewBuilder(len(w.schema.frame))
	header, _ := rootTable(w.schema.frame[8:]).child(messageHeader)
	schema := embed(b, header)
	first, second := structs(b, dictionaries, blockBytes/8), structs(b, w.batches, blockBytes/8)
	b.StartObject(footerBatches + 1)
	b.PrependUOffsetTSlot(footerSchema, schema, 0)
	b.PrependUOffsetTSlot(footerDictionaries, first, 0)
	b.PrependUOffsetTSlot(footerBatches, second, 0)
	b.PrependInt16Slot(footerVersion, version5, 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}

func (w *Writer) appendBlock(blocks []int64, b block) []int64 {
	return append(blocks, int64(w.written+b.offset), int64(b.prefix), int64(b.body))
}

// flush writes and releases e.
func (w *Writer) flush(e *encoder) error {
	defer e.release()
	for _, chunk := range e.chunks {
		if _, err := w.w.Write(chunk); err != nil {
			return err
		}
	}
	w.written += e.size
	return nil
}
