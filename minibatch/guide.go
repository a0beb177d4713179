package minibatch

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// labelMemory is how many times longer labelled rows are remembered than others.
const labelMemory = 8

// Guide is all that a refit publishes for the learners and for the next refit. It is immutable.
type Guide struct {
	features int
	model    *Model   // the learner's own, which service may replace
	prior    *mapping // what the model is pulled toward

	clock int64         // rows that the fleet has admitted since the warm-up
	seen  map[int]int64 // how many of each partition's rows have been taken in

	pool, labelled []row // oldest first
	moments        featureMoments
	fence          fence

	// An epoch is a run of splits under one recipe and one set of landmarks.
	epoch      uint64
	epochStart int64

	settings   uint64 // a hash of the settings at the last review
	targetRows int64  // the target's rows at the last review
	changedAt  int64  // the clock at the last abrupt change
	reviewedAt int64
	newLabels  int64   // labelled rows taken in since the last review
	baseline   float64 // the model's gap just after the last review
	refusals   int64   // in a row

	// These are stored in sections, and are zero in a guide that has none.
	usual   usual
	hold    *hold // nil unless the map is held
	levels  *levels
	markers []Marker // of the last rows that were taken in
	late    lateMarks
	service service
}

// Features returns the number of features.
func (g *Guide) Features() int { return g.features }

func (g *Guide) servesIdentity() bool { return g.model != nil && g.model.recipe == identityRecipe }

func (g *Guide) trainingRows() []row {
	return filter(g.pool, func(r row) bool { return !r.heldOut && g.fence.admits(r) })
}

// rowsToFit returns the training rows, or the whole pool if it has none.
func (g *Guide) rowsToFit() []row {
	if rows := g.trainingRows(); len(rows) > 0 {
		return rows
	}
	return g.pool
}

// collect advances the clock past the rows that are new in the summaries, and
// returns samples of them, oldest first. Each partition's rows are taken to have
// arrived evenly since the last refit.
func (g *Guide) collect(summaries map[int]*Summary, warmUp bool) (fresh, labelled []row) {
	partitions := slices.Sorted(maps.Keys(summaries))
	before, seen := g.clock, maps.Clone(g.seen)
	for _, p := range partitions {
		// A stale summary leaves the mark alone. One that is far behind has started again.
		if admitted := summaries[p].admitted; admitted < seen[p]/2 {
			seen[p] = 0
		}
		g.clock += max(0, summaries[p].admitted-seen[p])
	}
	g.seen = maps.Clone(seen)
	for _, p := range partitions {
		summary := summaries[p]
		stamp := func(to []row, from thresholdSample) []row {
			for _, r := range from.after(float64(seen[p])) {
				r.priority = math.Log(-math.Log(uniform(hash(math.Float64bits(r.priority)))) / r.weight)
				r.time = float64(before) + float64(g.clock-before)*(r.time-float64(seen[p]))/float64(summary.admitted-seen[p])
				if r.readAhead = warmUp; warmUp {
					r.time -= float64(g.clock)
				}
				to = append(to, r)
			}
			return to
		}
		fresh, labelled = stamp(fresh, summary.recent), stamp(labelled, summary.labelled)
		g.seen[p] = max(seen[p], summary.admitted)
	}
	if warmUp {
		g.clock, g.seen = 0, map[int]int64{}
	}
	slices.SortStableFunc(fresh, byTime)
	slices.SortStableFunc(labelled, byTime)
	return fresh, labelled
}

func byTime(a, b row) int { return cmp.Compare(a.time, b.time) }

// absorb adds fresh rows to the samples and the moments, after elapsed rows. Rows with a
// marker are left out and age no others, so that a sample fills with sound rows at any share of them.
func (r *refitter) absorb(fresh, labelled []row, elapsed int64) {
	g, s, halfLife := r.g, r.s, float64(r.s.HalfLife)
	g.absorbLabelled(s, labelled)
	if len(fresh) == 0 {
		return
	}
	if len(g.pool) == 0 {
		g.fence = r.t.sourceFence(nil, fresh)
	}
	markers := g.fence.markers(fresh)
	unmarked := filter(fresh, func(r row) bool {
		return !slices.ContainsFunc(markers, func(m Marker) bool { return r.x[m.Feature] == m.Value })
	})
	if len(unmarked) == 0 && len(g.pool) == 0 {
		unmarked = fresh
	}
	halfLife *= float64(len(fresh)) / float64(max(1, len(unmarked)))
	g.pool, r.sound = pooled(g.pool, unmarked, s.poolRows(g.features), 2*s.SplitRows, halfLife), nil
	g.moments.weight *= max(fade(float64(elapsed), halfLife), 1e-9)
	if g.moments.weight == 0 {
		fresh = g.fence.inside(fresh)
	} else {
		fresh = filter(fresh, g.fence.admits)
	}
	g.moments = g.moments.merged(momentsOf(fresh))
	if len(fresh) > 0 && fresh[0].readAhead {
		g.moments.weight = float64(len(fresh))
	}
}

func (g *Guide) absorbLabelled(s Settings, labelled []row) {
	halfLife := labelMemory * float64(s.HalfLife)
	labelled = filter(labelled, func(r row) bool { return r.label != "" }) // a late label may have withdrawn it
	// A calibration against a reference must outlast the reference, so responses serve until the sensors change.
	if g.labelled = pooled(g.labelled, labelled, s.labelledRows(g.features), 0, halfLife); !s.Response {
		g.labelled = since(g.labelled, float64(g.clock)-4*halfLife)
	}
	g.newLabels += int64(len(labelled))
}

// pooled returns a sample of old and fresh rows in which a row's chance halves
// with each half-life. Beyond the newest few, none is older than four half-lives.
func pooled(old, fresh []row, limit, few int, halfLife float64) []row {
	if slices.ContainsFunc(old, func(r row) bool { return r.readAhead }) {
		again := make(map[uint64]bool, len(fresh))
		for _, r := range fresh {
			again[r.id()] = true
		}
		old = filter(old, func(r row) bool { return !r.readAhead || !again[r.id()] })
	}
	rows := slices.Concat(old, fresh)
	if len(rows) > limit {
		ranks := make([]float64, len(rows))
		for i, r := range rows {
			ranks[i] = r.rank(halfLife)
		}
		threshold := nth(ranks, limit-1)
		rows = last(slices.DeleteFunc(rows, func(r row) bool { return r.rank(halfLife) > threshold }), limit)
		slices.SortStableFunc(rows, byTime)
	}
	if len(rows) == 0 {
		return nil
	}
	return last(rows, max(few, len(since(rows, rows[len(rows)-1].time-4*halfLife))))
}

func since(rows []row, time float64) []row {
	return filter(rows, func(r row) bool { return r.time >= time })
}
