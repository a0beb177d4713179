package minibatch

import (
	"fmt"
	"math"
	"slices"

	"github.com/otstream/otstream/internal/numeric/response"
)

// This file has what is particular to a target whose labels are a number to predict. Package response has the method.

func responsesOf(rows []row) []float64 {
	labels := make([]string, len(rows))
	for i, r := range rows {
		labels[i] = r.label
	}
	return response.Numbers(labels)
}

// describeResponse takes the response's target from the fair rows, and the responses of the rows of y.
func (t *target) describeResponse(rows []row) {
	inOrder := slices.SortedFunc(slices.Values(t.raw), byTime)
	keys := make([]string, len(inOrder))
	for i, r := range inOrder {
		keys[i] = r.key
	}
	if t.response = response.NewTarget(matrix(inOrder), responsesOf(inOrder), keys); t.response != nil {
		t.responses = t.standardResponses(rows)
	}
}

func (t *target) standardResponses(rows []row) []float64 {
	y := responsesOf(rows)
	for i := range y {
		y[i] = t.response.Standard(y[i])
	}
	return y
}

func (r *refitter) unusedResponses() string {
	t := r.t
	if !t.numeric {
		return ""
	}
	if t.response == nil || !t.response.HasResponses() {
		return fmt.Sprintf("the target needs %d that are numbers, and they must vary", response.MinRows)
	}
	if slices.ContainsFunc(t.standardResponses(r.g.labelled), math.IsNaN) {
		return "some of the source's are not numbers, or are as far off as an error code"
	}
	return ""
}

func windowOf(rows []row) response.Window {
	return response.Window{X: matrix(rows), Effective: max(1, float64(len(rows))/max(1, median(inflations(rows))))}
}

// cautious reports whether the source may not be taken for a sample of the target, so that only faults of its sensors are corrected.
func (r *refitter) cautious() bool {
	t, s := r.t, r.s
	if t.response == nil || s.Prior != auto || s.Pull != 0 || !s.Bias || s.Map != mapLinear {
		return false
	}
	if t.response.Rehearsal().Cautious {
		return true
	}
	// A table is judged once, and transport has had evidence of its own.
	if m := r.g.model; m != nil && (s.unordered || m.recipe.transports()) {
		return m.diagnosed()
	}
	return t.response.Unrepresentative(windowOf(r.soundPool()))
}

func (m *Model) diagnosed() bool {
	return m.why.code == reasonSensorsSound || m.why.code == reasonSensorsMoved
}

// followSensors takes in rows for a cautious map. No rows are held back, as the diagnosis allows for the world.
func (r *refitter) followSensors(fresh, labelled []row, elapsed int64) error {
	g := r.g
	if len(fresh) == 0 && g.model.diagnosed() {
		g.absorbLabelled(r.s, labelled)
		return r.publishDiagnosis(false)
	}
	if len(fresh) > 0 {
		g.fence, r.sound = r.t.sourceFence(g.pool, fresh), nil
		g.markers = g.fence.markers(fresh)
	}
	g.hold = nil
	r.absorb(fresh, labelled, elapsed)
	if pool := r.soundPool(); len(pool) >= 2*minWindowRows {
		if newest := last(pool, minWindowRows); r.t.response.SensorsChanged(windowOf(pool[:len(pool)-len(newest)]), windowOf(newest)) {
			g.pool, g.moments, g.changedAt, r.report.Abrupt = newest, momentsOf(newest), int64(newest[0].time), true
			r.sound = nil
		}
	}
	return r.publishDiagnosis(true)
}

// publishDiagnosis describes the model in service after, if afresh, replacing it by the correction that the pool's diagnosis asks for.
func (r *refitter) publishDiagnosis(afresh bool) error {
	g, t := r.g, r.t
	r.report.Stuck = stuckFeatures(t, last(r.soundPool(), 256))
	if afresh {
		c := &candidate{recipe: identityRecipe, why: because(reasonSensorsSound, t.response.Rehearsal()), mapping: identity(g.features)}
		if d := t.response.Diagnose(windowOf(r.soundPool())); !d.Sound() {
			c.recipe, c.why = recipe{prior: priorFeature, pull: noTransport, reweighted: true}, because(reasonSensorsMoved, t.response.Rehearsal())
			c.mapping = &mapping{centre: d.Correction.Centre, gains: d.Correction.Gains, offset: d.Correction.Offset}
		}
		c.prior, g.settings, g.reviewedAt = c.mapping, r.s.fingerprint(), g.clock
		if same := g.servesIdentity() && c.why == g.model.why; !same {
			if err := r.publish(c); err != nil {
				return err
			}
		}
	}
	recent := r.recentValidationSet(nil)
	r.describe(recent, recent.evaluate(g.model.mapping))
	return nil
}

// steered returns the learner's model followed by the correction that the source's responses ask for, or nil if they ask for none.
func (r *refitter) steered() *Model {
	g, t := r.g, r.t
	rows := filter(g.labelled, g.fence.admits)
	slices.SortStableFunc(rows, byTime)
	if len(rows) == 0 || !r.s.Bias {
		return nil
	}
	if !r.s.unordered {
		if rows = rows[t.response.Current(matrix(rows), windowOf(r.soundPool())):]; len(rows) == 0 {
			return nil
		}
	}
	own, lapsed := g.model.mapping, response.Lapsed(rows[0].time, rows[len(rows)-1].time, float64(g.clock))
	steering, found := t.response.Steer(own.apply(matrix(rows)), responsesOf(rows), lapsed)
	if !found {
		return nil
	}
	c := steering.Correction
	m := own.then(&mapping{centre: c.Centre, gains: c.Gains, offset: c.Offset})
	if !c.Diagonal() {
		a := c.After(own.affine(len(own.centre)))
		m = &mapping{centre: a.Centre, matrix: a.L, offset: a.Offset, kernel: own.kernel}
	}
	// A correction that is not finite leaves the learner's model in service.
	model, _ := newModel(g.model.recipe, because(reasonSteered, steering), m, g.moments.mean)
	return model
}
