package minibatch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/otstream/otstream/internal/numeric/moments"
)

// recentRows is how many rows an ordinary refit is evaluated on.
const recentRows = 192

// refitter is the working state of one Refit.
type refitter struct {
	ctx     context.Context
	s       Settings
	t       *target
	g       *Guide // under construction
	rng     *rand.Rand
	coupler coupler
	report  Report
	sound   []row    // soundPool's result, or nil once the pool or the fence has changed
	checked *landing // of the fresh rows that changePoint looked at, or nil
	// labelsRenewed is set if late labels have corrected the labelled sample, or have found it with room.
	labelsRenewed bool
}

// soundPool returns the pool's rows that have no bad value, which the caller must not change.
func (r *refitter) soundPool() []row {
	if r.sound == nil {
		r.sound = r.g.fence.inside(r.g.pool)
	}
	return r.sound
}

// Refit takes in the partitions' latest summaries and returns the next guide.
// It decides from its arguments alone, and changes none of them.
//
// With no previous guide it is the warm-up, which needs a row on each side and
// always gives a model. The warm-up's rows may be admitted again afterwards.
func Refit(ctx context.Context, s Settings, ref *Reference, summaries map[int]*Summary, previous *Guide) (*Guide, Report, error) {
	if err := s.Validate(); err != nil {
		return nil, Report{}, err
	}
	if ref == nil || ref.seen == 0 {
		return nil, Report{}, errors.New("the target has no rows")
	}
	if err := checkFeatures(ref.features); err != nil {
		return nil, Report{}, err
	}
	g := &Guide{features: ref.features, seen: map[int]int64{}}
	if previous != nil {
		*g = *previous
	}
	if g.features != ref.features {
		return nil, Report{}, fmt.Errorf("the guide has %d features, but the target has %d", g.features, ref.features)
	}
	summaries = maps.Clone(summaries)
	for partition, summary := range summaries {
		if summary == nil {
			delete(summaries, partition)
		} else if summary.features != ref.features {
			return nil, Report{}, fmt.Errorf("the summary of partition %d has %d features, but the target has %d", partition, summary.features, ref.features)
		}
	}
	fresh, labelled := g.collect(summaries, previous == nil)
	if previous == nil && len(fresh) == 0 {
		return nil, Report{}, errors.New("the source has no rows")
	}
	r := &refitter{ctx: ctx, s: s, t: ref.target(s), g: g, rng: newRand(uint64(s.Seed), uint64(g.clock), g.epoch)}
	var err error
	if previous == nil {
		err = r.warmUp(ref, fresh, append(labelled, r.takeLate(summaries)...))
	} else {
		err = r.advance(ref, summaries, previous, fresh, labelled)
	}
	if err != nil {
		return nil, Report{}, err
	}
	r.report.Markers, r.report.UnusedResponses = slices.Clone(g.markers), r.unusedResponses()
	return g, r.report, nil
}

func (r *refitter) warmUp(ref *Reference, fresh, labelled []row) (err error) {
	g := r.g
	r.absorb(fresh, labelled, 0)
	g.changedAt = -int64(len(fresh))
	g.markers = g.fence.markers(fresh)
	r.report.Stuck = stuckFeatures(r.t, last(r.soundPool(), 512))
	if r.cautious() {
		err = r.publishDiagnosis(true)
	} else {
		err = r.publishReview(ref, r.recentValidationSet(fresh), nil)
	}
	if err != nil {
		return err
	}
	r.nameShifts(nil, nil)
	return r.serve(nil, true)
}

// advance scores the model in service on the new labelled rows, and then learns from all the new rows.
func (r *refitter) advance(ref *Reference, summaries map[int]*Summary, previous *Guide, fresh, labelled []row) (err error) {
	g := r.g
	if r.guarded() && len(fresh) < r.s.windowRows() {
		// They wait in their summaries.
		g.clock, g.seen, fresh, labelled = previous.clock, previous.seen, nil, nil
	}
	labelled = append(labelled, r.takeLate(summaries)...)
	r.score(labelled)
	if r.cautious() {
		err = r.followSensors(fresh, labelled, g.clock-previous.clock)
		r.nameShifts(previous, nil)
	} else {
		err = r.followRows(ref, summaries, previous, fresh, labelled)
	}
	if err != nil {
		return err
	}
	return r.serve(previous, len(labelled) > 0 || r.labelsRenewed)
}

