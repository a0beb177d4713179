package pipeline

import "time"

// A race compares, window by window, the offsets that a partition maps with
// those that arrive. A live stream faster than the rounds would otherwise fall
// behind for ever.
type race struct {
	start         time.Time
	position, end int64
	// waited is set if the partition waited for a grant in this window.
	waited bool
	// lost is set from a window in which the rounds did not keep up, until
	// arrivals fall under half of pace, the offsets a second that they managed.
	lost bool
	pace float64
}

// observe reports whether the race has just been lost.
func (r *race) observe(now time.Time, window time.Duration, position, end int64) bool {
	elapsed := now.Sub(r.start)
	if elapsed < window {
		return false
	}
	mapped, arrived := float64(position-r.position)/elapsed.Seconds(), float64(end-r.end)/elapsed.Seconds()
	// A window that began at the head may have ended in a burst, which is a backlog like any other.
	beganBehind := r.end-r.position > 1
	justLost := !r.lost && r.waited && beganBehind && arrived > 0 && arrived >= mapped
	if justLost {
		r.lost, r.pace = true, max(mapped, arrived/16)
	} else if r.lost && arrived < r.pace/2 {
		r.lost = false
	}
	r.start, r.position, r.end, r.waited = now, position, end, false
	return justLost
}
