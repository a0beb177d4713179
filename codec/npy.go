package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/textfile"
)

// A .npy file is the magic, a version, the header's length, a Python dict that
// gives the type, order and shape, and then the numbers.
const (
	npyMagic       = "\x93NUMPY"
	npyColumn      = "features"
	npyHeaderBytes = 128 // as written, with all before it
)

var (
	npyDescr   = regexp.MustCompile(`['"]descr['"]: *['"]([<>|=])(\w+)['"]`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]: *True`)
	npyShape   = regexp.MustCompile(`['"]shape['"]: *\((\d+), *(\d*),?\)`)
	npyTypes   = map[string]arrow.DataType{
		"f2": arrow.FixedWidthTypes.Float16, "f4": arrow.PrimitiveTypes.Float32, "f8": arrow.PrimitiveTypes.Float64,
		"i1": arrow.PrimitiveTypes.Int8, "i2": arrow.PrimitiveTypes.Int16,
		"i4": arrow.PrimitiveTypes.Int32, "i8": arrow.PrimitiveTypes.Int64,
		"u1": arrow.PrimitiveTypes.Uint8, "u2": arrow.PrimitiveTypes.Uint16,
		"u4": arrow.PrimitiveTypes.Uint32, "u8": arrow.PrimitiveTypes.Uint64,
	}
)

type npySource struct {
	data               *io.SectionReader
	schema             *columnar.Schema
	rows, width, size  int // size is a number's
	fortran, bigEndian bool
	next               int
}

func openNPY(file *io.SectionReader, _ textfile.Options) (source, error) {
	header, err := readNPYHeader(file)
	if err != nil {
		return nil, err
	}
	descr, shape := npyDescr.FindStringSubmatch(header), npyShape.FindStringSubmatch(header)
	if descr == nil || shape == nil || npyTypes[descr[2]] == nil {
		return nil, fmt.Errorf("only floats or integers in one or two dimensions can be read, and this array is %.120q", strings.TrimSpace(header))
	}
	typ := npyTypes[descr[2]]
	s := &npySource{width: 1, size: typ.(arrow.FixedWidthDataType).Bytes()}
	s.fortran, s.bigEndian = npyFortran.MatchString(header), descr[1] == ">"
	s.rows, _ = strconv.Atoi(shape[1]) // too large a number is clamped, and refused below
	if shape[2] != "" {
		if s.width, _ = strconv.Atoi(shape[2]); s.width < 1 || s.width > fileLimits.Columns {
			return nil, fmt.Errorf("the array has %d columns, outside 1 to %d", s.width, fileLimits.Columns)
		}
		typ = arrow.FixedSizeListOf(int32(s.width), typ)
	}
	start, _ := file.Seek(0, io.SeekCurrent)
	s.data = io.NewSectionReader(file, start, file.Size()-start)
	if bytes, row := int(s.data.Size()), s.width*s.size; bytes%row != 0 || bytes/row != s.rows {
		return nil, fmt.Errorf("the header promises %d rows of %d bytes, but %d bytes follow it", s.rows, row, bytes)
	}
	s.schema, err = columnar.NewSchema(arrow.NewSchema([]arrow.Field{{Name: npyColumn, Type: typ, Nullable: true}}, nil))
	return s, err
}

func readNPYHeader(file io.Reader) (string, error) {
	var start, length [8]byte
	if _, err := io.ReadFull(file, start[:]); err != nil || !bytes.HasPrefix(start[:], []byte(npyMagic)) {
		return "", errors.New("not a NumPy array file")
	}
	lengthBytes := 4
	if start[len(npyMagic)] == 1 {
		lengthBytes = 2
	}
	_, err := io.ReadFull(file, length[:lengthBytes])
	n := binary.LittleEndian.Uint64(length[:])
	if err == nil && n <= math.MaxUint16 {
		header := make([]byte, n)
		if _, err = io.ReadFull(file, header); err == nil {
			return string(header), nil
		}
	}
	return "", errors.New("the array's header is cut short or damaged")
}

func (s *npySource) Schema() *columnar.Schema { return s.schema }

func (s *npySource) Next() (columnar.Record, error) {
	n := min(s.rows-s.next, rowsPerBatch(1, s.width*s.size))
	if n == 0 {
		return columnar.Record{}, io.EOF
	}
	values, err := s.read(n)
	if err != nil {
		return columnar.Record{}, fmt.Errorf("read row %d: %s", s.next, err.Error())
	}
	s.next += n
	for i := 0; s.bigEndian && i < len(values); i += s.size {
		slices.Reverse(values[i : i+s.size])
	}
	column := columnar.Array{Len: n * s.width, Values: values}
	if s.schema.Types[0].IsList() {
		column = columnar.Array{Len: n, Children: []columnar.Array{column}}
	}
	return columnar.Record{Schema: s.schema, Rows: n, Columns: []columnar.Array{column}}, nil
}

// read returns the next n rows, row after row.
func (s *npySource) read(n int) ([]byte, error) {
	values := make([]byte, n*s.width*s.size)
	if !s.fortran {
		_, err := io.ReadFull(s.data, values)
		return values, err
	}
	column := make([]byte, n*s.size)
	for k := range s.width {
		if got, err := s.data.ReadAt(column, int64((k*s.rows+s.next)*s.size)); got < len(column) {
			return nil, err
		}
		for i := range n {
			copy(values[(i*s.width+k)*s.size:], column[i*s.size:][:s.size])
		}
	}
	return values, nil
}

// npySink writes all columns side by side as one matrix of floats.
type npySink struct {
	out    *output
	number arrow.Type
	flat   bool // it is the one-dimensional array that was read
	plan   *plan
	rows   int
}

func createNPY(out *output, schema *columnar.Schema) (sink, error) {
	s := &npySink{out: out, number: arrow.FLOAT64}
	s.flat = len(schema.Fields) == 1 && schema.Fields[0].Name == npyColumn && !schema.Types[0].IsList()
	_, err := out.Write(make([]byte, npyHeaderBytes))
	return s, err
}

func (s *npySink) start(r columnar.Record) (err error) {
	columns := Features((&Batch{record: r}).Columns())
	for i, f := range r.Schema.Fields {
		if i == len(columns) || columns[i].Name != f.Name {
			return fmt.Errorf("column %q has the type %v, but a .npy file holds only numbers", f.Name, f.Type)
		}
	}
	if s.plan, err = planFor(r.Schema, columns, ""); err != nil {
		return err
	}
	sites := s.plan.sites
	if len(sites) > 0 && !slices.ContainsFunc(sites, func(t site) bool { return t.number != sites[0].number }) {
		s.number = sites[0].outputNumber()
	}
	return nil
}

func (s *npySink) Write(r columnar.Record) error {
	if s.plan == nil {
		if err := s.start(r); err != nil {
			return err
		}
	}
	e := Extraction{batch: &Batch{record: r}, plan: s.plan, numbers: s.plan.parse(r), unparsed: r.Columns, unmasked: r.Columns}
	x := make([]float64, r.Rows*s.plan.dims)
	readRows(s.plan, x, e.numbers, 0)
	for i := range r.Rows {
		row := x[i*s.plan.dims:][:s.plan.dims]
		if f := e.diagnose(i, row); !f.isGap() {
			return fmt.Errorf("row %d, %v", s.rows+i, f)
		}
		for _, site := range s.plan.sites {
			if site.Integer && slices.ContainsFunc(row[site.dim:][:site.dims()], func(v float64) bool { return math.Abs(v) >= 1<<53 }) {
				return fmt.Errorf("column %q has integers too long for the floats of a .npy file", site.Name)
			}
		}
	}
	size, _ := floatFormat(s.number)
	values := make([]byte, len(x)*size)
	narrow(values, s.number, 0, x)
	s.rows += r.Rows
	_, err := s.out.Write(values)
	return err
}

func (s *npySink) Close() error {
	shape := "0, 0"
	if s.flat {
		shape = fmt.Sprintf("%d,", s.rows)
	} else if s.plan != nil {
		shape = fmt.Sprintf("%d, %d", s.rows, s.plan.dims)
	}
	size, _ := floatFormat(s.number)
	const length = npyHeaderBytes - len(npyMagic) - 4
	dict := fmt.Sprintf("{'descr': '<f%d', 'fortran_order': False, 'shape': (%s), }", size, shape)
	header := fmt.Appendf(nil, "%s\x01\x00%c\x00%-*s\n", npyMagic, length, length-1, dict)
	if err := s.out.Flush(); err != nil {
		return err
	}
	_, err := s.out.file.WriteAt(header, 0)
	return err
}
