package protocol

// windowsToLift is in how many windows in a row the lag must grow, so that a
// burst, which is a backlog like any other, is not taken for a fast stream.
const windowsToLift = 3

// A Watermark is where the broker said that a partition ends, and when. The end
// that a fetch gives will not do: on a backlog, fetches are many seconds apart.
// The zero value stands for no answer yet.
type Watermark struct {
	Offset int64
	At     Millis
}

// A lagTrend compares, window by window, the offsets that a partition maps with
// those that arrive. A live stream faster than the rounds would otherwise fall
// behind for ever.
type lagTrend struct {
	// position and end are from the start of this window.
	position int64
	end      Watermark
	// waited is set if the partition waited for a grant in this window, and caughtUp if it reached the watermark.
	waited, caughtUp bool
	// growing counts the last windows in which the lag grew.
	growing int
	// pace is the offsets per millisecond that the rounds managed in the last of them.
	pace float64
}

// outrun holds from the last of those windows until arrivals fall under half the pace.
func (t *lagTrend) outrun() bool { return t.growing >= windowsToLift }

// observe reports whether the stream has just outrun the rounds.
func (t *lagTrend) observe(window Millis, position int64, end Watermark) (justOutrun bool) {
	elapsed := end.At - t.end.At
	t.caughtUp = t.caughtUp || position >= end.Offset
	if t.end == (Watermark{}) {
		t.position, t.end, t.caughtUp = position, end, false
		return false
	}
	if elapsed < max(window, 1) {
		return false
	}
	mapped, arrived := float64(position-t.position)/float64(elapsed), float64(end.Offset-t.end.Offset)/float64(elapsed)
	switch {
	case t.outrun():
		if arrived < t.pace/2 {
			t.growing = 0
		}
	case !t.waited || t.caughtUp || arrived <= mapped:
		t.growing = 0
	case mapped > 0: // a window without a grant says nothing of the rounds' pace
		t.growing, t.pace = t.growing+1, mapped
		justOutrun = t.outrun()
	}
	t.position, t.end, t.waited, t.caughtUp = position, end, false, false
	return justOutrun
}
