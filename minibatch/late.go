package minibatch

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// A lateLabel is one that came after its row. Its time is the row's number in its partition.
type lateLabel struct {
	row
	// number counts the partition's late labels, from 1.
	number int64
}

// lateMarks say which late labels a guide has no more use for.
type lateMarks struct {
	taken map[int]int64 // how many of each partition's
	// restartedAt is the clock at the last abrupt change, or 0. Rows from before it are of sensors as they no longer are.
	restartedAt float64
}

// Label takes in labels that came after their rows, or whose rows are no part of the stream. ages is
// nil, or says for each row how many the learner has been given since. A repeat counts once, a new
// label of the same id and values replaces the old one, and an empty one withdraws it. It panics if the shapes disagree.
func (l *Learner) Label(rows Rows, ages []int64) {
	st := &l.state
	rows.mustHave(st.features)
	limit := l.settings.labelledRows(st.features)
	for i := range rows.count() {
		st.lateLabels++
		next := lateLabel{row{x: slices.Clone(rows.X.RawRowView(i)), label: rows.label(i), time: float64(st.admitted), weight: 1}, st.lateLabels}
		next.lateID = hash(next.id(), hashText(shortened(rows.IDs, i))) | 1
		if next.priority = uniform(next.lateID); ages != nil {
			next.time -= float64(ages[i])
		}
		relabel(st.recent.rows, next.row)
		relabel(st.labelled.rows, next.row)
		st.late = append(slices.DeleteFunc(st.late, func(old lateLabel) bool { return old.lateID == next.lateID }), next)
		if len(st.late) > limit {
			// A row's priority is its own, so the correction of a row that was kept is kept too.
			dropped := slices.MaxFunc(st.late, func(a, b lateLabel) int { return cmp.Compare(a.priority, b.priority) })
			st.late = slices.DeleteFunc(st.late, func(old lateLabel) bool { return old.number == dropped.number })
		}
	}
}

// LateLabels returns how many rows Label has been given.
func (s *Summary) LateLabels() int64 { return s.lateLabels }

// lateAfter returns the late labels that came after so many. A summary that has had fewer has started again.
func (s *Summary) lateAfter(taken int64) []lateLabel {
	return filter(s.late, func(l lateLabel) bool { return l.number > taken || taken > s.lateLabels })
}

// relabel gives a late label to its row, if that is among some. A row that came with the
// stream has no id, and is taken to be the one only if no other has its values.
func relabel(rows []row, late row) (found, changed bool) {
	at := slices.IndexFunc(rows, func(r row) bool { return r.lateID == late.lateID })
	if same := func(r row) bool { return slices.Equal(r.x, late.x) }; at < 0 {
		if at = slices.IndexFunc(rows, same); at < 0 || rows[at].lateID != 0 || slices.ContainsFunc(rows[at+1:], same) {
			return false, false
		}
	}
	changed, rows[at].label = rows[at].label != late.label, late.label
	return true, changed
}

// takeLate applies the summaries' new late labels to the samples, and returns the rows that were not
// in the labelled one. They are remembered from now on, however late they came.
func (r *refitter) takeLate(summaries map[int]*Summary) (added []row) {
	g := r.g
	var all int64
	for _, seen := range g.seen {
		all += seen
	}
	for _, p := range slices.Sorted(maps.Keys(summaries)) {
		late := summaries[p].lateAfter(g.late.taken[p])
		if len(late) == 0 {
			continue
		}
		taken := map[int]int64{}
		maps.Copy(taken, g.late.taken)
		taken[p] = summaries[p].lateLabels
		g.late.taken, g.pool, g.labelled, r.sound = taken, slices.Clone(g.pool), slices.Clone(g.labelled), nil
		for _, l := range late {
			relabel(g.pool, l.row)
			found, changed := relabel(g.labelled, l.row)
			if changed {
				g.newLabels, r.labelsRenewed = g.newLabels+1, true
			}
			age := (float64(g.seen[p]) - l.time) * float64(all) / float64(max(1, g.seen[p]))
			outdated := g.late.restartedAt > 0 && float64(g.clock)-age < g.late.restartedAt
			if !found && l.label != "" && !outdated {
				l.time, l.priority = float64(g.clock), math.Log(-math.Log1p(-l.priority))
				added = append(added, l.row)
			}
		}
		g.labelled = filter(g.labelled, func(kept row) bool { return kept.label != "" })
	}
	// A burst can fill the sample at once, and a full one would bring no review.
	r.labelsRenewed = r.labelsRenewed || len(added) > 0 && len(g.labelled) < r.s.labelledRows(g.features)
	return added
}

func (s *Summary) sections() []section {
	return []section{{"subspace", s.inSubspace(), s.subspaceLayout}, {"late", s.lateLabels > 0, func(w *wire) {
		rows := make([]row, len(s.late))
		for i, l := range s.late {
			rows[i] = l.row
		}
		w.int(&s.lateLabels)
		w.rows(&rows, s.features)
		for i, r := range rows {
			if w.reading {
				s.late = append(s.late, lateLabel{row: r})
			}
			w.int(&s.late[i].number)
			w.uint(&s.late[i].lateID)
			w.need(r.priority > 0 && r.priority < 1, "a late label's priority is out of range")
		}
	}}}
}

func (g *Guide) lateLayout(w *wire) {
	w.float(&g.late.restartedAt)
	w.counts(&g.late.taken)
	for i := range g.labelled {
		w.uint(&g.labelled[i].lateID)
	}
}
