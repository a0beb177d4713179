package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/apache/arrow/go/v17/arrow"
	pool "github.com/libp2p/go-buffer-pool"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/format/events"
)

// mapEvents is mapTo for JSON and Avro.
func (m *Message) mapEvents(out *Outbox, model *models.File, cfg *config.Config, keys keying) {
	splicer, version, release, err := m.splicer(model, cfg, keys)
	if err != nil {
		m.failEvents(out, err, func(part *Message) { part.mapTo(out, model, cfg, keys) })
		return
	}
	defer release()
	// Mapped numbers have up to 17 digits, and may replace short ones.
	splicer.Buffer = pool.Get(2 * m.Bytes())[:0]
	out.buffers = append(out.buffers, splicer.Buffer)
	out.reserve()
	var (
		last      *format
		extension *extension
		parts     [][]byte
		faults    []events.Fault
		index     int
	)
	m.dead = 0
	before := out.RowsOut
	for part := range m.Parts() {
		if part.err != nil {
			out.deadMessage(*part.record, CauseUndecodable, 0, part.err)
			continue
		}
		if part.format != last {
			last, extension = part.format, part.format.extended(splicer.Added())
		}
		room := Room(out.mappedTopic, *part.record)
		parts, faults = splicer.Message(parts[:0], index, room)
		rows, _ := part.span.Size()
		dead := rows
		if extension != nil && extension.err != nil {
			out.deadMessage(*part.record, CauseSchema, rows, extension.err)
		} else if err := out.sendEvents(part.record, version, parts, room, extension); err != nil {
			out.deadMessage(*part.record, CauseTooLarge, rows, err)
		} else if dead = len(faults); dead > 0 {
			out.deadEvents(part, splicer, index, faults)
		}
		out.RowsIn, out.RowsOut, index = out.RowsIn+rows, out.RowsOut+rows-dead, index+1
		if part.dead = dead; part != m {
			m.dead += dead
		}
	}
	out.Passed += m.passed(out.RowsOut-before, model, cfg)
}

// failEvents deals with a fault of a whole batch. One record's fault must not be another's, so each of several is tried alone.
func (m *Message) failEvents(out *Outbox, err error, alone func(*Message)) {
	if len(m.parts) == 1 {
		m.dead, _ = m.Size()
		out.RowsIn += m.dead
		out.deadMessage(*m.record, CauseSchema, m.dead, err)
		return
	}
	m.dead = 0
	for part := range m.Parts() {
		alone(part)
		m.dead += part.dead
	}
}

// splicer maps the message's rows, if there is a model. release ends the splicer's use.
func (m *Message) splicer(model *models.File, cfg *config.Config, keys keying) (_ *events.Splicer, version string, release func(), _ error) {
	var features codec.Features
	if model != nil {
		features = model.Model.Features
	} else if cfg.KeepRaw {
		features = ownFeatures(m.Columns(), cfg)
	}
	p, err := m.project(features, cfg, cmp.Or(keys.by, cfg.By))
	if err != nil {
		return nil, "", nil, err
	}
	var mapped codec.Mapped
	audit, written := codec.Audit{Annotate: cfg.Annotate}, 0
	if model == nil {
		m.projection = nil // its faults are only those of features that no model has
		clear(p.Faults)
		version, release = Unmapped, func() {}
		mapped.Output, err = audit.Pass(p.batch, nil)
	} else {
		audit, written = model.Audit, len(features)
		audit.KeepRaw, audit.Keying = false, keys.of(m) // the copies are of the bytes
		mapped, err = audit.Apply(p.batch, model.Model, outcome(cfg), codec.Missing(cfg.Features.Missing))
		version, release = model.Version, mapped.Output.Release
	}
	if err != nil {
		return nil, "", nil, err
	}
	rejected, err := p.causes(mapped.Rejected)
	if err != nil {
		return nil, "", nil, err
	}
	record, err := recordOf(mapped.Output)
	if err != nil {
		return nil, "", nil, err
	}
	copies := 0
	if cfg.KeepRaw {
		copies = len(features)
	}
	return p.Splice(record, rejected, written, copies), version, release, nil
}

// causes returns, by row, the causes in the last column of a projection's rejected rows, which may be nil.
func (p *projection) causes(rejected *codec.Batch) (map[int]string, error) {
	if rejected == nil {
		return map[int]string{}, nil
	}
	r, err := recordOf(rejected)
	if err != nil {
		return nil, err
	}
	causes, last := map[int]string{}, len(r.Columns)-1
	rows := &r.Columns[r.Schema.Arrow.FieldIndices(rowColumn)[0]]
	cause := "" // which many rows may share
	for i, row := range arrow.GetData[int64](rows.Values)[:r.Rows] {
		if text := r.Schema.Types[last].Value(&r.Columns[last], i); cause != string(text) {
			cause = string(text)
		}
		causes[int(row)] = cause
	}
	return causes, nil
}

// rejectExtracted is rejectEvents for the rows that an extraction of the last projection rejected.
func (m *Message) rejectExtracted(out *Outbox, rejected *codec.Batch) error {
	causes, err := m.projection.causes(rejected)
	if err == nil {
		maps.Copy(causes, m.projection.Faults)
		m.rejectEvents(out, m.span.Rejections(causes))
	}
	return err
}

// rejectEvents queues for the dead topic what is bad in a message that is not mapped.
func (m *Message) rejectEvents(out *Outbox, splicer *events.Splicer) {
	index := 0
	for part := range m.Parts() {
		if part.err != nil {
			out.deadMessage(*part.record, CauseUndecodable, 0, part.err)
			continue
		}
		if faults := splicer.Faults(index); faults != nil {
			out.deadEvents(part, splicer, index, faults)
		}
		index++
	}
}

// deadEvents queues the bad rows of a splicer's message for the dead topic, as they came.
func (o *Outbox) deadEvents(m *Message, splicer *events.Splicer, index int, faults []events.Fault) {
	cause := faults[0].Cause
	rows, _ := m.span.Size()
	if rows > 1 {
		cause = fmt.Sprintf("row %d, %s", faults[0].Row, cause)
	}
	if len(faults) > 1 {
		cause += fmt.Sprintf("; %d rows are rejected in all", len(faults))
	}
	if len(faults) < rows {
		room := Room(o.deadTopic, *m.record)
		if parts := splicer.Rejected(index, faults, room); longest(parts) <= room {
			o.addDeadLetter(*m.record, parts, DeadLetter{Cause: CauseValue, Text: cause, Rows: len(faults)})
			return
		}
		cause += "; this is the whole message, as its bad rows cannot be written alone"
	}
	o.deadMessage(*m.record, CauseValue, len(faults), errors.New(cause))
}

func longest(parts [][]byte) (bytes int) {
	for _, part := range parts {
		bytes = max(bytes, len(part))
	}
	return bytes
}
