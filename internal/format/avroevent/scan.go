package avroevent

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strings"

	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/events"
)

// Nulls and empty records take no bytes, so a few bytes can claim any number of them. A message may hold
// valuesPerByte values for each of its bytes, and one for each column that it may have.
// The limit of decoded bytes also bounds them, so that a large message is refused soon.
const valuesPerByte = 4

// Scan implements events.Syntax.
func (x *Syntax) Scan(t *events.Table, message []byte) error {
	s := scanner{table: t, data: message, at: x.skip, values: min(t.Limits.Columns+valuesPerByte*len(message), t.Limits.DecodedBytes/4)}
	root := s.branch(x.root)
	if s.err == nil && root.wire != record {
		return fmt.Errorf("the Avro value has the type %s, and is not a record", root.source.Type)
	}
	if s.value(root, &t.Root, 0); s.at < len(message) {
		s.damaged(fmt.Sprintf("%d bytes follow the record", len(message)-s.at))
	}
	if s.err != nil {
		return s.err
	}
	return t.EndRow(x.skip, len(message))
}

// A scanner reads zeros after its first error.
type scanner struct {
	table  *events.Table
	data   []byte
	at     int
	values int // that may still come
	err    error
}

func (s *scanner) fail(err error) {
	if s.err == nil && err != nil {
		s.err, s.at = err, len(s.data)
	}
}

func (s *scanner) damaged(what string) {
	if s.err == nil {
		s.fail(fmt.Errorf("the Avro data does not fit its schema at byte %d: %s", s.at, what))
	}
}

func (s *scanner) long() int64 {
	v, n := binary.Varint(s.data[s.at:])
	if n <= 0 {
		s.damaged("an integer is cut short or too long")
		return 0
	}
	s.at += n
	return v
}

// take returns the next n bytes, or after an error eight zeros.
func (s *scanner) take(n int64) []byte {
	if uint64(n) > uint64(len(s.data)-s.at) {
		return s.overrun(n)
	}
	s.at += int(n)
	return s.data[s.at-int(n) : s.at]
}

func (s *scanner) overrun(n int64) []byte {
	s.damaged(fmt.Sprintf("a value claims %d bytes, and %d are left", n, len(s.data)-s.at))
	return make([]byte, 8)
}

// choice reads an index among so many.
func (s *scanner) choice(count int) int {
	i := s.long()
	if uint64(i) >= uint64(count) {
		s.damaged(fmt.Sprintf("there is no choice %d among %d", i, count))
		return 0
	}
	return int(i)
}

// branch returns the type of the next value, past any union's index.
func (s *scanner) branch(n *node) *node {
	if n.wire != union {
		return n
	}
	return s.chosen(n)
}

func (s *scanner) chosen(n *node) *node {
	if i := s.choice(len(n.parts)); s.err == nil {
		return n.parts[i]
	}
	return n
}

// value only checks it if f is nil. A cell's bytes include its union's index.
func (s *scanner) value(declared *node, f *events.Field, depth int) {
	if s.values--; s.values < 0 {
		s.fail(fmt.Errorf("its values are %w of %d for each byte, or of a quarter of limits.decoded_bytes", columnar.ErrLimit, valuesPerByte))
	}
	from, bits := s.at, uint64(0)
	n := s.branch(declared)
	switch {
	case s.err != nil:
		return
	case n.wire < array:
		bits = s.scalar(n)
	case n.kind == events.Vector && f != nil:
		mark := s.table.Mark()
		s.fail(s.table.Put(n.kind, 0, from, from, f.Column, declared.slot))
		if s.container(n, &element, depth+1); s.err == nil {
			s.table.EndVector(mark, s.at)
		}
		return
	case n.wire == array:
		s.container(n, nil, depth+1)
	default:
		s.container(n, f, depth+1)
	}
	if f != nil && depth > 0 {
		s.fail(s.table.Put(n.kind, bits, from, s.at, f.Column, declared.slot))
	}
}

func (s *scanner) scalar(n *node) (bits uint64) {
	switch n.wire {
	case double:
		return binary.LittleEndian.Uint64(s.take(8))
	case float:
		return math.Float64bits(float64(math.Float32frombits(binary.LittleEndian.Uint32(s.take(4)))))
	case int32s, int64s:
		return uint64(s.long() * max(1, n.perUnit))
	case boolean:
		return uint64(s.take(1)[0])
	case enum:
		s.choice(len(n.source.Symbols))
	case bytesType, stringType, fixed:
		if data := s.bytes(n); n.kind == events.Decimal {
			v, _ := s.decimal(n, data).Float64()
			return math.Float64bits(v)
		}
	}
	return 0
}

func (s *scanner) bytes(n *node) []byte {
	if n.wire == fixed {
		return s.take(int64(n.source.Size))
	}
	return s.take(s.long())
}

// decimal reads a big-endian two's complement, and scales it.
func (s *scanner) decimal(n *node, data []byte) *big.Rat {
	if len(data) > mostDigits {
		s.damaged("a decimal has more digits than its precision")
		data = nil
	}
	v := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		v.Sub(v, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return new(big.Rat).SetFrac(v, n.scale)
}

// container reads a record or a map as fields within f, or an array's items as f.
func (s *scanner) container(n *node, f *events.Field, depth int) {
	if depth > s.table.Limits.Nesting {
		s.fail(s.table.TooDeep())
		return
	}
	likely := new(*events.Field)
	if f != nil {
		likely = &f.First
	}
	switch n.wire {
	case record:
		for i := 0; i < len(n.parts) && s.err == nil; i++ {
			s.value(n.parts[i], child(s, f, &likely, n.source.Fields[i].Name), depth)
		}
	case mapType:
		s.blocks(f != nil, func() { s.value(n.parts[0], child(s, f, &likely, s.take(s.long())), depth) })
	default:
		s.blocks(f != nil, func() { s.value(n.parts[0], f, depth) })
	}
}

var element = events.Field{Column: events.NoColumn}

// child returns a parent's field, which is likely to be the one that a link holds, and moves on to the next link.
func child[Key string | []byte](s *scanner, parent *events.Field, likely ***events.Field, key Key) *events.Field {
	if parent == nil || s.err != nil {
		return nil
	}
	f := **likely
	if f == nil || f.Key != string(key) {
		var err error
		if f, err = s.table.Child(parent, string(key), strings.ToValidUTF8(string(key), "\ufffd")); err != nil {
			s.fail(err)
			return nil
		}
		**likely = f
	}
	*likely = &f.Next
	return f
}

// blocks calls item for each of an array or a map. mutable says that mapping may change their bytes.
func (s *scanner) blocks(mutable bool, item func()) {
	for s.err == nil {
		from := s.at
		count := s.long()
		if count == 0 {
			return
		}
		if count < 0 {
			if count = -count; s.long() < 0 || count < 0 {
				s.damaged("a block has a negative size")
			}
			if mutable {
				s.fail(s.table.Put(events.Count, uint64(count), from, s.at, events.NoColumn, 0))
			}
		}
		for ; count > 0 && s.err == nil; count-- {
			item()
		}
	}
}
