package protocol

// Millis is a length of time, or a moment on a worker's own monotonic clock.
type Millis int64

// Second is 1,000 Millis.
const Second Millis = 1000

// Settings are those of one worker that the protocol depends on. Package config
// describes each. The workers of a fleet may differ in them.
type Settings struct {
	Group, Map                          string
	MapOnly, Passthrough, FromLatest    bool
	ExactlyOnce                         bool
	WarmupRows, RefitRows, MaxStaleness int
	RefitRate                           float64
	// RelearnRows are learned from after a change, before the fleet can be steady again. With 0 it never is.
	// SteadyRows are the most that a partition then maps before the fleet learns anyway.
	RelearnRows, SteadyRows int
	// Keyed says that the worker learns a map for each key. KeysLiftStaleness says that
	// MaxStaleness holds only until they start to learn.
	Keyed, KeysLiftStaleness bool
	KeyBytes                 int
	KeySleep                 Millis

	WarmupTimeout, RefitInterval, StalenessTimeout, SessionTimeout Millis
}

// Topic is the source topic. Its ID is empty if the brokers give none.
type Topic struct {
	Name, ID   string
	Partitions int
}

// differ reports whether two names or ids are both known, and not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }

// A timer measures how long a condition has held. The zero timer is stopped.
type timer struct {
	since   Millis
	running bool
}

func startedAt(now Millis) timer { return timer{since: now, running: true} }

// runWhile starts the timer if the condition has just begun to hold, and stops it if it does not.
func (t *timer) runWhile(holds bool, now Millis) {
	if !holds || !t.running {
		*t = timer{since: now, running: holds}
	}
}

// reached reports whether the timer has run for at least so long.
func (t timer) reached(length, now Millis) bool { return t.running && now-t.since >= length }

// within reports whether the timer was started less than so long ago.
func (t timer) within(length, now Millis) bool { return t.running && now-t.since < length }

// A tokenBucket bounds a rate, and allows a burst. It starts full, and its user takes the tokens.
type tokenBucket struct {
	tokens float64
	filled timer
}

func (b *tokenBucket) fill(now Millis, perSecond, most float64) {
	if !b.filled.running {
		b.tokens = most
	} else if now > b.filled.since { // or an infinite rate would give NaN
		b.tokens = min(most, b.tokens+perSecond*float64(now-b.filled.since)/float64(Second))
	}
	b.filled = startedAt(now)
}
