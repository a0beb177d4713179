package parquetfile

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/otstream/otstream/internal/format/columnar"
)

const (
	rowGroupBytes = 16 << 20
	magic         = "PAR1"
)

// A Writer gathers records into row groups.
type Writer struct {
	w      io.Writer
	offset int64 // of the next byte
	stored *columnar.Schema
	plain  *columnar.Schema // as the library is given it
	leaves *schema.Schema
	footer *metadata.FileMetaDataBuilder
	groups int
	// firstLeaf is the place among the leaves of each column's first.
	firstLeaf []int

	pending []columnar.Record
	bytes   int
}

// NewWriter starts a file of records that have a schema.
func NewWriter(w io.Writer, stored *columnar.Schema) (_ *Writer, err error) {
	defer recoverPanic(&err)
	fields := stored.Arrow.Fields()
	nodes := make([]schema.Node, len(fields))
	for i, f := range fields {
		fields[i].Type = parquetType(f.Type)
		if isTextDictionary(f.Type) { // written as such, so that its order survives
			fields[i].Type = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: fields[i].Type}
		}
		if nodes[i], err = nodeFor(f); err != nil {
			return nil, fmt.Errorf("column %q has the type %v, which Parquet cannot hold (write .arrow instead)", f.Name, f.Type)
		}
	}
	s := &Writer{w: w, offset: int64(len(magic)), stored: stored, leaves: schema.NewSchema(rootOf(nodes...))}
	if s.plain, err = columnar.NewSchema(arrow.NewSchema(fields, nil)); err != nil {
		return nil, err
	}
	s.firstLeaf = make([]int, len(fields))
	for leaf := s.leaves.NumColumns() - 1; leaf >= 0; leaf-- {
		s.firstLeaf[s.leaves.Root().FieldIndexByField(s.leaves.ColumnRoot(leaf))] = leaf
	}
	s.footer = metadata.NewFileMetadataBuilder(s.leaves, parquet.NewWriterProperties(), nil)
	notes := stored.Arrow.Metadata()
	for i, key := range notes.Keys() {
		_ = s.footer.AppendKeyValueMetadata(key, notes.Values()[i]) // Parquet cannot hold one that is not UTF-8
	}
	encoded := base64.StdEncoding.EncodeToString(stored.Frame())
	// A file without an Arrow schema gets none, as readers take some types differently once there is one.
	if foreign := stored.Foreign; foreign != nil {
		if encoded = foreign.Encoded; encoded == "" && foreign.Fault != nil {
			return nil, fmt.Errorf("the input's Arrow schema cannot be rewritten for other columns: %w", foreign.Fault)
		}
	}
	if encoded != "" {
		if err := s.footer.AppendKeyValueMetadata(storedSchemaKey, encoded); err != nil {
			return nil, err
		}
	}
	_, err = io.WriteString(w, magic)
	return s, err
}

// Write appends a record, which must stay unchanged while the writer is Holding.
func (s *Writer) Write(r columnar.Record) (err error) {
	if r, err = r.Cast(s.plain); err != nil {
		return err
	}
	const perColumn = 128 // what a small batch costs to keep
	s.pending, s.bytes = append(s.pending, r), s.bytes+r.Size()+perColumn*len(r.Columns)
	if s.bytes < rowGroupBytes {
		return nil
	}
	return s.flush()
}

// Holding reports whether the writer still refers to records that it was given.
func (s *Writer) Holding() bool { return len(s.pending) > 0 }

func (s *Writer) flush() (err error) {
	defer recoverPanic(&err)
	if len(s.pending) > 0 && len(s.plain.Fields) > 0 {
		err = s.writeGroup()
	}
	s.pending, s.bytes = nil, 0
	return err
}

// Close writes the last row group and the footer.
func (s *Writer) Close() error {
	if err := s.flush(); err != nil {
		return err
	}
	footer, err := s.footer.Finish()
	if err != nil {
		return err
	}
	size, err := footer.WriteTo(s.w, nil)
	if err == nil {
		_, err = s.w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), magic...))
	}
	return err
}
