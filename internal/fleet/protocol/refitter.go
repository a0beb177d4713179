package protocol

import "github.com/otstream/otstream/internal/fleet/state"

const (
	// refitterTick is how often the refitter looks at its timers.
	refitterTick = Second / 10
	// refitBurst is how many refits may come faster than refit_rate.
	refitBurst = 1000
	// LeastToReplace is the fewest rows on which a warm-up, which skips the gate, replaces a model.
	LeastToReplace = 64
	// roundsPerTimeout divides staleness_timeout into the longest that a round waits for
	// a partition. The others then hear of several rounds before they would give up.
	roundsPerTimeout = 6
)

// A Refitter turns the fleet's summaries into models, and grants backlogs their
// next rows. All that it decides from is in Kafka, so a successor carries on
// where it stopped; its own fields only pace it.
type Refitter struct {
	settings   Settings
	partitions int
	target     targetProgress

	refitted, granted timer
	// warming runs while the warm-up has some rows, and waits for more.
	warming timer
	// attempt is the guide that the last refit was to give, and failed says that it did not.
	attempt state.Guide
	failed  bool
	// nextFree is when the next refit could start if all so far had come evenly at refit_rate.
	nextFree float64

	// overdue holds the grants that a round has already waited for in vain. It is nil until one times out.
	overdue map[int]state.Grant
	// passedOver times each partition that waits while others get the grants.
	passedOver map[int]timer
	// asked runs while a partition asks for a grant after a change, and there has been no refit since.
	asked timer
	free  freeWait
}

// NewRefitter returns the machine of a worker that has just become the refitter.
func NewRefitter(s Settings, source Topic, now Millis) *Refitter {
	return &Refitter{settings: s, partitions: source.Partitions, refitted: startedAt(now), granted: startedAt(now)}
}

// Step returns the refitter's next action.
func (r *Refitter) Step(in Input) Action {
	view, phase := in.View, PhaseOf(in.View)
	if r.target.outOfDate(view) {
		r.target, r.warming = restartedTarget(view), timer{}
		return RestartTarget{}
	}
	round := readRound(view, r.partitions)
	r.warming.runWhile(r.warmupBegun(view, round), in.Now)
	if action := r.stepTarget(in); action != nil {
		return action
	}
	if action := r.awaitFree(in, round); action != nil {
		return action
	}
	// Rows that were granted just before the features are chosen could not be learned.
	featuresAwaited := phase == ChoosingFeatures && (r.settings.awaitsFirstModel(view) || r.referenceImminent(view))
	if r.roundOpen(in, round) || featuresAwaited {
		return Wait{refitterTick}
	}

	guide := state.Guide{Epoch: view.Reset().Epoch, Sequence: view.Guide().Body.Sequence + 1, Admitted: round.admitted, Labels: round.labels, Map: r.settings.Map}
	if r.refitDue(in, round, guide) {
		r.attempt, guide.Steady, guide.Reference = guide, r.settings.relearned(view, guide), view.Reference().Body.Sequence
		return Refit{Guide: guide, ModelSequence: nextModelSequence(view), Grants: r.grant(in, round, r.settings.MaxStaleness)}
	}
	rows := r.settings.MaxStaleness
	if phase == WarmingUp {
		rows = r.settings.WarmupRows - int(round.admitted)
	}
	if grants := r.grant(in, round, rows); grants != nil {
		return Write{grants}
	}
	return Wait{refitterTick}
}

// Refitted takes in the result of a Refit.
func (r *Refitter) Refitted(now Millis, failed bool) {
	r.refitted, r.granted, r.failed = startedAt(now), startedAt(now), failed
}

// warmupBegun reports whether the warm-up has rows to make do with.
func (r *Refitter) warmupBegun(view *state.View, round round) bool {
	switch PhaseOf(view) {
	case ChoosingFeatures:
		return r.target.HasColumns && SurveyedRows(view, r.partitions) > 0
	case WarmingUp:
		// After a reset, the stream may pause for long before its first row.
		return round.admitted > 0 || !HasModel(view)
	default:
		return false
	}
}

