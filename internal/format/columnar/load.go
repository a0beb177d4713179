package columnar

import (
	"errors"
	"fmt"
	"math"
)

// What bookkeeping is charged to the budget, in bytes.
const (
	arrayCost = 128 // an Array
	entryCost = 64  // a dictionary's value, should it have to be merged
)

var errShortBuffer = errors.New("a buffer is shorter than its array")

// loader turns a frame's flat lists of nodes and buffers into checked arrays.
type loader struct {
	r                        *Reader
	nodes, buffers, variadic []byte // those not yet used
	body                     []byte
	end                      int                         // of the last buffer
	decompress               func(dst, src []byte) error // nil if not compressed
}

func (r *Reader) newLoader(batch table, body []byte) (loader, error) {
	l := loader{
		r: r, body: body,
		nodes:    batch.vector(batchNodes, pairBytes),
		buffers:  batch.vector(batchBuffers, pairBytes),
		variadic: batch.vector(batchVariadic, 8),
	}
	if compression, ok := batch.child(batchCompression); ok {
		codec := int(compression.GetByteSlot(slot(compressionCodec), 0))
		if codec >= len(decompressors) {
			return l, fmt.Errorf("compression codec %d is not supported: use LZ4, Zstandard or none", codec)
		}
		l.decompress = decompressors[codec]
	}
	return l, nil
}

func (r *Reader) loadRecord(f frame) (Record, error) {
	rows := int(f.header.GetInt64Slot(slot(batchRows), 0))
	if rows < 0 || rows > r.limits.Rows {
		return Record{}, fmt.Errorf("%d rows are %w of %d", uint64(rows), ErrLimit, r.limits.Rows)
	}
	l, err := r.newLoader(f.header, f.body)
	if err != nil {
		return Record{}, err
	}
	record := Record{Schema: r.Schema(), Rows: rows, Columns: make([]Array, len(r.schema.Types))}
	for i := range record.Columns {
		a := &record.Columns[i]
		err := l.array(&r.schema.Types[i], a)
		if err == nil && a.Len != rows {
			err = fmt.Errorf("%d values for %d rows", a.Len, rows)
		}
		if err != nil {
			return Record{}, loadError(fmt.Sprintf("column %.200q", r.schema.Fields[i].Name), err)
		}
	}
	return record, nil
}

func (r *Reader) loadDictionary(f frame) error {
	id := f.header.GetInt64Slot(slot(dictionaryID), 0)
	t := r.schema.values[id]
	batch, ok := f.header.child(dictionaryBatch)
	if t == nil || !ok {
		return damaged("dictionary %d belongs to no column", id)
	}
	l, err := r.newLoader(batch, f.body)
	if err != nil {
		return err
	}
	var values Array
	err = l.array(t, &values)
	if old := r.dictionaries[id]; err == nil && old != nil && f.header.GetBoolSlot(slot(dictionaryIsDelta), false) {
		if err = r.budget.spend(old[0].Size()); err == nil {
			values, err = Gather(t, []Span{whole(&old[0]), whole(&values)})
		}
	}
	if err == nil {
		err = r.budget.spend(values.Len * entryCost)
	}
	if err != nil {
		return loadError(fmt.Sprintf("dictionary %d", id), err)
	}
	if r.dictionaries == nil {
		r.dictionaries = map[int64][]Array{}
	}
	r.dictionaries[id] = []Array{values}
	return nil
}

func loadError(place string, err error) error {
	if errors.Is(err, ErrLimit) {
		return fmt.Errorf("%s: %w", place, err)
	}
	return damaged("%s: %w", place, err)
}

// pair takes two numbers off a list of nodes or buffers.
func pair(list *[]byte) (a, b int, ok bool) {
	if len(*list) < pairBytes {
		return 0, 0, false
	}
	a, b = int(le.Uint64(*list)), int(le.Uint64((*list)[8:]))
	*list = (*list)[pairBytes:]
	return a, b, a >= 0 && b >= 0
}

// buffer returns the next buffer, decompressed.
func (l *loader) buffer() ([]byte, error) {
	offset, n, ok := pair(&l.buffers)
	if ok && n == 0 {
		return nil, nil
	}
	if !ok || n > len(l.body)-offset {
		return nil, errors.New("a buffer lies outside its record batch")
	}
	b := l.body[offset : offset+n : offset+n]
	l.r.tangled = l.r.tangled || offset < l.end || l.decompress != nil
	l.end = offset + n
	if l.decompress != nil {
		return l.inflate(b)
	}
	return b, l.r.budget.spend(n)
}

// sized returns the first n bytes of the next buffer.
func (l *loader) sized(n int) ([]byte, error) {
	b, err := l.buffer()
	if err != nil {
		return nil, err
	}
	if len(b) < n {
		return nil, errShortBuffer
	}
	return b[:n:n], nil
}

