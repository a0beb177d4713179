package minibatch

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// A lateLabel is one that came after its row. A row is known by its values, so a
// second label of it replaces the first. Its time is the row's number in its partition.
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
// label of the same row replaces the old one, and an empty one withdraws it. It panics if the shapes disagree.
func (l *Learner) Label(rows Rows, ages []int64) {
	st := &l.state
	rows.mustHave(st.features)
	limit := l.settings.labelledRows(st.features)
	for i := range rows.count() {
		st.lateLabels++
		next := lateLabel{row{x: slices.Clone(rows.X.RawRowView(i)), label: rows.label(i), time: float64(st.admitted), weight: 1}, st.lateLabels}
		if next.priority = uniform(hash(next.id())); ages != nil {
			next.time -= float64(ages[i])
		}
		relabel(st.recent.rows, next.row)
		relabel(st.labelled.rows, next.row)
		st.late = append(slices.DeleteFunc(st.late, func(old lateLabel) bool { return slices.Equal(old.x, next.x) }), next)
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

// relabel gives its label to those of the rows that have from's values, and counts them and those that it changed.
func relabel(rows []row, from row) (found, changed int) {
	for i, r := range rows {
		if r.x[0] == from.x[0] && slices.Equal(r.x, from.x) {
			if found++; r.label != from.label {
				rows[i].label, changed = from.label, changed+1
			}
		}
	}
	return found, changed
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
			g.newLabels, r.labelsRenewed = g.newLabels+int64(changed), r.labelsRenewed || changed > 0
			age := (float64(g.seen[p]) - l.time) * float64(all) / float64(max(1, g.seen[p]))
			outdated := g.late.restartedAt > 0 && float64(g.clock)-age < g.late.restartedAt
			if found == 0 && l.label != "" && !outdated {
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
	return []section{{"late", s.lateLabels > 0, func(w *wire) {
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
			w.need(r.priority > 0 && r.priority < 1, "a late label's priority is out of range")
		}
	}}}
}

func (m *lateMarks) layout(w *wire) {
	w.float(&m.restartedAt)
	w.counts(&m.taken)
}
