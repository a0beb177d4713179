package state

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/otstream/otstream/codec"
)

func emptyView() *View { return &View{values: map[string]*value{}, shadowed: map[string]bool{}} }

func put[T any](t *testing.T, v *View, key Key[T], body T) {
	t.Helper()
	if err := v.apply(key.Record(body, nil)); err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t *testing.T, v *View, key Key[T], want T) {
	t.Helper()
	if got := Get(v, key).Body; !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %+v, want %+v", key, got, want)
	}
}

func TestFormat1StillOpens(t *testing.T) {
	fixture, err := os.ReadFile("testdata/format1.txt")
	if err != nil {
		t.Fatal(err)
	}
	v := emptyView()
	for line := range strings.Lines(string(fixture)) {
		key, value, _ := strings.Cut(line, " ")
		if err := v.apply(Record{Key: key, Value: []byte(value)}); err != nil {
			t.Fatal(err)
		}
	}
	columns, noon := []codec.Column{{Name: "v", Width: 3, Integer: true}}, time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	expect(t, v, SummaryKey(3), Summary{Epoch: 2, Rewinds: 1, Next: 40, Admitted: 900, Learned: 800, Skipped: 100})
	expect(t, v, ColumnsKey(3), Columns{TargetEpoch: 1, Rows: 64, Columns: columns})
	expect(t, v, BacklogKey(3), Backlog{Next: 40, Spans: []Span{{End: 42, Millis: 7, Rows: 64}}})
	expect(t, v, GrantsKey, Grants{Round: 5, Partitions: map[int]Grant{3: {40, 42}}})
	expect(t, v, ReferenceKey, Reference{TargetEpoch: 1, Sequence: 4, Next: map[int]int64{0: 9}, Features: columns, Label: "class", Source: columns, Target: columns})
	expect(t, v, GuideKey, Guide{Epoch: 2, Sequence: 6, Admitted: 900, Map: "linear"})
	expect(t, v, CurrentKey, Current{Pointer: Pointer{"ab12", 8}, Sequence: 9, Time: noon, FromFile: true})
	expect(t, v, PinKey, Pin{Pointer: Pointer{"cd34", 2}, Released: map[string]time.Time{"ef56": noon}})
	expect(t, v, ResetKey, Reset{Epoch: 2, TargetEpoch: 1, TargetFrom: map[int]int64{0: 5}})
	expect(t, v, StartKey, Start{Offsets: map[int]int64{3: 11}})
}

func TestTheHighestRankWinsWhateverLandsLast(t *testing.T) {
	v, key := emptyView(), SummaryKey(0)
	put(t, v, key, Summary{Next: 20})
	put(t, v, key, Summary{Next: 10})
	if expect(t, v, key, Summary{Next: 20}); !v.shadowed[string(key)] {
		t.Error("the stale write went unnoticed")
	}
	put(t, v, key, Summary{Rewinds: 1, Next: 1})
	if expect(t, v, key, Summary{Rewinds: 1, Next: 1}); v.shadowed[string(key)] {
		t.Error("a better write still needs repair")
	}
}

func TestResetsVoidWhatCameBefore(t *testing.T) {
	v := emptyView()
	put(t, v, SummaryKey(0), Summary{})
	put(t, v, GuideKey, Guide{})
	put(t, v, ReferenceKey, Reference{})
	for _, c := range []struct {
		reset Reset
		want  [3]bool
	}{{Reset{}, [3]bool{true, true, true}}, {Reset{Epoch: 1}, [3]bool{false, false, true}}, {Reset{Epoch: 2, TargetEpoch: 1}, [3]bool{}}} {
		put(t, v, ResetKey, c.reset)
		if got := [3]bool{v.Summary(0).Found(), v.Guide().Found(), v.Reference().Found()}; got != c.want {
			t.Errorf("after %+v, summary, guide and reference are in force: %v", c.reset, got)
		}
	}
}

func TestUnknownFormatsAreRefusedAndUnknownKeysIgnored(t *testing.T) {
	v := emptyView()
	if err := v.apply(Record{Key: "all/pin", Value: []byte(`{"format":2}`)}); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
	if err := v.apply(Record{Key: "all/later", Value: []byte("anything")}); err != nil || len(v.values) > 0 {
		t.Errorf("got %v and %d values", err, len(v.values))
	}
}

func FuzzApply(f *testing.F) {
	f.Add("all/current", CurrentKey.Record(Current{Sequence: 1}, []byte("x")).Value)
	f.Fuzz(func(t *testing.T, key string, raw []byte) {
		v := emptyView()
		if err := v.apply(Record{Key: key, Value: raw}); err != nil && len(v.values) > 0 {
			t.Error("a refused value was kept")
		}
		v.InService()
		v.Summary(0)
		v.Reference()
	})
}
