package status

import (
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/otstream/otstream/internal/fleet/state"
)

const (
	// HistoryStep is the time between two points of the recent past.
	HistoryStep = 10 * time.Second
	// RecentHistory is how far back those reach.
	RecentHistory = 20 * time.Minute
	// LongHistory is how far back the coarser points reach.
	LongHistory = 24 * time.Hour
	// gapSteps is how many steps apart two points must be for a line not to join them. One may be missed when partition 0 moves.
	gapSteps = 3
)

// A ring keeps a point for each step, each under a key of its own, so a write is one point and compaction bounds the rest.
type ring struct{ step, span time.Duration }

var fine, coarse = ring{HistoryStep, RecentHistory}, ring{15 * time.Minute, LongHistory}

func (r ring) key(group string, at time.Time) state.Key[state.Report] {
	step := int64(r.step.Seconds())
	return state.ReportKey(fmt.Sprintf("history/%d/%d/%s", step, at.Unix()/step%int64(r.span/r.step), group))
}

// at returns the point of the step that a time is in.
func (r ring) at(view *state.View, group string, at time.Time) (point, bool) {
	p, found := load[point](state.Get(view, r.key(group, at)))
	p.step = r.step
	return p, found && p.Time.Truncate(r.step).Equal(at.Truncate(r.step))
}

// A point has the figures of one step. Measured is the time of the last rows or figures that any point has had.
type point struct {
	Time     time.Time          `json:"time"`
	Measured time.Time          `json:"measured,omitzero"`
	Values   map[string]float64 `json:"values"`
	step     time.Duration
}

// The names of a point's values. Those of features and keys are hashes, since theirs may be long.
const (
	lagValue                          = "lag"
	driftBeforeValue, driftAfterValue = "drift0", "drift1"
	scoreBeforeValue, scoreAfterValue = "score0", "score1"
)

func featureValue(name string) string { return fmt.Sprintf("f%x", crc32.ChecksumIEEE([]byte(name))) }
func keyValue(name string) string     { return fmt.Sprintf("k%x", crc32.ChecksumIEEE([]byte(name))) }

// A history is the fine points, and the coarse ones before those, oldest first.
type history []point

func historyOf(view *state.View, group string, now time.Time) (h history) {
	end := now.Add(fine.step) // the writer's clock may be ahead
	for _, r := range []ring{fine, coarse} {
		for at := end; now.Sub(at) < r.span; at = at.Add(-r.step) {
			if p, found := r.at(view, group, at); found && (h == nil || p.Time.Before(h[len(h)-1].Time)) {
				h = append(h, p)
			}
		}
	}
	slices.Reverse(h)
	return h
}

// A Series is a figure over time, oldest first.
type Series []Sample

// A Sample is one value. AfterGap says that the figure is unknown for some time before it.
type Sample struct {
	Time     time.Time `json:"time"`
	Value    float64   `json:"value"`
	AfterGap bool      `json:"after_gap,omitempty"`
}

func (h history) series(name string) (s Series) {
	var last point
	for _, p := range h {
		if value, has := p.Values[name]; has {
			s, last = append(s, Sample{p.Time, value, s != nil && p.Time.Sub(last.Time) > gapSteps*last.step}), p
		}
	}
	return s
}

// Remember returns the records that add a status to its fleet's history. The figures of rows
// enter only if there were new rows. A coarse point keeps the last values of its step, but the worst lag and drift.
func Remember(view *state.View, s Status) []state.Record {
	p := point{Time: s.Time.Truncate(time.Second), Values: map[string]float64{}}
	if h := historyOf(view, s.Group, s.Time); h != nil {
		p.Measured = h[len(h)-1].Measured
	}
	if s.Lag != nil && s.Lag.Complete {
		p.Values[lagValue] = float64(s.Lag.Messages)
	}
	// Wide rows are measured less often than each step, and their figures stand meanwhile.
	if d := s.Drift; d != nil && s.Rows.Recent.Published > 0 && later(d.Time, s.Rows.Last).After(p.Measured) {
		p.Measured, p.Values[driftBeforeValue], p.Values[driftAfterValue] = later(d.Time, s.Rows.Last), d.Before, d.After
		for _, f := range s.Features {
			p.Values[featureValue(f.Name)] = f.Correction
		}
		if s.Score != nil {
			p.Values[scoreBeforeValue], p.Values[scoreAfterValue] = s.Score.Before, s.Score.After
		}
		if s.Keys != nil {
			for _, k := range s.Keys.Leading {
				p.Values[keyValue(k.Name)] = k.Moved
			}
		}
	}
	records := []state.Record{store(fine.key(s.Group, p.Time), p)}
	if old, found := coarse.at(view, s.Group, p.Time); found {
		_, measured := p.Values[driftAfterValue]
		for name, value := range old.Values {
			if name == lagValue || name == driftBeforeValue || name == driftAfterValue {
				p.Values[name] = max(p.Values[name], value)
			} else if !measured {
				p.Values[name] = value
			}
		}
	}
	return append(records, store(coarse.key(s.Group, p.Time), p))
}