// followRows screens the fresh rows, and learns from those that pass.
func (r *refitter) followRows(ref *Reference, summaries map[int]*Summary, previous *Guide, fresh, labelled []row) (err error) {
	g := r.g
	var passed []row
	if len(fresh) > 0 {
		fence := r.t.sourceFence(g.pool, fresh)
		g.markers = fence.markers(fresh)
		if passed, err = r.screen(ref, fresh, fence); err != nil {
			return err
		}
		if len(passed) > 0 {
			g.fence, r.sound = fence, nil
		}
	}
	switch {
	case r.report.Reviewed:
	case g.hold != nil:
		g.absorbLabelled(r.s, labelled)
		// New settings take effect on the rows from before the hold, unless the sensors have drifted since.
		if r.incumbentVoid() && g.hold.correction == nil {
			err = r.publishReview(ref, r.recentValidationSet(nil), nil)
		}
		r.describeHold(fresh)
	default:
		err = r.learn(ref, summaries, previous, passed, labelled)
	}
	r.nameShifts(previous, filter(passed, g.fence.admits))
	return err
}

// restart drops all that came before an abrupt change.
func (r *refitter) restart(time float64) {
	g := r.g
	g.pool, g.labelled, g.moments, g.usual, g.changedAt = nil, nil, featureMoments{}, usual{}, int64(time)
	g.late.restartedAt, r.report.Abrupt = time, true
}

func (r *refitter) learn(ref *Reference, summaries map[int]*Summary, previous *Guide, fresh, labelled []row) error {
	g := r.g
	incumbent := &candidate{recipe: g.model.recipe, why: g.model.why, prior: g.prior, mapping: g.model.mapping}
	if cut, changed := r.changePoint(fresh); changed {
		fresh, labelled = since(fresh, cut), since(labelled, cut)
		r.restart(cut)
	}
	r.absorb(fresh, labelled, g.clock-previous.clock)
	r.report.Stuck = stuckFeatures(r.t, last(r.soundPool(), 256))

	recent := r.recentValidationSet(fresh)
	current := recent.evaluate(incumbent.mapping)
	if r.report.Abrupt || r.reviewDue(ref, current) {
		return r.publishReview(ref, recent, incumbent)
	}
	if g.clock == previous.clock || incumbent.recipe == identityRecipe {
		r.describe(recent, current)
		return nil
	}
	next, err := r.update(incumbent, summaries, previous)
	if err != nil && r.ctx.Err() != nil {
		return err
	}
	if err != nil {
		r.report.Refusal = err.Error()
	} else {
		next.evidence = recent.evaluate(next.mapping)
		r.report.Refusal = r.gate(next, current)
	}
	if r.report.Refusal != "" {
		g.refusals++
		r.describe(recent, current)
		return nil
	}
	if next.mapping.kernel != incumbent.mapping.kernel {
		r.newEpoch()
	}
	r.describe(recent, next.evidence)
	return r.publish(next)
}

// recentValidationSet holds the fresh rows, made up from the pool's newest if they are few.
func (r *refitter) recentValidationSet(fresh []row) *validationSet {
	if fresh = filter(fresh, r.g.fence.admits); len(fresh) < recentRows {
		fresh = last(r.soundPool(), recentRows)
	}
	if heldOut := filter(fresh, func(r row) bool { return r.heldOut }); len(heldOut) >= recentRows/2 {
		fresh = heldOut
	}
	return r.newValidationSet(thin(fresh, recentRows), last(r.g.labelled, 64))
}

