package protocol

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/state"
)

// A script holds one worker's input, and applies the writes of the role under test to it.
type script struct {
	*testing.T
	Input
	settings Settings
	source   Topic
}

func newScript(t *testing.T, partitions int) *script {
	return &script{T: t, Input: Input{Now: Second, View: new(state.View)}, source: Topic{Name: "rows", ID: "one", Partitions: partitions}, settings: Settings{
		WarmupRows: 1000, RefitRows: 500, MaxStaleness: 200, RefitRate: 1,
		WarmupTimeout: 10 * Second, RefitInterval: 5 * Second, StalenessTimeout: 30 * Second, SessionTimeout: 10 * Second,
	}}
}

func (s *script) put(records ...state.Record) {
	s.Helper()
	view, err := s.View.With(records...)
	if err != nil {
		s.Fatal(err)
	}
	s.View = view
}

func (s *script) withReference() *script {
	s.put(state.ReferenceKey.Record(state.Reference{Sequence: 1}, nil))
	return s
}

// tracking gives the fleet a guide and a model, which the worker has loaded.
func (s *script) tracking() *script {
	s.withReference().put(state.GuideKey.Record(state.Guide{Sequence: 1}, nil))
	s.announce("a")
	s.Loaded = "a"
	return s
}

func (s *script) announce(version string) {
	s.put(state.CurrentKey.Record(state.Current{Pointer: state.Pointer{Version: version}, Sequence: nextModelSequence(s.View)}, nil))
}

func (s *script) summarise(rows int64) {
	s.put(state.SummaryKey(0).Record(state.Summary{Epoch: s.View.Reset().Epoch, Next: rows, Admitted: rows}, nil))
}

// expect carries out the writes among some actions, and compares all with a line of text.
func (s *script) expect(actions []Action, want string) {
	s.Helper()
	words := make([]string, len(actions))
	offsets := func(messages []Message) string {
		return fmt.Sprint(messages[0].Offset(), "-", messages[len(messages)-1].Offset())
	}
	for i, action := range actions {
		words[i] = strings.ToLower(reflect.TypeOf(action).Name())
		switch a := action.(type) {
		case Seek:
			words[i] += fmt.Sprint(" ", a.Offset)
		case Commit:
			words[i] += fmt.Sprint(" ", a.Next)
		case Publish:
			words[i] += " " + offsets(a.Messages)
		case Learn:
			words[i] += " " + offsets(a.Messages)
		case ReplayKeys:
			words[i] += fmt.Sprint(" ", a.From, "-", a.To)
		case WriteKeys:
			words[i] += fmt.Sprint(" ", a.Checkpoint.Rewinds, ":", a.Checkpoint.Next)
		case RestartKeys:
			for _, r := range a.Keys {
				words[i] += " " + string(r.Key)
			}
		case Write:
			words[i] += " " + strings.TrimPrefix(a.Records[0].Key, "all/")
			s.put(a.Records...)
		}
	}
	if got := strings.Join(words, ", "); got != want {
		s.Fatalf("at %d ms got %q, want %q", s.Now, got, want)
	}
}

// A message has 100 rows.
type message struct{ offset, timestamp int64 }

func (m message) Offset() int64         { return m.offset }
func (m message) Timestamp() int64      { return m.timestamp }
func (message) Size() (rows, bytes int) { return 100, 1000 }
func (message) Survey(set *ColumnSet)   { set.Add([]codec.Column{{Name: "x"}}, 100) }

// fetched is the messages from one offset up to the partition's end, each stamped with its offset.
func fetched(from, end int64) Fetched {
	f := Fetched{Next: end, End: end}
	for offset := from; offset < end; offset++ {
		f.Messages = append(f.Messages, message{offset, offset})
	}
	return f
}
