package pipeline

import "time"

// lossesToLift is how many windows in a row the rounds must lose, so that a
// burst, which is a backlog like any other, is not taken for a fast stream.
const lossesToLift = 3

// A race compares, window by window, the offsets that a partition maps with
// those that arrive. A live stream faster than the rounds would otherwise fall
// behind for ever.
type race struct {
	start         time.Time
	position, end int64
	// waited is set if the partition waited for a grant in this window.
	waited bool
	losses int
	// pace is the offsets a second that the rounds managed in the last loss.
	pace float64
}

// lost holds from the last of those losses until arrivals fall under half the pace.
func (r *race) lost() bool { return r.losses >= lossesToLift }

// observe reports whether the race has just been lost.
func (r *race) observe(now time.Time, window time.Duration, position, end int64) (justLost bool) {
	elapsed := now.Sub(r.start)
	if elapsed < window {
		return false
	}
	mapped, arrived := float64(position-r.position)/elapsed.Seconds(), float64(end-r.end)/elapsed.Seconds()
	switch {
	case r.lost():
		if arrived < r.pace/2 {
			r.losses = 0
		}
	case !r.waited || arrived < mapped:
		r.losses = 0
	case mapped > 0: // a window without a grant says nothing of the rounds' pace
		r.losses, r.pace = r.losses+1, mapped
		justLost = r.lost()
	}
	r.start, r.position, r.end, r.waited = now, position, end, false
	return justLost
}
