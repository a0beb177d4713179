package status

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/otstream/otstream/internal/fleet/state"
)

// trendSpan is long enough for the rounds of a backlog to average out.
const trendSpan = time.Minute

// Lag counts the source's messages from the group's commits to the high watermarks, as Kafka's own tools do.
// A partition with no commit counts from where the group would start.
type Lag struct {
	Messages int64 `json:"messages"`
	// Complete is false if the leader of some partition did not answer. Messages then leaves it out.
	Complete bool `json:"complete"`
	// Earlier is the lag up to a minute ago, or nil, and PerMinute how fast it has grown since.
	Earlier   *Sample `json:"earlier,omitempty"`
	PerMinute int64   `json:"per_minute"`
	// Partitions are those with the longest wait first.
	Partitions []PartitionLag `json:"partitions"`
	History    Series         `json:"history,omitempty"`
}

// A PartitionLag is the lag of one partition.
type PartitionLag struct {
	Partition int   `json:"partition"`
	Messages  int64 `json:"messages"`
}

func lagOf(f Facts, h history) *Lag {
	lag := &Lag{Complete: len(f.Source) == f.Partitions, History: h.series(lagValue)}
	start := state.Get(f.View, state.StartKeyOf(f.Group, f.Topics.Source)).Body
	for id, o := range f.Source {
		if o.Committed < 0 {
			o.Committed = max(o.First, start.Offsets[id])
		}
		waiting := max(0, o.End-o.Committed)
		lag.Messages, lag.Partitions = lag.Messages+waiting, append(lag.Partitions, PartitionLag{id, waiting})
	}
	slices.SortFunc(lag.Partitions, func(a, b PartitionLag) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Partition, b.Partition))
	})
	for _, s := range lag.History {
		if age := f.Time.Sub(s.Time); lag.Complete && HistoryStep <= age && age <= trendSpan {
			lag.Earlier, lag.PerMinute = &s, int64(math.Round((float64(lag.Messages)-s.Value)/age.Minutes()))
			break
		}
	}
	return lag
}

// isBehind reports whether the lag has been over backlogMessages for trendSpan or more, the least-squares line through that
// spell does not fall, and at the last minute's pace it outlasts backlogSpan.
func (l *Lag) isBehind(now time.Time) bool {
	var length time.Duration
	n, sumT, sumV, sumTV := 1.0, 0.0, 0.0, 0.0 // the present is the origin
	for _, s := range slices.Backward(l.History) {
		age := now.Sub(s.Time)
		if unbroken := s.Value > backlogMessages && age-length <= gapSteps*HistoryStep; !unbroken || age > backlogSpan {
			break
		}
		t, v := -age.Seconds(), s.Value-float64(l.Messages)
		length, n, sumT, sumV, sumTV = age, n+1, sumT+t, sumV+v, sumTV+t*v
	}
	lasts := l.Messages > backlogMessages && length >= trendSpan
	shrinks := n*sumTV < sumT*sumV || l.Messages+l.PerMinute*int64(backlogSpan.Minutes()) < 0
	return lasts && !shrinks
}

func (l *Lag) of(partitions []int) (messages int64) {
	for _, p := range l.Partitions {
		if slices.Contains(partitions, p.Partition) {
			messages += p.Messages
		}
	}
	return messages
}
