package pipeline

import (
	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/state"
)

// unmappedVersion marks a record that warm-up sent on as it came.
const unmappedVersion = "none"

// A delivery turns some messages into output, and lessons for the learner.
type delivery struct {
	*partition
	model     *versioned // nil during a warm-up that passes records through
	reference state.Entry[state.Reference]
	// sameFeatures is set if the model's extraction also serves the learner. A
	// pinned model, or one from before a reset, may have other features.
	sameFeatures bool
	out          *outbox
	lessons      []lesson
}

func (p *partition) newDelivery(model *versioned) *delivery {
	d := &delivery{partition: p, model: model, out: newOutbox(p.topics, p.topics.source.Name, p.id)}
	if !p.cfg.MapOnly {
		d.reference = p.board.View().Reference()
	}
	d.sameFeatures = model != nil && model.model.Features.Equal(d.reference.Body.Features)
	if d.reference.Found() {
		for _, m := range p.early.take() {
			d.teach(&m, nil)
		}
	}
	return d
}

// add takes in a decoded message.
func (d *delivery) add(m *message) {
	if m.err != nil {
		d.out.refuse(m.Record, causeUndecodable, 0, m.err)
		return
	}
	d.out.rowsIn += m.batch.Rows()
	if d.model == nil {
		if err := d.out.send(m.Record, unmappedVersion, m.batch); err != nil {
			d.out.refuse(m.Record, causeTooLarge, m.batch.Rows(), err)
		}
		d.teach(m, nil)
		return
	}
	label := d.cfg.Label
	if !d.sameFeatures {
		label = "" // only the learner reads it
	}
	mapped, err := apply(d.model.model, m.batch, label, d.cfg.Features.Missing)
	if err != nil {
		d.out.refuse(m.Record, causeSchema, m.batch.Rows(), err)
		if !d.sameFeatures {
			d.teach(m, nil)
		}
		return
	}
	defer mapped.input.Release()
	if mapped.output.Rows() > 0 || mapped.rejected == nil {
		if err := d.out.send(m.Record, d.model.version, mapped.output); err != nil {
			d.out.refuse(m.Record, causeTooLarge, m.batch.Rows(), err)
			return
		}
	}
	if mapped.rejected != nil {
		d.out.reject(m.Record, mapped.rejected, mapped.input.Cause())
	}
	d.teach(m, mapped.input)
}

// teach queues a message's rows for the learner. It reuses the model's
// extraction, which may be nil, if it can.
func (d *delivery) teach(m *message, input *codec.Extraction) {
	switch {
	case d.cfg.MapOnly || m.batch == nil || m.Offset < d.learning.next:
		return
	case !d.reference.Found():
		d.early.keep(*m, d.cfg.WarmupRows)
		return
	}
	if input == nil || !d.sameFeatures {
		var err error
		if input, err = m.batch.Extract(d.reference.Body.Features, d.cfg.Label, codec.MissingDead, nil); err != nil {
			return // mapping reports the fault
		}
	}
	l := lesson{next: m.Offset + 1, targetEpoch: d.reference.Body.TargetEpoch}
	if d.learning.full() {
		l.skipped = len(input.Rows()) // which leaves the matrix free for the next message
	} else {
		l.rows = learnable(input)
		l = d.withBags(l, m.batch, input)
	}
	d.lessons = append(d.lessons, l)
}
