package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/numeric/predict"
)

// longestText bounds an id and a late label, in bytes, since both are held while the label waits. It is that of a key.
const longestText = 256

// A Label is one row of a message in the labels topic. It has an ID, or else X and perhaps a Key.
type Label struct {
	ID    string
	X     []float64
	Key   string
	Value string // empty to withdraw a label
}

// Labels returns the rows of a message from the labels topic, and queues what is bad for the dead topic.
func (m *Message) Labels(out *Outbox, features codec.Features, cfg *config.Config) (taken []Label) {
	defer func() { out.Taken += len(taken) }()
	batch, err := m.Batch()
	if err != nil {
		out.deadMessage(*m.record, CauseUndecodable, 0, err)
		return nil
	}
	labels, err := m.readLabels(batch, features, cfg)
	if err != nil {
		out.deadMessage(*m.record, CauseSchema, batch.Rows(), err)
		return nil
	}
	var good []Label
	var bad []int
	var cause string
	faults := map[int]string{}
	if m.format != nil && labels != nil {
		for _, i := range m.span.Lacking(cfg.Outcome()) {
			faults[i] = fmt.Sprintf("a label needs one field %q, which is null to withdraw it", cfg.Outcome())
		}
	}
	for i, l := range labels {
		if fault := cmp.Or(faults[i], l.fault(cfg)); fault == "" {
			good = append(good, l)
		} else if bad, faults[i] = append(bad, i), fault; cause == "" {
			cause = fmt.Sprintf("row %d: %s", i, fault)
		}
	}
	if bad == nil {
		return good
	}
	if m.format != nil {
		m.rejectEvents(out, m.span.Rejections(faults))
	} else if rows, err := batch.Take(bad); err == nil {
		out.deadRows(*m.record, rows, cause)
	} else {
		out.deadMessage(*m.record, CauseValue, len(bad), errors.New(cause))
	}
	return good
}

func (m *Message) readLabels(batch *codec.Batch, features codec.Features, cfg *config.Config) ([]Label, error) {
	batch, err := batch.MaskMarkers(nil, cfg.Features.MissingValues)
	if err != nil {
		return nil, err
	}
	values, err := batch.Labels(cfg.Outcome())
	if err != nil || batch.Rows() == 0 {
		return nil, err
	}
	if values == nil {
		return nil, fmt.Errorf("missing column %q, which holds the labels (the message has %.80q)", cfg.Outcome(), batch.Names())
	}
	ids, err := m.IDs(cfg)
	if err != nil {
		return nil, err
	}
	labels := make([]Label, len(values))
	for i, value := range values {
		if labels[i].Value = value; ids != nil {
			labels[i].ID = ids[i]
		}
	}
	lacksID := func(l Label) bool { return l.ID == "" }
	if !slices.ContainsFunc(labels, lacksID) {
		return labels, nil
	}
	rows, err := m.KeyedFeatures(features, cfg)
	switch {
	case err == nil:
	case ids != nil:
		return labels, nil // only its rows without an id are bad
	case cfg.ID == "":
		return nil, fmt.Errorf("a label needs its row's features, since the fleet runs without --id: %w", err)
	default:
		return nil, fmt.Errorf("a label needs the column %q, or else its row's features: %w", cfg.ID, err)
	}
	for i, l := range labels {
		if lacksID(l) {
			labels[i].X, labels[i].Key = rows[i].X, rows[i].Key
		}
	}
	return labels, nil
}

// fault says why a label cannot be used, or is empty.
func (l Label) fault(cfg *config.Config) string {
	_, isNumber := predict.Number(l.Value)
	switch {
	case l.ID == "" && l.X == nil:
		return "a label needs an id, or else a finite value for every feature"
	case max(len(l.ID), len(l.Value)) > longestText:
		return fmt.Sprintf("an id or a label has more than %d bytes", longestText)
	case cfg.Response != "" && l.Value != "" && !isNumber:
		return fmt.Sprintf("column %q: %q is not a finite number", cfg.Response, l.Value)
	}
	return ""
}

// IDs returns the id of each row, with "" for a null, or nil if the message or the settings have no such column.
func (m *Message) IDs(cfg *config.Config) ([]string, error) {
	if m.Err() != nil || cfg.ID == "" {
		return nil, m.err
	}
	batch, err := m.batchWith(cfg.ID)
	if err != nil {
		return nil, err
	}
	return batch.Keys(cfg.ID)
}

// HasLabels reports whether some row has a label or a response.
func (m *Message) HasLabels(cfg *config.Config) bool {
	if m.Err() != nil {
		return false
	}
	batch, err := m.batchWith(cfg.Outcome())
	if err != nil {
		return false
	}
	labels, _ := batch.Labels(cfg.Outcome()) // mapping reports a column that cannot hold them
	return slices.ContainsFunc(labels, func(label string) bool { return label != "" })
}

// KeyedFeatures returns the X and the Key of each row. X is nil for a row that is not fit to learn from.
func (m *Message) KeyedFeatures(features codec.Features, cfg *config.Config) ([]Label, error) {
	input, err := m.Learnable(features, cfg)
	if err != nil {
		return nil, err
	}
	keys, err := m.KeysOf(input, cfg.By)
	if err != nil {
		return nil, err
	}
	count, _ := m.Size()
	rows := make([]Label, count)
	x, _ := input.Complete()
	for i, place := range input.Rows() {
		if rows[place].X = x.RawRowView(i); keys != nil {
			rows[place].Key = keys[i]
		}
	}
	return rows, nil
}