func (l *loader) array(t *Type, a *Array) error {
	n, nulls, ok := pair(&l.nodes)
	if !ok {
		return errors.New("its length is missing or negative")
	}
	if n > math.MaxInt32 {
		return fmt.Errorf("%d values are %w of %d", n, ErrLimit, math.MaxInt32)
	}
	a.Len = n
	cost := arrayCost
	if t.Layout == Null || t.Layout == Struct || t.Layout == FixedList || t.Layout == Fixed && t.Width == 0 {
		cost += n // no buffer vouches for such a length
	}
	if err := l.r.budget.spend(cost); err != nil {
		return err
	}
	switch {
	case t.Layout == Null:
		a.Nulls = n
		return nil
	case nulls == 0:
		pair(&l.buffers)
	default:
		bitmap, err := l.sized(bitmapBytes(n))
		if err != nil {
			return err
		}
		a.setValid(bitmap)
	}
	return l.contents(t, a)
}

func (l *loader) contents(t *Type, a *Array) (err error) {
	switch t.Layout {
	case Bits:
		a.Values, err = l.sized(bitmapBytes(a.Len))
	case Fixed:
		a.Values, err = l.sized(a.Len * t.Width)
	case Bytes:
		return l.text(t, a)
	case View:
		return l.views(a)
	case List:
		end, err := l.offsets(t, a)
		if err != nil {
			return err
		}
		return l.children(t, a, end)
	case FixedList:
		return l.children(t, a, a.Len*t.Width)
	case Struct:
		return l.children(t, a, a.Len)
	case Dictionary:
		return l.indices(t, a)
	}
	return err
}

// children loads a's children, each of which must have at least n slots.
func (l *loader) children(t *Type, a *Array, n int) error {
	a.Children = make([]Array, len(t.Children))
	for i := range a.Children {
		if err := l.array(&t.Children[i], &a.Children[i]); err != nil {
			return err
		}
		if a.Children[i].Len < n {
			return errors.New("a nested array is shorter than its parent")
		}
	}
	return nil
}

// offsets loads a's offsets and returns the last.
func (l *loader) offsets(t *Type, a *Array) (end int, err error) {
	if a.Len == 0 {
		pair(&l.buffers) // which some writers leave empty
		a.Values = zeros[:t.Width]
		return 0, nil
	}
	if a.Values, err = l.sized((a.Len + 1) * t.Width); err != nil {
		return 0, err
	}
	for i := range a.Len + 1 {
		offset := t.Index(a, i)
		if offset < end || offset > math.MaxInt32 {
			return 0, fmt.Errorf("offset %d is out of order", i)
		}
		end = offset
	}
	return end, nil
}

func (l *loader) text(t *Type, a *Array) error {
	end, err := l.offsets(t, a)
	if err != nil {
		return err
	}
	data, err := l.sized(end)
	a.Data = [][]byte{data}
	return err
}

func (l *loader) views(a *Array) (err error) {
	if a.Values, err = l.sized(a.Len * viewBytes); err != nil {
		return err
	}
	if len(l.variadic) == 0 || le.Uint64(l.variadic) > uint64(len(l.buffers)/pairBytes) {
		return errors.New("its count of buffers is missing or too high")
	}
	count := int(le.Uint64(l.variadic))
	l.variadic = l.variadic[8:]
	if err := l.r.budget.spend(count * arrayCost); err != nil {
		return err
	}
	a.Data = make([][]byte, count)
	stored, viewed := 0, 0
	for i := range a.Data {
		if a.Data[i], err = l.buffer(); err != nil {
			return err
		}
		stored += len(a.Data[i])
	}
	for i := range a.Len {
		view := a.Values[i*viewBytes:]
		n, buffer, offset := int(le.Uint32(view)), int(le.Uint32(view[8:])), int(le.Uint32(view[12:]))
		if n <= inlineBytes || a.IsNull(i) {
			continue
		}
		if buffer >= count || offset+n > len(a.Data[buffer]) {
			return fmt.Errorf("view %d lies outside its buffer", i)
		}
		viewed += n
	}
	// Views may share bytes, which Gather then copies once for each.
	return l.r.budget.spend(max(0, viewed-stored))
}

func (l *loader) indices(t *Type, a *Array) (err error) {
	if a.Values, err = l.sized(a.Len * t.Width); err != nil {
		return err
	}
	if a.Children = l.r.dictionaries[l.r.schema.ids[t.ordinal]]; a.Children == nil {
		// Only nulls can refer to a dictionary that has not been sent.
		if err := l.r.budget.spend(arrayCost * t.Children[0].arrays()); err != nil {
			return err
		}
		a.Children = []Array{empty(&t.Children[0])}
	}
	size := min(a.Children[0].Len, t.capacity)
	for i := range a.Len {
		if index := t.Index(a, i); (index < 0 || index >= size) && !a.IsNull(i) {
			return fmt.Errorf("index %d lies outside its dictionary of %d values", index, size)
		}
	}
	return nil
}

// arrays counts the Arrays that make up one of this type.
func (t *Type) arrays() int {
	n := 1
	for i := range t.Children {
		n += t.Children[i].arrays()
	}
	return n
}
