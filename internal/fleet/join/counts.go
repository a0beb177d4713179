package join

import (
	"maps"
	"time"

	"github.com/otstream/otstream/internal/fleet/state"
)

// patienceMinutes is how long after its timestamp a label without a row counts as waiting, and
// not as unmatched. It is twice as long as a partition with keys may take to store its counts.
const patienceMinutes = 10

// Counts say what has become of a fleet's late labels. Each label is in one of them.
type Counts struct {
	Joined, Waiting, Unmatched, Repeated, Corrected int64
}

// ByState names the counts, as the metrics and the status do.
func (c Counts) ByState() map[string]int64 {
	return map[string]int64{"joined": c.Joined, "waiting": c.Waiting, "unmatched": c.Unmatched, "repeated": c.Repeated, "corrected": c.Corrected}
}

func minuteOf(millis int64) int64 { return millis / time.Minute.Milliseconds() }

// isRecent also holds for a minute that is a little ahead, as a producer's clock may be.
func isRecent(minute int64, now time.Time) bool {
	age := minuteOf(now.UnixMilli()) - minute
	return -patienceMinutes <= age && age <= patienceMinutes
}

func forgetOldMinutes(j *state.Join, now time.Time) {
	maps.DeleteFunc(j.Recent, func(minute, count int64) bool { return count == 0 || !isRecent(minute, now) })
}

// Count adds up the checkpoints of a fleet. No worker knows by itself whether another has found a label's row.
func Count(view *state.View, now time.Time) (c Counts) {
	var received int64
	for _, j := range view.Joins() {
		received, c.Joined, c.Repeated, c.Corrected = received+j.Received, c.Joined+j.Joined, c.Repeated+j.Repeated, c.Corrected+j.Corrected
		for minute, count := range j.Recent {
			if isRecent(minute, now) {
				c.Waiting += count
			}
		}
	}
	// One partition's checkpoint may be ahead of another's.
	rowless := max(0, received-c.Joined)
	c.Waiting = min(max(0, c.Waiting), rowless)
	c.Unmatched = rowless - c.Waiting
	return c
}