// roundOpen reports whether partitions are still to hand in the last round's rows.
// One that lets a round time out, as its owner has died, holds up no further one.
func (r *Refitter) roundOpen(in Input, round round) bool {
	if !r.granted.within(r.settings.StalenessTimeout/roundsPerTimeout, in.Now) {
		r.overdue = round.busy
		return false
	}
	for id, grant := range round.busy {
		if r.overdue[id] != grant {
			return true
		}
	}
	// The warm-up should have the oldest rows of the whole fleet, but map-only workers never tell of theirs.
	return round.unheard > 0 && r.overdue == nil && r.settings.awaitsFirstModel(in.View)
}

// refitDue reports whether to refit now, to the given guide.
func (r *Refitter) refitDue(in Input, round round, next state.Guide) bool {
	s, view := r.settings, in.View
	intervalOver := r.refitted.reached(s.RefitInterval, in.Now)
	same := next.Epoch == r.attempt.Epoch && next.Sequence == r.attempt.Sequence && next.Admitted == r.attempt.Admitted && next.Labels == r.attempt.Labels
	if r.failed && same {
		// The same rows would most likely fail again, but a fleet with no model may get no others.
		return intervalOver && !HasModel(view)
	}
	switch PhaseOf(view) {
	case WarmingUp:
		timedOut := len(round.waiting) == 0 && r.warming.reached(s.WarmupTimeout, in.Now)
		return round.admitted >= int64(s.WarmupRows) || timedOut && round.admitted >= int64(r.leastWarmupRows(view))
	case Tracking:
		fresh := round.admitted - view.Guide().Body.Admitted
		awaited := len(round.waiting) > 0 || intervalOver
		newLabels := round.labels != view.Guide().Body.Labels
		enough := fresh >= int64(s.RefitRows) || newLabels && r.refitted.reached(LabelGap, in.Now)
		return (fresh != 0 || newLabels) && (awaited || enough && r.rateAllows(in.Now))
	default:
		return false
	}
}

// leastWarmupRows is the fewest rows that a warm-up makes do with.
func (r *Refitter) leastWarmupRows(view *state.View) int {
	switch current := state.Get(view, state.CurrentKey); {
	case current.Body.FromFile && view.Reset().Epoch == 0:
		return r.settings.WarmupRows // a model from a file is better than one fitted in haste
	case current.Found():
		return LeastToReplace
	default:
		return 1
	}
}

// rateAllows reports whether refit_rate leaves room for a refit, and counts it if so.
// It is a token bucket, in the form of the generic cell rate algorithm.
func (r *Refitter) rateAllows(now Millis) bool {
	cost := float64(Second) / r.settings.RefitRate
	if r.nextFree-float64(now) > (refitBurst-1)*cost {
		return false
	}
	r.nextFree = max(r.nextFree, float64(now)) + cost
	return true
}

// grant returns the record that starts the next round, or nil if no partition waits.
// One that has been passed over for staleness_timeout gets a span besides, since
// its producer's clock may be ahead.
func (r *Refitter) grant(in Input, round round, rows int) []state.Record {
	if len(round.waiting) == 0 {
		return nil
	}
	grants, passedOver := round.grant(rows), map[int]timer{}
	for id, backlog := range round.waiting {
		if _, granted := grants[id]; granted {
			continue
		}
		since := r.passedOver[id]
		if since.runWhile(true, in.Now); since.reached(r.settings.StalenessTimeout, in.Now) {
			grants[id] = state.Grant{From: backlog.Next, To: backlog.Spans[0].End}
		} else {
			passedOver[id] = since
		}
	}
	r.passedOver = passedOver
	return r.startRound(in, grants)
}

func (r *Refitter) startRound(in Input, grants map[int]state.Grant) []state.Record {
	r.granted = startedAt(in.Now)
	next := state.Grants{Round: state.Get(in.View, state.GrantsKey).Body.Round + 1, Partitions: grants}
	return []state.Record{state.GrantsKey.Record(next, nil)}
}
