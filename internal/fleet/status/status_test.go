package status

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/minibatch"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// A fleet is healthy until a test changes it: two workers have a partition each, and have just mapped 1,000 rows.
type fleet struct {
	Facts
	a, b Report
}

func newFleet() *fleet {
	f := &fleet{Facts: Facts{
		Time: noon, Fleet: "gas", Group: "gas", Topics: Topics{"gas.source", "gas.target", "gas.dead"}, View: new(state.View),
		Members: []Member{{"ma", "10.0.0.1", []int{0}}, {"mb", "10.0.0.2", []int{1}}}, Partitions: 2,
		Source: map[int]protocol.Offsets{0: {Committed: 5, End: 5}, 1: {Committed: 5, End: 5}},
	}}
	for name, r := range map[string]*Report{"a": &f.a, "b": &f.b} {
		*r = Report{ID: name, Name: name, Time: noon, Group: "gas", Member: "m" + name}
		r.Tally.Delivered(noon, 1000, 1000)
	}
	f.write(state.ReferenceKey.Record(state.Reference{}, nil), state.GuideKey.Record(state.Guide{}, nil), state.CurrentKey.Record(state.Current{Pointer: state.Pointer{Version: "v2"}}, nil))
	return f
}

func (f *fleet) write(records ...state.Record) (bytes int) {
	view, err := f.View.With(records...)
	if err != nil {
		panic(err)
	}
	for _, r := range records {
		bytes += len(r.Key) + len(r.Value)
	}
	f.View = view
	return bytes
}

func (f *fleet) status() Status {
	f.write(f.a.Record(), f.b.Record())
	return Of(f.Facts)
}

func (f *fleet) unlearn(targetEmpty bool) {
	f.View, f.TargetEmpty, f.a.Tally, f.b.Tally = new(state.View), targetEmpty, Tally{}, Tally{}
	f.a.NotReady, f.a.WarmingUp = "warming up", true
}

func (f *fleet) found(report minibatch.Report) {
	f.write(FindingsOf(f.View, Findings{}).After(f.Time, f.View, report, []string{"x", "y"}).Record())
}

func (f *fleet) keys(moved ...float64) {
	parts := [2]Keys{{Moves: Moves{}}, {Moves: Moves{}}}
	for i, m := range moved {
		k := &parts[i%2]
		k.Awake, k.Leading = k.Awake+1, append(k.Leading, Key{Name: fmt.Sprint("d", i), Moved: m, Feature: "x", Correction: -2 * m})
		k.Moves.Add(m)
	}
	f.a.Keys, f.b.Keys = SumKeys(parts[0]), SumKeys(parts[1])
}

// lagged gives the fleet a lag at each of the last steps of its history, and the last one now. A negative one is a gap.
func (f *fleet) lagged(lags ...int64) {
	for i, n := range lags {
		f.Time, f.Source[1] = noon.Add(time.Duration(i+1-len(lags))*HistoryStep), protocol.Offsets{Committed: 5, End: 5 + n}
		if n >= 0 && i < len(lags)-1 {
			f.write(Remember(f.View, f.status())...)
		}
	}
}

func (f *fleet) rejectTarget(at time.Time) {
	var target Tally
	target.Delivered(at, 10, 10)
	target.Rejected("value", "", "NaN", 2)
	f.a.Others = map[string]Tally{"gas.target": target}
}

