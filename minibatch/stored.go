package minibatch

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

const (
	referenceMagic = "OTSR"
	summaryMagic   = "OTSS"
	guideMagic     = "OTSG"
)

// MarshalBinary returns the stored form.
func (r *Reference) MarshalBinary() ([]byte, error) {
	sections, fields, err := marshalParts(referenceMagic, r.layout, r.sections())
	return append(sections, fields...), err
}

// UnmarshalBinary replaces r by a stored reference. After an error r is unchanged.
func (r *Reference) UnmarshalBinary(data []byte) error {
	read := &Reference{classes: map[string][]row{}}
	if err := unmarshalParts("reference", referenceMagic, data, read.layout, read.sections); err != nil {
		return err
	}
	r.features, r.seed, r.halfLife, r.seen = read.features, read.seed, read.halfLife, read.seen
	r.fair, r.classes, r.cached = read.fair, read.classes, nil
	return nil
}

func (r *Reference) layout(w *wire) {
	d := w.features(&r.features)
	w.uint(&r.seed)
	w.float(&r.halfLife)
	w.int(&r.seen)
	w.rows(&r.fair, d)
	w.need(r.halfLife >= 1 && r.seen >= int64(len(r.fair)) && (r.seen == 0) == (len(r.fair) == 0), "its counts disagree")
	labels := slices.Sorted(maps.Keys(r.classes))
	for i := range w.size(len(labels), maxClasses) {
		var rows []row
		if !w.reading {
			rows = r.classes[labels[i]]
		}
		if w.rows(&rows, d); w.need(len(rows) > 0 && len(rows) <= classRows, "a class has no rows or too many") && w.reading {
			r.classes[rows[0].label] = rows
		}
	}
}

// MarshalBinary returns the stored form.
func (s *Summary) MarshalBinary() ([]byte, error) {
	sections, fields, err := s.MarshalParts()
	return slices.Concat(sections, fields), err
}

// MarshalParts returns the stored form in two parts, as that of a Guide does.
func (s *Summary) MarshalParts() (sections, fields []byte, err error) {
	return marshalParts(summaryMagic, s.layout, s.sections())
}

// UnmarshalBinary replaces s, which must not be in use, by a stored summary. After an error s is unchanged.
func (s *Summary) UnmarshalBinary(data []byte) error {
	var read Summary
	if err := unmarshalParts("summary", summaryMagic, data, read.layout, read.sections); err != nil {
		return err
	}
	*s = read
	return nil
}

func (s *Summary) layout(w *wire) {
	d := w.features(&s.features)
	w.int(&s.admitted, &s.learned, &s.skipped, &s.clock)
	w.need(s.learned >= 0 && s.skipped >= 0 && s.learned+s.skipped <= s.admitted, "its counts disagree")
	w.uint(&s.epoch)
	for _, t := range []*thresholdSample{&s.recent, &s.labelled} {
		w.float(&t.threshold)
		w.rows(&t.rows, d)
		w.need(t.threshold > 1e-17 && t.threshold <= 1 && slices.IsSortedFunc(t.rows, byTime), "a sample is out of order")
		w.need(!slices.ContainsFunc(t.rows, func(r row) bool { return r.time > float64(s.admitted) || r.priority <= 0 }), "a sampled row was never admitted")
	}
	if w.flag(s.sums != nil && !s.inSubspace()) {
		s.sumsLayout(w, d+w.size(len(allocated(&s.sums).MeanX)-d, maxLandmarks))
	}
}

// inSubspace reports whether s has sums over fewer inputs than features, which are stored in a section.
func (s *Summary) inSubspace() bool { return s.sums != nil && len(s.sums.MeanX) < s.features }

func (s *Summary) subspaceLayout(w *wire) {
	s.sumsLayout(w, w.rank(len(allocated(&s.sums).MeanX), s.features))
}

func (s *Summary) sumsLayout(w *wire, inputs int) {
	d := s.features
	w.float(&s.sums.Weight)
	w.need(s.sums.Weight >= 0 && finite(s.sums.Weight), "its weight is out of range")
	w.vector(&s.sums.MeanX, inputs)
	w.vector(&s.sums.MeanB, d)
	w.matrix(&s.sums.XX, inputs, inputs, true)
	w.matrix(&s.sums.XB, inputs, d, false)
}

