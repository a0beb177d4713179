package minibatch

import (
	"encoding/binary"
	"slices"
)

// sectionsMagic starts the frame of a stored form's sections, which comes before the frame of its fields.
const sectionsMagic = "OTSX"

// maxSections is far more than any release writes.
const maxSections = 256

// A section is an optional part of a stored form. A reader skips those whose tag it does not know.
type section struct {
	tag     string
	present bool
	layout  func(*wire)
}

func (g *Guide) sections() []section {
	return []section{
		{"usual", g.usual.measured, func(w *wire) {
			w.float(&g.usual.imbalance)
			if w.need(g.usual.imbalance >= 0 && g.usual.imbalance <= 1, "its usual imbalance is out of range") && w.reading {
				g.usual.measured = true
			}
		}},
		{"hold", g.hold != nil, func(w *wire) { allocated(&g.hold).layout(w, g.features) }},
		{"levels", g.levels != nil, func(w *wire) {
			l := allocated(&g.levels)
			for _, values := range []*[]float64{&l.steady, &l.scale, &l.latest, &l.namedAt} {
				w.vector(values, g.features)
			}
		}},
		{"markers", len(g.markers) > 0, g.markersLayout},
		{"late", len(g.late.taken) > 0 || g.late.restartedAt > 0, g.lateLayout},
		{"service", g.service != service{}, func(w *wire) { g.service.layout(w, g.features) }},
		{"subspace", g.model.inSubspace() || g.service.steered.inSubspace(), g.subspaceLayout}, // after service, which it adds to
	}
}

func (r *Reference) sections() []section {
	return []section{{"keys", slices.ContainsFunc(r.fair, func(kept row) bool { return kept.key != "" }), func(w *wire) {
		for i := range r.fair {
			w.text(&r.fair[i].key, maxLabelBytes)
		}
	}}}
}

func allocated[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}

func (h *hold) layout(w *wire, d int) {
	w.float(&h.since)
	if ambiguous, tracking := w.flag(h.ambiguous), w.flag(h.tracking); w.reading {
		h.ambiguous, h.tracking = ambiguous, tracking
	}
	w.rows(&h.rows, d)
	if w.flag(h.correction != nil) {
		allocated(&h.correction).layout(w, d)
		w.need(h.correction.gains != nil && !slices.Contains(h.correction.gains, 0), "its correction cannot be undone")
	}
}

func (g *Guide) markersLayout(w *wire) {
	for i := range w.size(len(g.markers), g.features) {
		var m Marker
		if !w.reading {
			m = g.markers[i]
		}
		m.Feature = w.size(m.Feature, g.features-1)
		if w.float(&m.Value, &m.Share); w.reading {
			g.markers = append(g.markers, m)
		}
	}
}

// marshalParts returns the frame of a stored form's sections, which may be empty, and that of its fields.
func marshalParts(magic string, layout func(*wire), sections []section) (frame, fields []byte, err error) {
	if fields, err = marshal(magic, layout); err != nil {
		return nil, nil, err
	}
	frame, err = marshalSections(sections)
	return frame, fields, err
}

// unmarshalParts reads the fields, and then the sections, whose layout may depend on them.
func unmarshalParts(name, magic string, data []byte, layout func(*wire), sections func() []section) error {
	frame, fields := cutSections(data)
	if err := unmarshal(name, magic, fields, layout); err != nil {
		return err
	}
	return unmarshalSections(name, frame, sections())
}

// marshalSections returns the frame of the sections that are present, or nil if none is.
func marshalSections(sections []section) ([]byte, error) {
	sections = filter(sections, func(s section) bool { return s.present })
	if len(sections) == 0 {
		return nil, nil
	}
	var body wire
	body.size(len(sections), maxSections)
	for _, s := range sections {
		var part wire
		if s.layout(&part); part.err != nil {
			return nil, part.err
		}
		content := string(part.data)
		body.text(&s.tag, len(s.tag))
		body.text(&content, len(content))
	}
	return marshal(sectionsMagic, func(w *wire) {
		w.size(len(body.data), len(body.data))
		w.data = append(w.data, body.data...)
	})
}

// cutSections splits a stored form into the frame of its sections, which may be empty, and the rest.
func cutSections(data []byte) (frame, rest []byte) {
	const around = 20 // the magic, the version, the length and the checksum
	if len(data) < around || string(data[:4]) != sectionsMagic {
		return nil, data
	}
	end := around + min(binary.LittleEndian.Uint64(data[8:]), uint64(len(data)-around))
	return data[:end], data[end:]
}

func unmarshalSections(name string, frame []byte, sections []section) error {
	if len(frame) == 0 {
		return nil
	}
	return unmarshal(name, sectionsMagic, frame, func(w *wire) {
		w.size(0, len(frame))
		for range w.size(0, maxSections) {
			var tag, content string
			w.text(&tag, len(frame))
			w.text(&content, len(frame))
			at := slices.IndexFunc(sections, func(s section) bool { return s.tag == tag })
			if at < 0 || w.err != nil {
				continue
			}
			// Bytes past the fields that this release knows are those that a later one added.
			part := wire{data: []byte(content), reading: true}
			sections[at].layout(&part)
			w.err, sections = part.err, slices.Delete(sections, at, at+1)
		}
	})
}