// gate says why next may not replace the model of which current is the evidence, or is empty.
func (r *refitter) gate(next *candidate, current *evidence) string {
	if flaw := next.mapping.flaw(r.t, next.prior, next.z); flaw != "" {
		return flaw
	}
	if pairedZ(current.correct, next.correct) > significantZ {
		return fmt.Sprintf("it puts %.0f%% of the labelled rows in their class, and the model in service %.0f%%", 100*mean(next.correct), 100*mean(current.correct))
	}
	if pairedZ(next.correct, current.correct) <= significantZ && pairedZ(current.agreement, next.agreement) > decisiveZ {
		return fmt.Sprintf("its neighbour agreement is %.2f, and that of the model in service %.2f", mean(next.agreement), mean(current.agreement))
	}
	return ""
}

// publishReview chooses a recipe afresh. incumbent is the model in service, or nil.
func (r *refitter) publishReview(ref *Reference, recent *validationSet, incumbent *candidate) error {
	g := r.g
	if r.incumbentVoid() {
		incumbent = nil
	}
	best, err := r.review(incumbent)
	if err != nil {
		return err
	}
	if best != incumbent || r.report.Abrupt {
		r.newEpoch()
	}
	e := recent.evaluate(best.mapping)
	r.describe(recent, e)
	r.report.Reviewed = true
	g.settings, g.targetRows, g.reviewedAt, g.newLabels, g.baseline = r.s.fingerprint(), ref.seen, g.clock, 0, mean(e.gaps)
	sameIdentity := g.servesIdentity() && best.recipe == identityRecipe && best.why == g.model.why
	if best == incumbent || sameIdentity {
		g.refusals = 0
		return nil
	}
	return r.publish(best)
}

// newEpoch names an epoch after the state that starts it, so that sums made under another guide never match.
func (r *refitter) newEpoch() {
	g := r.g
	g.epoch, g.epochStart = hash(g.epoch, uint64(g.clock), r.s.methodHash(), g.pool[len(g.pool)-1].id(), r.t.raw[0].id()), g.clock
}

func (r *refitter) publish(c *candidate) (err error) {
	r.g.model, err = newModel(c.recipe, c.why, c.mapping, r.g.moments.mean)
	r.g.prior, r.g.refusals, r.report.Published = c.prior, 0, true
	return err
}

// update follows the incumbent's recipe on the latest state.
func (r *refitter) update(incumbent *candidate, summaries map[int]*Summary, previous *Guide) (*candidate, error) {
	var mix []float64
	if incumbent.recipe.reweighted {
		mix = r.mixUnder(incumbent.mapping)
	}
	next := r.priorAlone(incumbent.recipe.prior, mix)
	next.recipe, next.why = incumbent.recipe, incumbent.why
	if incumbent.recipe.shrinkage > 0 {
		return r.fitSupervised(next, incumbent.mapping, incumbent.recipe.shrinkage)
	}
	if !incumbent.recipe.transports() {
		return next, nil
	}
	g, halfLife := r.g, float64(r.s.HalfLife)
	if incumbent.mapping.u != nil && incumbent.recipe.prior == priorFeature {
		next.prior.gains = incumbent.prior.followedGains(previous.moments, g.moments, r.report.Stuck)
	}
	sums := moments.New(incumbent.mapping.inputCount(), g.features)
	for _, partition := range slices.Sorted(maps.Keys(summaries)) {
		summary := summaries[partition]
		if summary.hasSums(g.epoch, len(sums.MeanX)) {
			sums.Merge(summary.sums, fade(float64(previous.clock-summary.clock), halfLife))
		}
	}
	fitted, err := next.prior.regress(r.s, r.t, sums, incumbent.mapping, incumbent.recipe.pull)
	if err != nil {
		return nil, err
	}
	// The model in service stands for the splits that began the epoch, and makes
	// up the weight when the fleet has coupled too few rows to go by.
	enough := math.Min(halfLife/2, float64(r.s.poolRows(g.features)))
	inherited := max(enough*fade(float64(g.clock-g.epochStart), halfLife), enough-sums.Weight)
	next.mapping = fitted.blend(incumbent.mapping, sums.Weight/(sums.Weight+inherited))
	return next, r.renewLandmarks(next)
}
