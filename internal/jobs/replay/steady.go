package replay

import "github.com/otstream/otstream/internal/numeric/steady"

// Steady is what a replay knows of whether its rows need learning.
type Steady struct {
	Watch steady.Watch
	// Passed counts the rows since the last that were learned from, and Owed those to learn from before any passes again.
	Passed, Owed int
}

// passes reports whether the open block is like the rows before it, and then drops it.
func (r *Replay) passes() bool {
	if r.RelearnRows == 0 {
		return false
	}
	s, rows := &r.Steady, r.Open[0].rows()
	n, d := rows.X.Dims()
	if s.Passed > 0 || s.Owed <= 0 && rows.Labels == nil && r.Guide.Steady(r.Settings) {
		if s.Passed == 0 {
			s.Watch.Start(d, func() *steady.Baseline { return steady.NewBaseline(r.Guide.Sample()) })
		}
		if _, changed := s.Watch.Add(rows.X); !changed && !s.Watch.Changed() && rows.Labels == nil && s.Passed < steady.MostRows {
			s.Passed, r.spare, r.Open = s.Passed+n, *r.Open[0], nil
			return true
		}
		s.Passed, s.Owed = 0, r.RelearnRows
	}
	s.Owed = max(0, s.Owed-n)
	s.Watch.Remember(rows.X)
	return false
}
