package status

import (
	"cmp"
	"slices"
	"time"
)

// A WorkerState is what can be told of a worker from outside.
type WorkerState string

// The states of a worker.
const (
	Ready    WorkerState = "ready"
	NotReady WorkerState = "not ready"
	// NoFigures is a member of the group that writes no report, as an earlier release does not.
	NoFigures WorkerState = "no figures"
	// Silent is a member whose reports have stopped.
	Silent WorkerState = "silent"
	// Lost has left the group without saying so.
	Lost WorkerState = "lost"
	// Failed has stopped with an error.
	Failed WorkerState = "failed"
)

// A Worker is a member of the group, or has reported lately.
type Worker struct {
	Name  string      `json:"name"`
	State WorkerState `json:"state"`
	// Reason says why it is not ready, or has failed.
	Reason     string    `json:"reason,omitempty"`
	Heard      time.Time `json:"heard,omitzero"`
	Partitions []int     `json:"partitions"`
	Lag        int64     `json:"lag"`
	Refitter   bool      `json:"refitter,omitempty"`
	MapOnly    bool      `json:"map_only,omitempty"`
	Model      string    `json:"model,omitempty"`
	RowsOut    int64     `json:"rows_out"`
	warmingUp  bool
}

func (w Worker) gone() bool { return w.State == Lost || w.State == Failed }

func someoneLearns(workers []Worker) bool {
	return slices.ContainsFunc(workers, func(w Worker) bool { return !w.MapOnly && !w.gone() })
}

// workersOf also returns the reports of those that run, and of those that run in other groups.
func workersOf(f Facts, lag *Lag) (workers []Worker, running, elsewhere []Report) {
	all := slices.DeleteFunc(reports(f.View), func(r Report) bool { return r.forgotten(f.Time) })
	slices.SortFunc(all, func(a, b Report) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	workers, unreported := []Worker{}, slices.Clone(f.Members)
	var joining []int
	for _, r := range all {
		age := f.Time.Sub(r.Time)
		if r.Group != f.Group {
			if age <= silentAfter && r.Failure == "" {
				elsewhere = append(elsewhere, r)
			}
			continue
		}
		w := Worker{
			Name: r.Name, State: either(r.NotReady == "", Ready, NotReady), Reason: r.NotReady, Heard: r.Time,
			MapOnly: r.MapOnly, Model: r.Model, RowsOut: r.Tally.Out, warmingUp: r.WarmingUp,
		}
		place := slices.IndexFunc(unreported, func(m Member) bool { return m.ID == r.Member })
		// A report may be newer than the list of members, and one that is joining is not in it.
		dropped := age > silentAfter || r.NotReady == "" && age > ReportInterval
		switch {
		case place >= 0:
			w.Partitions = unreported[place].Partitions
			if unreported = slices.Delete(unreported, place, place+1); age > silentAfter {
				w.State = Silent
			}
		case !dropped && r.Failure == "":
			if r.NotReady != "" {
				joining = append(joining, len(workers))
			}
		case slices.ContainsFunc(all, func(other Report) bool { return other.Name == r.Name && other.Time.After(r.Time) }):
			continue // it was restarted
		case r.Member == "" && slices.ContainsFunc(all, func(other Report) bool { return other.Failure == "" && other.Started.After(r.Time) }):
			continue // it never joined, and the next start went well
		default:
			w.State = Lost
		}
		if r.Failure != "" {
			w.State, w.Reason = Failed, r.Failure
		}
		if w.State == Ready || w.State == NotReady {
			running = append(running, r)
		}
		workers = append(workers, w)
	}
	// A worker learns its id only once it has joined, so it is a member before its report can say which.
	slices.SortStableFunc(unreported, func(a, b Member) int { return len(a.Partitions) - len(b.Partitions) })
	for _, i := range first(joining, len(unreported)) {
		workers[i].Partitions, unreported = unreported[0].Partitions, unreported[1:]
	}
	for _, m := range unreported {
		workers = append(workers, Worker{Name: m.Host, State: NoFigures, Partitions: m.Partitions})
	}
	for i := range workers {
		w := &workers[i]
		w.Lag, w.Refitter = lag.of(w.Partitions), w.State != NoFigures && !w.MapOnly && slices.Contains(w.Partitions, 0)
	}
	return workers, running, elsewhere
}