func TestEachStateHasItsSentence(t *testing.T) {
	ago := func(seconds time.Duration) time.Time { return noon.Add(-seconds * time.Second) }
	backlog := func(f *fleet, n int64) { f.Source[1] = protocol.Offsets{Committed: 5, End: 5 + n} }
	for _, c := range []struct {
		want   string
		change func(*fleet)
	}{
		{"ok mapping: The fleet maps with 2 workers, and 0 messages wait.", func(*fleet) {}},
		{"ok steady", func(f *fleet) { f.write(state.GuideKey.Record(state.Guide{Steady: true}, nil)) }},
		{"ok idle: The fleet is ready with 2 workers, and no row has come since 11:58:00 UTC.", func(f *fleet) { f.a.Tally.Last, f.b.Tally.Last = ago(120), ago(200) }},

		{"fault no_workers: No worker is running, and 7 messages wait on gas.source.", func(f *fleet) {
			f.Members, f.a.Time, f.b.Time, f.Source[0] = nil, ago(12), ago(12), protocol.Offsets{First: 3, Committed: -2, End: 10}
		}},
		{"--set group=other", func(f *fleet) { f.Members, f.a.Group, f.b.Group = nil, "other", "other" }},
		{"ok mapping", func(f *fleet) { f.b.Time = ago(21) }},
		{"fault worker_silent: Worker b has been silent since 11:59:30 UTC, with 9 messages", func(f *fleet) { f.b.Time = ago(30); backlog(f, 9) }},
		{"warning worker_lost: Worker b", func(f *fleet) { f.b.Time, f.Members = ago(11), f.Members[:1] }},
		{"ok mapping: The fleet maps with 1 worker", func(f *fleet) { f.b.Time, f.Members = ago(3600), f.Members[:1] }},
		{"ok mapping: The fleet maps with 1 worker", func(f *fleet) { f.b.Name, f.b.Time, f.Members = "a", ago(60), f.Members[:1] }}, // it was restarted
		{"ok mapping: The fleet maps with 2 workers", func(f *fleet) { f.b.Group = "other" }},                                        // its member is of an earlier release
		{"warning worker_not_ready: Worker b is not ready: restoring.", func(f *fleet) { f.b.NotReady = "restoring" }},
		{"fault worker_not_ready: Worker a and 1 more are", func(f *fleet) { f.a.NotReady, f.b.NotReady = "no output", "no output" }},
		{"fault stalled: No worker maps the messages in partition 1.", func(f *fleet) { f.a.Stalled = []int{1}; backlog(f, 1) }},
		{"fault leader_silent", func(f *fleet) { delete(f.Source, 1) }},
		{"warning rebalancing", func(f *fleet) { f.Rebalancing = true }},

		{"`otstream run --name gas --brokers '[::1]:1,b:2'`", func(f *fleet) {
			f.Members, f.a.Time, f.b.Time, f.Brokers = nil, ago(12), ago(12), []string{"[::1]:1", "b:2"}
		}},
		{"warning held", func(f *fleet) { f.b.Time, f.Members = ago(11), f.Members[:1]; f.found(minibatch.Report{Held: true}) }},
		{"Another worker has joined", func(f *fleet) { f.b.Time, f.a.Started, f.Members = ago(11), ago(5), f.Members[:1] }},
		{"The fleet is looking for features", func(f *fleet) { f.unlearn(false); backlog(f, 1) }},
		{`column "a"b"`, func(f *fleet) { f.a.Tally.Rejected("value", "", `column "a\"b"`, 100) }},
		{"The keys' own maps are off", func(f *fleet) {
			f.keys(1)
			f.write(state.PinKey.Record(state.Pin{Pointer: state.Pointer{Version: "v1"}}, nil))
		}},
		{"`otstream model unpin --name gas --config SETTINGS`", func(f *fleet) {
			f.NeedsSettings = true
			f.write(state.PinKey.Record(state.Pin{Pointer: state.Pointer{Version: "v1"}}, nil))
		}},
		{"fault worker_failed: No worker is running. Worker b stopped at 11:59:58 UTC with an error: by is wrong.", func(f *fleet) {
			f.Members, f.a.Time, f.b.Time, f.b.Failure = nil, ago(3600), ago(2), "by is wrong"
		}},

		{"warning falling_behind: The fleet is falling behind: 5,000 messages wait, and the backlog has not shrunk", func(f *fleet) { f.lagged(slices.Repeat([]int64{5000}, 8)...) }},
		{"falling behind: 8,000 messages wait, and 6,000 more each minute.", func(f *fleet) { f.lagged(0, 2000, 3000, 4000, 5000, 6000, 7000, 8000) }},
		{"ok mapping", func(f *fleet) { f.lagged(1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000) }},
		{"ok mapping", func(f *fleet) { f.lagged(0, 0, 0, 0, 0, 0, 0, 5000) }},                                       // a burst
		{"ok mapping", func(f *fleet) { f.lagged(2000, 2000, 2000, -1, -1, -1, -1, 9e5, 8e5) }},                      // after an outage
		{"ok mapping", func(f *fleet) { f.lagged(9000, 8990, 8980, 8970, 8960, 8950, 8940, 8930) }},                  // slowly
		{"ok mapping", func(f *fleet) { f.lagged(2e3, 2e3, 2e3, 2e3, 2e3, 2e3, 9e5, 8e5, 7e5, 6e5, 5e5, 4e5, 3e5) }}, // soon gone

		{"fault records_lost: Retention has deleted 176 messages", func(f *fleet) { f.a.Tally.Lost, f.b.Tally.Lost = Loss{100, ago(5000)}, Loss{76, ago(600)} }},
		{"ok mapping", func(f *fleet) { f.a.Tally.Lost = Loss{100, ago(1000)} }},
		{"fault rejecting: The fleet has rejected 2 unreadable messages on gas.source: cut.\nMend the producer. What was rejected is in own.", func(f *fleet) {
			f.a.Tally.Newer.Messages, f.b.Dead = 4, "own"
			f.a.Tally.Rejected("undecodable", "", "cut", 0)
			f.a.Tally.Rejected("undecodable", "", "cut", 0)
		}},
		{"warning rejecting: The fleet has rejected 2 of the last 12 rows on gas.target", func(f *fleet) { f.rejectTarget(ago(50)) }},
		{"ok mapping", func(f *fleet) { f.rejectTarget(ago(70)) }},

		{"warning not_learning: The fleet learns nothing: no features.", func(f *fleet) { f.b.NotLearning = "no features" }},
		{"warning not_learning: No worker learns, so model v2", func(f *fleet) { f.a.MapOnly, f.b.MapOnly = true, true }},
		{"model get current --all-keys --out FILE", func(f *fleet) { f.a.MapOnly, f.b.MapOnly = true, true; f.keys(1) }},
		{"ok mapping", func(f *fleet) { f.a.MapOnly, f.b.MapOnly, f.b.ModelFile = true, true, true }},
		{"ok mapping", func(f *fleet) { f.a.MapOnly, f.b.Group, f.Members = true, "learners", f.Members[:1] }},
		{"ok mapping: The fleet maps with 1 worker", func(f *fleet) {
			f.Members, f.a.Started, f.b.Time, f.b.Member, f.b.Failure = f.Members[:1], ago(1), ago(2), "", "by is wrong"
		}},
		{"ok mapping: The fleet maps with 2 map-only workers", func(f *fleet) {
			f.a.MapOnly, f.b.MapOnly = true, true
			f.write(state.GuideKey.Record(state.Guide{Steady: true}, nil), state.CurrentKey.Record(state.Current{Pointer: state.Pointer{Version: "v3"}, FromFile: true}, nil))
		}},

		{"warning no_rows", func(f *fleet) { f.unlearn(true) }},
		{"warning no_target: The fleet has no model, since gas.target has no rows, and 1,234 messages wait", func(f *fleet) { f.unlearn(true); backlog(f, 1234) }},
		{"warning no_source", func(f *fleet) { f.unlearn(false) }},
		{"warning warming_up", func(f *fleet) { f.unlearn(false); backlog(f, 1) }},
		{"fault no_model", func(f *fleet) { f.unlearn(true); f.a.MapOnly, f.b.MapOnly = true, true }},
		{"warning no_target: The fleet maps with model v2 and learns nothing", func(f *fleet) { f.TargetEmpty = true; f.write(protocol.ResetTarget(f.View, nil, 0)) }},

		{"ok mapping", func(f *fleet) { f.a.Tally.Rejected("value", "", "NaN", 5) }},
		{"warning rejecting: The fleet has rejected 100 of the last 2,100 rows on gas.source: NaN.", func(f *fleet) { f.a.Tally.Rejected("value", "", "NaN", 100) }},
		{"fault rejecting: The fleet has rejected 1 unreadable message", func(f *fleet) {
			f.a.Tally.Delivered(noon.Add(time.Hour), 0, 0)
			f.a.Tally.Rejected("undecodable", "", "not Arrow", 0)
		}},
		{"ok mapping", func(f *fleet) {
			f.a.Tally.Rejected("value", "", "NaN", 9000)
			f.b.Tally.Delivered(noon.Add(2*time.Minute), 1, 1)
		}},

		{"warning pinned: The fleet is pinned to model v1 since 31 Dec 12:00 UTC", func(f *fleet) {
			f.write(state.PinKey.Record(state.Pin{Pointer: state.Pointer{Version: "v1"}, Since: ago(86400)}, nil))
		}},
		{"fault harm: Labelled rows are predicted worse mapped than unmapped: accuracy is 90.0% unmapped and 75.0% mapped.", func(f *fleet) {
			f.a.Score, f.b.Score = NewScore(false, 300, 0.1, 0.3), NewScore(false, 100, 0.1, 0.1)
		}},
		{"ok mapping", func(f *fleet) { f.a.Score = NewScore(false, 20, 0.1, 0.9) }},
		{"RMSE is 2 unmapped and 3 mapped", func(f *fleet) { f.a.Score = NewScore(true, 200, 4, 9) }},
		{"warning held", func(f *fleet) { f.found(minibatch.Report{Held: true}) }},
		{"warning ambiguous", func(f *fleet) { f.found(minibatch.Report{Held: true, Ambiguous: true}) }},
		{"warning set_aside", func(f *fleet) { f.found(minibatch.Report{FellBack: true}) }},
		{"ok mapping", func(f *fleet) { f.found(minibatch.Report{Held: true}); f.write(protocol.ResetSource(f.View, 0)) }},
		{"warning feature_marker: Feature y repeats the far-off value -9999, among 2 findings.", func(f *fleet) {
			f.found(minibatch.Report{Markers: []minibatch.Marker{{Feature: 1, Value: -9999}}, Stuck: []int{0}})
		}},
		{"warning key_moved: Key d2 stands out: its feature x is corrected by -4.0", func(f *fleet) { f.keys(0.3, 0.2, 2, 0.4, 0.3, 0.2, 0.1) }},
		{"ok mapping", func(f *fleet) { f.keys(2, 2, 3, 2, 2, 2) }},
		{"ok mapping", func(f *fleet) { f.keys(0.4, 0, 0, 0, 0, 0) }},
		{"ok mapping", func(f *fleet) { f.keys(4) }},
		{"ok mapping", func(f *fleet) { f.keys(2, 2, 2, 2, 2, 0.1) }},
		{"ok mapping", func(f *fleet) { f.keys(0.6, 1, 1.4, 1.9, 2.7) }},
		{"`otstream model reset --key d2 --name gas`", func(f *fleet) { f.keys(1.62, 1.65, 3.1, 1.63) }},
		{"Key d0 stands out, with 7 more", func(f *fleet) {
			f.keys(append(slices.Repeat([]float64{4}, 8), slices.Repeat([]float64{0, 0.1, 0.2}, 10)...)...)
		}},
		{"ok mapping", func(f *fleet) {
			random, moved := rand.New(rand.NewPCG(1, 2)), make([]float64, 100_000)
			for i := range moved {
				moved[i] = math.Hypot(random.NormFloat64(), random.NormFloat64())
			}
			f.keys(moved...)
		}},
		{"ok mapping", func(f *fleet) { f.keys(1, 1); f.found(minibatch.Report{Held: true, Ambiguous: true}) }},
		{"warning ambiguous: The source has changed in a way that fits both a real event and a drift of the sensors.\nFind out", func(f *fleet) {
			f.keys(1, 1)
			f.a.Tally.Newer.KeyRuns = 100
			f.found(minibatch.Report{Ambiguous: true})
		}},
		{"ok mapping", func(f *fleet) { f.keys(1, 1); f.a.Tally.Newer.KeyRuns = 40; f.found(minibatch.Report{Held: true}) }},
		{"ok idle", func(f *fleet) { // the workers that counted the runs have been restarted
			f.keys(1, 1)
			f.write(f.a.Record(), f.b.Record())
			f.found(minibatch.Report{Ambiguous: true})
			f.a.Tally, f.b.Tally = Tally{}, Tally{}
		}},
		{"ok mapping", func(f *fleet) {
			f.a.MapOnly, f.b.MapOnly, f.b.ModelFile = true, true, true
			f.found(minibatch.Report{Ambiguous: true, Stuck: []int{0}})
		}},
		{"warning not_learning", func(f *fleet) { f.a.MapOnly, f.b.MapOnly, f.b.Group, f.Members = true, true, "copies", f.Members[:1] }},
		{"also keys_held", func(f *fleet) { f.keys(1, 1); f.a.Keys.Held = 1 }},
		{"warning key_moved", func(f *fleet) { f.keys(1, 1, 4); f.a.Keys.Held = 2; f.found(minibatch.Report{Held: true}) }},
		{"warning key_moved", func(f *fleet) { f.keys(0, 0, 0, 0, 0, 0, 0, 0.2, 0.22, 0.25, 0.3, 0.3, 0.33, 0.35, 1.04) }},
		{"Key d1 stands out", func(f *fleet) { f.keys(1.2, 1, 0, 0, 0); f.a.Keys.Leading[0].Correction = 1.3 }},
		{"warning keys_held: The map is held for 2 keys", func(f *fleet) { f.keys(1, 1); f.a.Keys.Held = 2; f.found(minibatch.Report{Ambiguous: true}) }},
		{"warning no_keys", func(f *fleet) { f.keys(1); f.a.Tally.Newer.Keyless = 1200 }},
		{"ok mapping", func(f *fleet) { f.keys(1, 1); f.a.Tally.Newer.Keyless, f.a.Keys.Refused = 800, ago(70) }},
		{"warning keys_refused", func(f *fleet) { f.keys(1, 1); f.a.Keys.Refused = ago(50) }},
	} {
		f := newFleet()
		c.change(f)
		s := f.status()
		got := fmt.Sprintf("%s %s: %s", s.Level, s.Code, s.Lines())
		for _, also := range s.Also {
			got += "also " + also.Code
		}
		if !strings.Contains(got, c.want) || s.Next == "" {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestADamagedOrExpiredReportIsPassedOver(t *testing.T) {
	f := newFleet()
	f.b.Time = noon.Add(-time.Hour)
	f.write(state.ReportKey("worker/c").Record(state.Report{}, []byte("not deflated")))
	if s := f.status(); len(s.Workers) != 2 || s.Workers[1].State != NoFigures || s.Workers[1].Name != "10.0.0.2" {
		t.Errorf("the workers are %+v", s.Workers)
	}
	if expired := Expired(f.View, noon); len(expired) != 1 || expired[0].Key != "all/report/worker/b" || expired[0].Value != nil {
		t.Errorf("%+v has expired", expired)
	}
}

func TestTextStaysAsTypedButCannotSteerATerminal(t *testing.T) {
	f := newFleet()
	f.a.Tally.Rejected("schema", "s/0/1", "<b>温度</b>\x1b[2J\n", 5000)
	var out strings.Builder
	if err := f.status().WriteText(&out); err != nil || strings.Count(out.String(), `<b>温度</b>\x1b[2J\n`) != 2 {
		t.Errorf("%v in:\n%s", err, &out)
	}
}

func TestOnlyChangesBecomeEvents(t *testing.T) {
	f := newFleet()
	ramp, step, marker := []minibatch.Shift{{Size: 2}}, []minibatch.Shift{{Size: 5, Sudden: true}}, []minibatch.Marker{{Feature: 1, Value: -1}}
	for _, report := range []minibatch.Report{{Shifts: ramp}, {Shifts: ramp, Markers: marker}, {Shifts: step}, {Held: true, Markers: marker}, {Held: true}, {}} {
		f.found(report)
	}
	var kinds []string
	for _, e := range f.status().Findings.Events {
		kinds = append(kinds, e.Kind)
	}
	if got := strings.Join(kinds, " "); got != "hold hold step marker ramp" {
		t.Errorf("the events are %s", got)
	}
}

// play runs a fleet for some time, as its reporters and the owner of partition 0 would, and returns the bytes written a second.
func (f *fleet) play(length, tick time.Duration, work func(*Report)) float64 {
	bytes, last := 0, map[string]Report{}
	for end := f.Time.Add(length); f.Time.Before(end); f.Time = f.Time.Add(tick) {
		for _, r := range []*Report{&f.a, &f.b} {
			r.Time = f.Time
			if work(r); r.Due(last[r.ID]) {
				bytes, last[r.ID] = bytes+f.write(r.Record()), *r
			}
		}
		if f.Time.Equal(f.Time.Truncate(HistoryStep)) {
			bytes += f.write(Remember(f.View, Of(f.Facts))...)
		}
	}
	return float64(bytes) / length.Seconds()
}

func TestAWideFleetWithManyKeysWritesAKilobyteASecond(t *testing.T) {
	const features, rows = 4096, 100
	random, names, shifts := rand.New(rand.NewPCG(1, 2)), make([]string, features), make([]float64, features)
	x := mat.NewDense(rows, features, nil)
	x.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, x)
	for j := range names {
		names[j] = fmt.Sprintf("line_%d/sensor_%x", j, random.Uint32())
	}
	f := newFleet()
	busy := f.play(time.Minute, time.Second, func(r *Report) {
		var keys []Key
		for j := range shifts {
			shifts[j] = random.NormFloat64()
		}
		for range 20 {
			keys = append(keys, Key{fmt.Sprintf("%x", random.Uint64()), random.Int64N(1e6), false, random.Float64(), names[random.IntN(features)], random.Float64(), random.Float64(), random.Float64(), nil})
		}
		shifts[77] = math.Inf(-1)
		r.Tally.Delivered(r.Time, 1000, 1000)
		moves := Moves{}
		for range 10_000 {
			moves.Add(math.Abs(random.NormFloat64()))
		}
		r.Figures = NewFigures(r.Time, minibatch.Figures{Shift: shifts, DriftBefore: math.NaN()}, names, Findings{}, x, x, x)
		r.Keys = SumKeys(Keys{Awake: 100_000, Leading: keys, Moves: moves})
	})
	idle := f.play(time.Minute, time.Second, func(*Report) {})
	s := f.status()
	if _, err := json.Marshal(s); err != nil || busy > 1000 || idle > 0.7*busy || len(s.Features) != Listed || s.Features[0].Name != names[77] {
		t.Errorf("%v; %.0f bytes a second, and %.0f when idle; the features are %+v", err, busy, idle, s.Features)
	}
	t.Logf("%.0f bytes a second, and %.0f when idle", busy, idle)
}

func TestHistoryIsBoundedKeepsASpikeAndBreaksAtAGap(t *testing.T) {
	f := newFleet()
	measure := func(after float64) func(*Report) {
		return func(r *Report) { r.Figures = &Figures{Time: r.Time, After: after} }
	}
	f.play(2*LongHistory, 5*time.Minute, measure(1))
	f.play(HistoryStep, HistoryStep, measure(50))
	f.play(time.Hour-HistoryStep, HistoryStep, measure(1))
	f.play(time.Minute, HistoryStep, func(*Report) {})
	f.play(time.Minute, HistoryStep, func(r *Report) { r.Tally.Delivered(r.Time, 1, 1) }) // too wide to be measured yet
	history, spikes, gaps := f.status().Drift.AfterHistory, 0, 0
	for _, s := range history {
		spikes, gaps = spikes+either(s.Value == 50, 1, 0), gaps+either(s.AfterGap, 1, 0)
	}
	age, stored := f.Time.Sub(history[0].Time), len(f.View.Reports("history/"))
	if spikes != 1 || gaps != 1 || !history[len(history)-6].AfterGap || age > LongHistory || age < LongHistory-time.Hour || stored > 220 {
		t.Errorf("%d spikes and %d gaps in %v, under %d keys", spikes, gaps, age, stored)
	}
}

func TestPartitionsAreSpeltAsRanges(t *testing.T) {
	if got := Ranges([]int{0, 1, 2, 5, 7, 8}) + "; " + Ranges(nil); got != "0-2, 5, 7-8; none" {
		t.Error(got)
	}
}

func TestAJoiningWorkerIsListedOnceAndItsPredecessorStaysGone(t *testing.T) {
	f := newFleet()
	f.b.Member, f.b.NotReady, f.b.Started = "", "joining the consumer group", noon
	f.write(Report{ID: "old", Name: "b", Group: "gas", Time: noon.Add(-time.Minute)}.Record())
	if workers := f.status().Workers; len(workers) != 2 {
		t.Errorf("while it joins there are %+v", workers)
	}
	f.write(f.b.Farewell(f.View)...)
	if f.Members = f.Members[:1]; len(Of(f.Facts).Workers) != 1 {
		t.Errorf("once it has stopped there are %+v", Of(f.Facts).Workers)
	}
}