// MarshalBinary returns the stored form.
func (g *Guide) MarshalBinary() ([]byte, error) {
	sections, fields, err := g.MarshalParts()
	return slices.Concat(sections, fields), err
}

// MarshalParts returns the stored form in two parts, for a store that the first release
// reads too. That takes the fields alone, and later ones the sections followed by the fields.
func (g *Guide) MarshalParts() (sections, fields []byte, err error) {
	return marshalParts(guideMagic, g.layout, g.sections())
}

// UnmarshalBinary replaces g, which must not be in use, by a stored guide. After an error g is unchanged.
func (g *Guide) UnmarshalBinary(data []byte) error {
	read := Guide{seen: map[int]int64{}, prior: new(mapping), model: &Model{mapping: new(mapping)}}
	if err := unmarshalParts("guide", guideMagic, data, read.layout, read.sections); err != nil {
		return err
	}
	*g = read
	return nil
}

func (g *Guide) layout(w *wire) {
	d := w.features(&g.features)
	w.int(&g.clock, &g.epochStart, &g.targetRows, &g.changedAt, &g.reviewedAt, &g.newLabels, &g.refusals)
	w.uint(&g.epoch)
	w.uint(&g.settings)
	w.float(&g.baseline)
	w.counts(&g.seen)
	w.rows(&g.pool, d)
	w.rows(&g.labelled, d)
	w.need(len(g.pool) > 0, "its pool is empty")
	w.float(&g.moments.weight)
	w.need(g.moments.weight > 0 && finite(g.moments.weight), "its weight is out of range")
	w.vector(&g.moments.mean, d)
	w.vector(&g.moments.variance, d)
	if w.flag(g.fence.radius != nil) {
		w.vector(&g.fence.centre, d)
		w.vector(&g.fence.radius, d)
	}
	g.prior.layout(w, d)
	w.need(g.prior.gains != nil, "its prior is not diagonal")
	g.model.layout(w, d)
}

func (m *Model) layout(w *wire, d int) {
	r := m.recipe
	w.text(&r.prior, 16)
	w.float(&r.pull, &r.shrinkage)
	r.reweighted = w.flag(r.reweighted)
	w.need(slices.Contains([]string{priorIdentity, priorShared, priorFeature}, r.prior) && r.pull > 0 && r.shrinkage >= 0 && !math.IsInf(r.shrinkage, 0), "its recipe is unknown")
	w.text(&m.why.sentence, 1024)
	w.vector(&m.sourceMean, d)
	if m.mapping.layout(w, d); w.reading && w.err == nil {
		m.recipe, m.why = r, parseReason(m.why.sentence)
		m.exported, w.err = m.mapping.export()
	}
}

// subspaceLayout has the term of low rank of the learner's model and of the steered one. The rest of each is among its fields.
func (g *Guide) subspaceLayout(w *wire) {
	for _, m := range []*Model{g.model, g.service.steered} {
		if !w.flag(m.inSubspace()) || !w.need(m != nil && m.mapping.gains != nil, "a subspace has no gains to go with") {
			continue
		}
		k := w.rank(m.mapping.inputCount(), g.features)
		w.matrix(&m.mapping.u, g.features, k, false)
		if w.matrix(&m.mapping.v, k, g.features, false); w.reading && w.err == nil {
			m.exported, w.err = m.mapping.export()
		}
	}
}

func (m *Model) inSubspace() bool { return m != nil && m.mapping.u != nil }

func (m *mapping) layout(w *wire, d int) {
	var landmarks *mat.Dense
	var bandwidths []float64
	if m.kernel != nil {
		landmarks, bandwidths = m.kernel.Landmarks(), m.kernel.Bandwidths()
	}
	count := w.size(len(m.centre)-d, maxLandmarks)
	w.finiteVector(&m.centre, d+count)
	w.finiteVector(&m.offset, d)
	if w.flag(m.gains != nil) {
		w.need(count == 0, "a diagonal map has landmarks")
		w.finiteVector(&m.gains, d)
		return
	}
	if w.matrix(&m.matrix, d+count, d, false); count == 0 {
		return
	}
	w.matrix(&landmarks, count, d, false)
	if w.vector(&bandwidths, d); w.reading && w.err == nil {
		m.kernel, w.err = ot.NewKernel(landmarks, bandwidths)
	}
}
