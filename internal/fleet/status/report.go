package status

import (
	"reflect"
	"time"

	"github.com/otstream/otstream/internal/fleet/state"
)

const (
	// ReportInterval is the least time between two reports, which keeps a busy worker to a few hundred bytes a second.
	ReportInterval = 5 * time.Second
	// heartbeat is the most. It is the default session_timeout.
	heartbeat = 10 * time.Second
	// silentAfter lets one heartbeat go missing, and two hosts' clocks differ by some seconds.
	silentAfter = 2*heartbeat + 5*time.Second
	// forgottenAfter leaves whoever was paged for a crash the time to see which worker it was.
	forgottenAfter = 10 * time.Minute

	workerPrefix = "worker/"
)

// A Report is what only one worker knows.
type Report struct {
	// ID is drawn when the worker starts. Name is its host, with its HTTP port or else its process.
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Time    time.Time `json:"time"`
	Started time.Time `json:"started,omitzero"`
	// Member is its id in the consumer group, or empty before it has joined.
	Group   string `json:"group"`
	Member  string `json:"member,omitempty"`
	MapOnly bool   `json:"map_only,omitempty"`
	// ModelFile says that it was given one, and Dead is its topic of dead letters.
	ModelFile bool   `json:"model_file,omitempty"`
	Dead      string `json:"dead,omitempty"`
	// NotReady is why it cannot map. WarmingUp says that the fleet's first model is all that it lacks.
	NotReady  string `json:"not_ready,omitempty"`
	WarmingUp bool   `json:"warming_up,omitempty"`
	// Failure is the error that it stopped with.
	Failure string `json:"failure,omitempty"`
	// UnreadableSource is the error of a message that it could not decode during the warm-up.
	// UnreadableTarget is why the target gives the refitter no columns.
	UnreadableSource string `json:"unreadable_source,omitempty"`
	UnreadableTarget string `json:"unreadable_target,omitempty"`
	// NotLearning is the error that keeps the refitter from choosing the features, or that its last refit ended in.
	NotLearning string `json:"not_learning,omitempty"`
	// Stalled lists the partitions, of the whole fleet, that it has seen stand still.
	Stalled []int `json:"stalled,omitempty"`
	// Model is the version that it serves, and Why says how that was chosen.
	Model string `json:"model,omitempty"`
	Why   string `json:"why,omitempty"`

	// Tally is of the source, and Others are of the target and the labels, by topic.
	Others  map[string]Tally `json:"others,omitempty"`
	Tally   Tally            `json:"tally,omitzero"`
	Figures *Figures         `json:"figures,omitempty"`
	Score   *Score           `json:"score,omitempty"`
	Keys    *Keys            `json:"keys,omitempty"`
}

func (r Report) key() state.Key[state.Report] { return state.ReportKey(workerPrefix + r.ID) }

// Due reports whether r is to be written, when last was before it.
func (r Report) Due(last Report) bool {
	age := r.Time.Sub(last.Time)
	urgent := r.Member != last.Member || (r.NotReady == "") != (last.NotReady == "")
	last.Time = r.Time
	return urgent || age >= heartbeat || age >= ReportInterval && !reflect.DeepEqual(r, last)
}

// Record returns the report's stored form.
func (r Report) Record() state.Record {
	r.Time, r.NotReady, r.Why = r.Time.UTC().Truncate(time.Millisecond), clip(r.NotReady), clip(r.Why)
	r.Failure, r.UnreadableSource, r.UnreadableTarget = clipError(r.Failure), clipError(r.UnreadableSource), clipError(r.UnreadableTarget)
	r.NotLearning = clipError(r.NotLearning)
	return store(r.key(), r)
}

// Withdrawal returns the record that removes the report.
func (r Report) Withdrawal() state.Record { return state.Record{Key: string(r.key())} }

// Farewell returns the last records of a worker that stops. Its report stays only if it failed,
// and those that it had replaced under the same name go, since they would show again.
func (r Report) Farewell(view *state.View) []state.Record {
	records := []state.Record{either(r.Failure == "", r.Withdrawal(), r.Record())}
	for _, old := range reports(view) {
		if old.Name == r.Name && old.Time.Before(r.Started) && old.ID != r.ID {
			records = append(records, old.Withdrawal())
		}
	}
	return records
}

func (r Report) forgotten(now time.Time) bool { return now.Sub(r.Time) > forgottenAfter }

func reports(view *state.View) (all []Report) {
	for _, entry := range view.Reports(workerPrefix) {
		if r, found := load[Report](entry); found {
			all = append(all, r)
		}
	}
	return all
}

// Expired returns the records that remove the reports of workers that are long gone.
func Expired(view *state.View, now time.Time) (records []state.Record) {
	for _, r := range reports(view) {
		if r.forgotten(now) {
			records = append(records, r.Withdrawal())
		}
	}
	return records
}
