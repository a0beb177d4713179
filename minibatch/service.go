package minibatch

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// service is what labelled source rows put in place of the learner's own model, which goes on learning underneath.
type service struct {
	// steered is that model followed by what the source's responses ask for, or nil.
	steered *Model
	// fallback is the identity while the map is clearly the worse, and otherwise nil.
	fallback *Model
	// excess and squares are fading sums of a labelled row's loss under the map less its loss as it came, and of that squared.
	excess, squares float64
}

// Model returns the model in service.
func (g *Guide) Model() *Model {
	if g.service.fallback != nil {
		return g.service.fallback
	}
	return g.proposed()
}

func (g *Guide) proposed() *Model {
	if g.service.steered != nil {
		return g.service.steered
	}
	return g.model
}

// score adds labelled rows to the evidence on the proposed map, which has not learned from them.
func (r *refitter) score(labelled []row) {
	g, t := r.g, r.t
	if labelled = filter(labelled, g.fence.admits); len(labelled) == 0 {
		return
	}
	x := matrix(labelled)
	asIs := t.losses(labelled, x)
	for i, loss := range t.losses(labelled, g.proposed().mapping.apply(x)) {
		if excess := loss - asIs[i]; finite(excess * excess) {
			kept := fade(1, scoreHalfLife)
			g.service.excess, g.service.squares = kept*g.service.excess+excess, kept*kept*g.service.squares+excess*excess
		}
	}
}

// serve decides what is in service after a refit. previous is nil at the warm-up.
func (r *refitter) serve(previous *Guide, newLabels bool) (err error) {
	g, s := r.g, &r.g.service
	if r.t.response == nil {
		s.steered = nil
	} else if newLabels || r.report.Published || g.clock != previous.clock {
		s.steered = r.steered()
	}
	if previous == nil {
		return nil
	}
	// The evidence says nothing of a map that has since been fitted to those labels, nor of sensors that have since changed.
	supervised := g.model.recipe.shrinkage > 0 && previous.model.recipe.shrinkage == 0 || s.steered != nil && previous.service.steered == nil
	if outdated := r.report.Abrupt || len(g.labelled) == 0; supervised || outdated {
		s.excess, s.squares = 0, 0
	}
	switch z := s.excess / math.Sqrt(s.squares); {
	case !(z > suggestiveZ):
		s.fallback = nil
	case z > decisiveZ && s.fallback == nil:
		s.fallback, err = newModel(identityRecipe, because(reasonFellBack), identity(g.features), g.moments.mean)
	}
	r.report.Published, r.report.FellBack = g.Model() != previous.Model(), s.fallback != nil
	if err == nil && g.Model() != g.model {
		recent := r.recentValidationSet(nil)
		r.describe(recent, recent.evaluate(g.Model().mapping))
	}
	return err
}

// losses returns the loss of each of some labelled rows, whose raw images are x, or NaN where its label is of no use.
func (t *target) losses(labelled []row, x *mat.Dense) []float64 {
	if t.response != nil {
		return t.response.Losses(x, responsesOf(labelled))
	}
	losses := slices.Repeat([]float64{math.NaN()}, len(labelled))
	if !t.labelled {
		return losses
	}
	groups, _ := t.locate(t.standardise(mat.DenseCopyOf(x)))
	for i, correct := range t.correctness(labelled, groups) {
		if t.classOf(labelled[i]) >= 0 {
			losses[i] = 1 - correct
		}
	}
	return losses
}

func (s *service) layout(w *wire, d int) {
	w.float(&s.excess, &s.squares)
	w.need(finite(s.excess) && s.squares >= 0, "its score is out of range")
	for _, m := range []**Model{&s.steered, &s.fallback} {
		if w.flag(*m != nil) {
			allocated(&allocated(m).mapping)
			(*m).layout(w, d)
		}
	}
}
