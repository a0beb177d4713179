package delivery

import (
	"bytes"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/format/columnar"
	"github.com/otstream/otstream/internal/format/events"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	// largeBytes is the size from which a message starts a batch. It repays one by itself.
	largeBytes = 64 << 10
	// A batch of events has rowColumn, by which its rejected rows are known, and by _key also KeyColumn.
	rowColumn = "otstream_row"
	// KeyColumn has the key of each row's record.
	KeyColumn = "otstream_record_key"
)

func decoding(l *codec.Limits) columnar.Limits {
	return columnar.Limits{DecodedBytes: l.DecodedBytes, Rows: l.Rows, Columns: l.Columns, Nesting: l.Nesting}
}

// following returns the message's records and the later ones of its group.
func (m *Message) following() []Message { return m.parts[:cap(m.parts)] }

// scan decodes the message into a table, with as many of the next as that takes.
func (m *Message) scan() {
	rest := m.following()
	table := events.NewTable(decoding(m.limits), len(rest), m.memory)
	for i := range rest {
		next := &rest[i]
		if next.err != nil {
			continue
		}
		if i > 0 && !next.canJoin(table) {
			return
		}
		span, err := table.Add(next.record.Key, next.record.Value, next.format.syntax)
		if err != nil && i > 0 && errors.Is(err, codec.ErrLimit) {
			return // alone, it may be within the limit
		}
		next.span, next.err = span, err
	}
}

func (m *Message) canJoin(table *events.Table) bool {
	return m.span.Empty() && len(m.record.Value) < largeBytes && table.Takes(m.format.syntax)
}

// Join makes one message of each run that was decoded together, so that it is mapped and learned
// from as one batch. That has the offset, time and key of its last record, and gives the output
// that its records would give one by one. M is *Message, or an interface that holds one.
func Join[M any](messages []M) (joined []M) {
	for len(messages) > 0 {
		first := any(messages[0]).(*Message)
		n, span := 1, events.Span{}
		if first.format != nil && first.Err() == nil && len(first.parts) == 1 {
			span = first.span
		}
		for rest := first.following(); !span.Empty() && n < min(len(messages), len(rest)); n++ {
			next := any(messages[n]).(*Message)
			longer, adjacent := span.Join(next.span)
			if next != &rest[n] || !adjacent && next.err == nil {
				break
			}
			if adjacent {
				span = longer
			}
		}
		if n > 1 {
			// Mapping and learning join the same run, and so share its batch.
			if first.joined == nil || len(first.joined.parts) != n {
				parts := first.following()[:n]
				first.joined = &Message{record: parts[n-1].record, limits: first.limits, format: first.format, memory: first.memory, span: span, parts: parts}
			}
			first = first.joined
		}
		joined, messages = append(joined, any(first).(M)), messages[n:]
	}
	return joined
}

// Parts yields the messages that were joined, or else the one itself.
func (m *Message) Parts() iter.Seq[*Message] {
	return func(yield func(*Message) bool) {
		if m.parts == nil {
			yield(m)
		}
		for i := range m.parts {
			if !yield(&m.parts[i]) {
				return
			}
		}
	}
}

// Record returns the message's record.
func (m *Message) Record() kafkaio.Record { return *m.record }

// A Layout gives JSON and Avro messages the same columns: all that it has seen, with
// types that hold all their values. The zero value has seen none.
type Layout struct{ columns events.Columns }

// Add takes in a message's columns.
func (l *Layout) Add(m *Message) {
	if m.format != nil && m.Err() == nil {
		l.columns.Add(m.span)
	}
}

// Batch adds a message, and returns its rows.
func (l *Layout) Batch(m *Message) (*codec.Batch, error) {
	if m.Err() != nil || m.format == nil {
		return m.batch, m.err
	}
	l.Add(m)
	p, err := m.span.Project(l.columns.List)
	if err != nil {
		return nil, err
	}
	return batchOf(p.Record, m.limits, nil)
}

