package protocol

import "testing"

func TestTheBoundIsLiftedOnlyWhileTheStreamOutrunsIt(t *testing.T) {
	var r lagTrend
	var position, end int64
	now := Second
	r.observe(Second, position, Watermark{end, now})
	for _, window := range []struct {
		what            string
		arrived, mapped int64
		outrun          bool
	}{
		{"a burst at the head", 5000, 100, false},
		{"the rest of the burst", 5000, 100, false},
		{"a backlog that shrinks", 50, 100, false},
		{"a backlog that grows", 300, 100, false},
		{"a slow refit", 300, 0, false},
		{"a backlog that grows again", 300, 100, false},
		{"a backlog that grows a third time", 300, 100, true},
		{"catching up", 300, 10950, true},
		{"a fast stream at its head", 300, 300, true},
		{"a stream that has slowed", 20, 20, false},
	} {
		now, position, end = now+Second, position+window.mapped, end+window.arrived
		r.waited = !r.outrun()
		if r.observe(Second, position, Watermark{end, now}); r.outrun() != window.outrun {
			t.Errorf("after %s, lifted is %v", window.what, r.outrun())
		}
	}
}

func TestTheBoundStaysForAPartitionThatKeepsUp(t *testing.T) {
	// Each gives the lag, second by second, of a stream of 100 offsets a second.
	for name, lag := range map[string]func(second int64) int64{
		"no lag":       func(int64) int64 { return 0 },
		"a steady lag": func(int64) int64 { return 50 },
		"bursts that it clears, each seen earlier than the last": func(second int64) int64 { return (1 - second%2) * second },
	} {
		var trend lagTrend
		for second := range int64(60) {
			trend.waited = true
			if trend.observe(4*Second, 100*second-lag(second), Watermark{100 * second, Millis(1+second) * Second}) {
				t.Errorf("%s: lifted after %d s", name, second)
			}
		}
	}
}
