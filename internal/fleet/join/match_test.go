package join

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/state"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// A worker is a matcher of one partition, whose rows are all there to be fetched.
type worker struct {
	*testing.T
	matcher
	p *part
}

func newWorker(t *testing.T, id, window int, from state.Join) *worker {
	p := &part{id: id, index: newIndex(window), resumed: from.Clone(), current: from.Clone()}
	return &worker{t, matcher{table: newTable(window), parts: []*part{p}}, p}
}

func (w *worker) message(offset int64, ids ...string) {
	w.rows(w.p, offset, ids)
	w.p.current.Rows.Next = offset + 1
}

// label is stamped so many milliseconds after now.
func (w *worker) label(partition int, offset, millis int64, l delivery.Label) {
	w.labels([]delivery.Label{l}, labelPlace{now.UnixMilli() + millis, offset, partition})
	w.labelsRead(partition, offset+1)
}

func byID(id, value string) delivery.Label { return delivery.Label{ID: id, Value: value} }

// expect compares what is handed on, as value@age with a star for a row's first label.
func (w *worker) expect(want string) {
	w.Helper()
	for _, h := range w.p.hits {
		w.p.join(h, []float64{0}, "")
	}
	var words []string
	for _, l := range w.p.ready {
		words = append(words, fmt.Sprint(l.Value, "@", l.Age, map[bool]string{true: "*"}[l.First]))
	}
	if w.p.hits, w.p.ready = nil, nil; strings.Join(words, " ") != want {
		w.Errorf("got %q, want %q", words, want)
	}
}

func expectCounts(t *testing.T, at time.Time, want Counts, workers ...*worker) {
	t.Helper()
	view := new(state.View)
	for _, w := range workers {
		view, _ = view.With(state.JoinKey(w.p.id).Record(w.checkpoint(w.p, now), nil))
	}
	if got := Count(view, at); got != want {
		t.Errorf("counted %+v, want %+v", got, want)
	}
}

func TestTheIndexFindsWhatASearchOfTheWindowFinds(t *testing.T) {
	const window = 20
	random, x := rand.New(rand.NewPCG(1, 2)), newIndex(window)
	var messages [][]string
	for offset := range 200 {
		ids := make([]string, 1+random.IntN(8))
		for i := range ids {
			ids[i] = strings.TrimPrefix(strconv.Itoa(random.IntN(40)), "0")
		}
		x.add(int64(offset), ids)
		messages = append(messages, ids)
		want, rows := map[string][2]int{}, 0
		for m := offset; m >= 0 && rows < window; m-- {
			for i := len(messages[m]) - 1; i >= 0; i-- {
				if _, later := want[messages[m][i]]; !later && messages[m][i] != "" {
					want[messages[m][i]] = [2]int{m, i}
				}
			}
			rows += len(messages[m])
		}
		for id, place := range want {
			if at, found := x.find(id); !found || [2]int{int(at.offset), at.row} != place {
				t.Fatalf("after message %d, id %s is at %+v and not %v", offset, id, at, place)
			}
		}
		if len(x.numbers) != len(want) || len(x.hashes) != rows {
			t.Fatalf("it holds %d ids of %d rows, and not %d of %d", len(x.numbers), len(x.hashes), len(want), rows)
		}
	}
}

func TestTheLastLabelByTimeStandsInAnyOrderOfArrival(t *testing.T) {
	w := newWorker(t, 0, 100, state.Join{})
	w.label(0, 0, 0, byID("early", "a"))
	w.label(0, 1, 1, byID("early", "b"))
	w.message(0, "early", "late", "other")
	w.expect("b@2*")
	w.label(2, 0, 9, byID("late", "mistaken"))
	w.label(0, 2, 10, byID("late", "a"))
	w.expect("a@1*")
	w.label(0, 3, 30, byID("late", "a"))
	w.label(1, 0, 20, byID("late", "overtaken"))
	w.expect("")
	w.label(1, 4, 30, byID("late", ""))
	w.expect("@1")
	expectCounts(t, now, Counts{Joined: 2, Repeated: 1, Corrected: 4}, w)
}

func TestALabelWaitsForAWindowOfOthers(t *testing.T) {
	w := newWorker(t, 0, 2, state.Join{})
	for offset, id := range []string{"a", "b", "c", "d"} {
		w.label(0, int64(offset), 0, byID(id, id))
	}
	w.message(0, "b", "c")
	w.expect("c@0*")
	if got := w.checkpoint(w.p, now).Labels[0]; got != (state.Range{From: 1, Next: 4}) || len(w.table.entries) != 2 {
		t.Errorf("a replay would read %+v, for %d labels", got, len(w.table.entries))
	}
}

func TestAFleetCountsALabelOnceWhoeverHasItsRow(t *testing.T) {
	workers := []*worker{newWorker(t, 0, 100, state.Join{}), newWorker(t, 1, 100, state.Join{})}
	for i, w := range workers {
		w.message(0, strconv.Itoa(i))
		for offset, id := range []string{"0", "1", "1", "nobody's"} {
			w.label(0, int64(offset), 0, byID(id, "a"))
		}
		w.label(1, 0, 0, delivery.Label{X: []float64{1}, Value: "b"})
	}
	workers[0].expect("b@-1* a@0*")
	workers[1].expect("a@0*")
	expectCounts(t, now.Add(10*time.Minute), Counts{Joined: 3, Waiting: 1, Repeated: 1}, workers...)
	expectCounts(t, now.Add(11*time.Minute), Counts{Joined: 3, Unmatched: 1, Repeated: 1}, workers...)
}

func TestAReplayHandsOnOnlyWhatIsNew(t *testing.T) {
	replay := func(w *worker) {
		w.message(0, "old", "corrected", "unlabelled")
		for offset, id := range []string{"old", "corrected", "waiting"} {
			w.label(0, int64(offset), 0, byID(id, "a"))
		}
		w.label(0, 3, 0, delivery.Label{X: []float64{1}, Value: "b"})
	}
	first := newWorker(t, 0, 100, state.Join{})
	replay(first)
	first.expect("b@-1* a@2* a@1*")
	next := newWorker(t, 0, 100, first.checkpoint(first.p, now))
	replay(next)
	next.expect("")
	next.label(0, 4, 1, byID("corrected", "c"))
	next.label(0, 5, 1, byID("unlabelled", "d"))
	next.label(1, 0, 1, delivery.Label{X: []float64{1}, Value: "e"})
	next.message(1, "waiting")
	next.expect("e@-1 c@2 d@1* a@0*")
	expectCounts(t, now, Counts{Joined: 5, Corrected: 2}, next)
}

func TestAResetVoidsEarlierLabelsEvenIfIDsStartAgain(t *testing.T) {
	w := newWorker(t, 0, 100, state.Join{})
	w.resetMillis = now.UnixMilli() + 5
	w.label(0, 0, 4, byID("1", "old"))
	w.label(0, 1, 4, delivery.Label{X: []float64{1}, Value: "old"})
	w.label(0, 2, 5, byID("2", "new"))
	w.message(0, "1", "2")
	w.expect("new@0*")
}
