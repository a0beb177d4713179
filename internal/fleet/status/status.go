package status

import (
	"cmp"
	"time"

	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
)

// Facts are what Kafka holds of one consumer group of a fleet, at a Time.
type Facts struct {
	Time         time.Time
	Fleet, Group string
	Topics       Topics
	Brokers      []string
	// NeedsSettings says that a command cannot reach the fleet by its name and its brokers alone.
	NeedsSettings bool
	// Silent says that the brokers do not answer, and Heard when they last did, if that is known.
	// Fault is any other reason why they could not be asked. With either, nothing below is set.
	Silent bool
	Heard  time.Time
	Fault  string

	View        *state.View
	Members     []Member
	Rebalancing bool
	// Source has those of its Partitions that answered. Their ends are high watermarks.
	Partitions int
	Source     map[int]protocol.Offsets
	// TargetEmpty says that the target has no message that the fleet would read.
	TargetEmpty bool
	// LateLabels counts them by what has become of them.
	LateLabels map[string]int64
}

// Topics names those that a reader may have to look into.
type Topics struct {
	Source string `json:"source"`
	Target string `json:"target"`
	Dead   string `json:"dead"`
}

// A Member is one of the consumer group.
type Member struct {
	ID, Host   string
	Partitions []int
}

// A Status is how a fleet is doing. What cannot be known is nil or empty.
type Status struct {
	Time   time.Time `json:"time"`
	Fleet  string    `json:"fleet"`
	Group  string    `json:"group"`
	Topics Topics    `json:"topics"`
	// The Condition is the most pressing that holds, and Also has the others.
	Condition
	Also []Condition `json:"also,omitempty"`

	Workers    []Worker         `json:"workers"`
	Lag        *Lag             `json:"lag,omitempty"`
	Rows       Rows             `json:"rows"`
	Model      *Model           `json:"model,omitempty"`
	Drift      *Drift           `json:"drift,omitempty"`
	Score      *Score           `json:"score,omitempty"`
	LateLabels map[string]int64 `json:"late_labels,omitempty"`
	Features   []Feature        `json:"features,omitempty"`
	Keys       *Keys            `json:"keys,omitempty"`
	Findings   Findings         `json:"findings"`
}

// Model is the one in service.
type Model struct {
	Version string `json:"version"`
	// Since is when it was published or pinned. An earlier release's pin has none.
	Since  time.Time `json:"since,omitzero"`
	Pinned bool      `json:"pinned"`
	// Newest is the one that would serve without a pin.
	Newest string `json:"newest"`
	Steady bool   `json:"steady"`
	Why    string `json:"why,omitempty"`
}

// Of returns the status that some facts show.
func Of(f Facts) Status {
	s := Status{Time: f.Time.UTC(), Fleet: f.Fleet, Group: f.Group, Topics: f.Topics}
	if f.View == nil {
		s.Condition = unknown(f)
		return s
	}
	h := historyOf(f.View, f.Group, f.Time)
	s.Lag, s.LateLabels, s.Findings = lagOf(f, h), f.LateLabels, FindingsOf(f.View, Findings{})
	d := diagnosis{facts: f}
	s.Workers, d.running, d.elsewhere = workersOf(f, s.Lag)
	s.Rows, s.Model, s.Score, s.Keys = rowsOf(d.running, f.Topics.Source), modelOf(f.View, d.running), scoreOf(d.running), keysOf(d.running)
	s.Drift, s.Features = driftOf(d.running, s.Findings)
	for _, r := range d.running {
		s.Topics.Dead = cmp.Or(r.Dead, s.Topics.Dead)
	}
	if s.Model != nil && !someoneLearns(s.Workers) {
		s.Model.Steady = false // nobody checks the rows
	}
	if s.Keys != nil {
		s.Keys.NotApplied = f.View.Pinned()
	}
	s.addHistory(h)
	d.status = s
	all := d.conditions()
	s.Condition, s.Also = all[0], all[1:]
	return s
}

func (s *Status) addHistory(h history) {
	if s.Drift != nil {
		s.Drift.BeforeHistory, s.Drift.AfterHistory = h.series(driftBeforeValue), h.series(driftAfterValue)
	}
	if s.Score != nil {
		s.Score.BeforeHistory, s.Score.AfterHistory = h.series(scoreBeforeValue), h.series(scoreAfterValue)
	}
	for i, f := range s.Features {
		s.Features[i].History = h.series(featureValue(f.Name))
	}
	if s.Keys != nil {
		for i, k := range s.Keys.Leading {
			s.Keys.Leading[i].History = h.series(keyValue(k.Name))
		}
	}
}

func modelOf(view *state.View, running []Report) *Model {
	if !protocol.HasModel(view) {
		return nil
	}
	current := state.Get(view, state.CurrentKey).Body
	m := &Model{Version: view.InService().Version, Since: current.Time.UTC(), Pinned: view.Pinned(), Newest: current.Version, Steady: view.Guide().Body.Steady}
	if m.Pinned {
		m.Since = state.Get(view, state.PinKey).Body.Since.UTC()
	}
	for _, r := range running {
		if r.Model == m.Version {
			m.Why = r.Why
		}
	}
	return m
}