// batchWith returns a decoded message's rows, with at least a column of ids or labels if they have any.
func (m *Message) batchWith(name string) (*codec.Batch, error) {
	if m.format == nil {
		return m.batch, nil
	}
	p, err := m.span.Project([]events.Column{{Name: name, Kind: events.Token}})
	if err != nil {
		return nil, err
	}
	if p.Record.Columns[0].Nulls == p.Record.Rows {
		return codec.NewBatch()
	}
	return batchOf(p.Record, m.limits, nil)
}

// surveyEvents is Survey for events. A decimal is a feature only if it is named, so that a price passes through.
func (m *Message) surveyEvents(set *protocol.ColumnSet) {
	for c, value := range m.span.Values() {
		switch {
		case c.Kind == events.Null:
		case events.Int <= c.Kind && c.Kind <= events.Double, c.Kind == events.Decimal && len(m.format.cfg.Features.Names) > 0:
			set.AddNumber(codec.Column{Name: c.Name, Width: c.Width, Integer: c.Kind == events.Int, Nested: c.Nested}, value)
		default:
			set.AddOther(c.Name)
		}
	}
}

// A projection is what mapping and learning need of some events: their features, their
// rowColumn, and the columns that the settings give a role.
type projection struct {
	*events.Projection
	batch    *codec.Batch
	features codec.Features
	by       string
}

func (m *Message) project(features codec.Features, cfg *config.Config, by string) (*projection, error) {
	if p := m.projection; p != nil && p.by == by && p.features.Equal(features) {
		return p, nil
	}
	var columns []events.Column
	for _, f := range features {
		columns = append(columns, events.Column{Name: f.Name, Kind: events.Feature, List: f.Width > 0})
	}
	columns = append(columns, events.Column{Name: rowColumn, Kind: events.RowNumber})
	roles := []string{by}
	if by == RecordKey {
		columns, roles = append(columns, events.Column{Name: KeyColumn, Kind: events.RecordKey}), nil
	}
	if !cfg.MapOnly {
		roles = append(roles, cfg.Outcome(), cfg.ID, cfg.Bag)
	}
	for _, name := range roles {
		if name != "" && !slices.ContainsFunc(columns, func(c events.Column) bool { return strings.EqualFold(c.Name, name) }) {
			columns = append(columns, events.Column{Name: name, Kind: events.Token})
		}
	}
	p := &projection{features: features, by: by}
	var err error
	if p.Projection, err = m.span.Project(columns); err == nil {
		p.batch, err = batchOf(p.Record, m.limits, m.memory)
	}
	if err == nil {
		m.projection = p
	}
	return p, err
}

// batchOf and recordOf go by way of an Arrow message. That costs a copy of the
// numbers, and in return events are mapped by the very code that maps Arrow.
// Both decode with the same limits on a schema, or each would evict the other's from the cache.
func batchOf(r columnar.Record, limits *codec.Limits, memory *events.Memory) (*codec.Batch, error) {
	_, size := r.Encode(0)
	stream := bytes.NewBuffer(memory.Bytes(size)[:0])
	w, err := columnar.NewWriter(stream, r.Schema, false)
	if err == nil {
		err = errors.Join(w.Write(r), w.Close())
	}
	if err != nil {
		return nil, err
	}
	own := *limits
	own.MessageBytes, own.Columns, own.Nesting = math.MaxInt, math.MaxInt32, codec.DefaultLimits().Nesting
	return codec.DecodeMessage(stream.Bytes(), own)
}

func recordOf(b *codec.Batch) (columnar.Record, error) {
	parts, err := b.Encode(math.MaxInt)
	if err != nil {
		return columnar.Record{}, err
	}
	const most = math.MaxInt32
	r, _, err := columnar.Decode(parts[0], columnar.Limits{DecodedBytes: most, Rows: most, Columns: most, Nesting: codec.DefaultLimits().Nesting})
	return r, err
}
