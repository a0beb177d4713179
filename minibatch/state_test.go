package minibatch_test

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"flag"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
)

var update = flag.Bool("update", false, "write the fixtures of a new format version")

type stored interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// state is a fleet of one, a refit after its warm-up.
type state struct {
	settings minibatch.Settings
	ref      *minibatch.Reference
	learner  *minibatch.Learner
	guide    *minibatch.Guide
}

func smallSettings() minibatch.Settings {
	s := minibatch.Defaults()
	s.SplitRows, s.Pull, s.Map, s.Landmarks = 16, 0.1, "kernel", 4
	return s
}

func newState(t testing.TB, s minibatch.Settings) state {
	t.Helper()
	const features, rows = 2, 24
	rng := seeded(20)
	blobs := rehearsal.NewBlobs(3, features, 2, rng)
	st := state{settings: s, ref: minibatch.NewReference(s, features), learner: minibatch.NewLearner(s, features, 0, nil)}
	st.ref.Add(blobs.Draw(2*rows, rng))
	drift := rehearsal.Fault{Offset: 2}.Draw(features, rng)
	for range 2 {
		st.learner.Admit(rehearsal.Mapped(drift, blobs.Draw(rows, rng)))
		if _, err := st.learner.Learn(t.Context(), st.ref, st.guide, true); err != nil {
			t.Fatal(err)
		}
		st.guide, _ = st.refit(t, map[int]*minibatch.Summary{0: st.learner.Summary()})
	}
	return st
}

func (st state) refit(t testing.TB, summaries map[int]*minibatch.Summary) (*minibatch.Guide, minibatch.Report) {
	t.Helper()
	guide, report, err := minibatch.Refit(t.Context(), st.settings, st.ref, summaries, st.guide)
	if err != nil {
		t.Fatal(err)
	}
	return guide, report
}

func (st state) forms() map[string]stored {
	return map[string]stored{"reference": st.ref, "summary": st.learner.Summary(), "guide": st.guide}
}

func blank(name string) stored {
	return map[string]stored{"reference": new(minibatch.Reference), "summary": new(minibatch.Summary), "guide": new(minibatch.Guide)}[name]
}

func encoded(t testing.TB, v stored) []byte {
	t.Helper()
	data, err := v.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+"-v1.bin"))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// sealed replaces the checksum, so that damage reaches the fields.
func sealed(data []byte) []byte {
	body := bytes.Clone(data[:max(0, len(data)-4)])
	return binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

func TestVersion1StillOpens(t *testing.T) {
	if *update {
		for name, v := range newState(t, smallSettings()).forms() {
			if err := os.WriteFile(filepath.Join("testdata", name+"-v1.bin"), encoded(t, v), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	st, summary := state{settings: smallSettings(), ref: new(minibatch.Reference), guide: new(minibatch.Guide)}, new(minibatch.Summary)
	for name, v := range map[string]stored{"reference": st.ref, "summary": summary, "guide": st.guide} {
		if err := v.UnmarshalBinary(fixture(t, name)); err != nil || !bytes.Equal(encoded(t, v), fixture(t, name)) {
			t.Fatalf("the %s does not round-trip: %v", name, err)
		}
	}
	if admitted, learned, _ := summary.Counts(); admitted != 48 || learned != 16 || st.ref.Rows() != 48 || st.guide.Model().Notes()["pull"] != "0.1" {
		t.Errorf("admitted %d, learned %d, target rows %d, notes %v", admitted, learned, st.ref.Rows(), st.guide.Model().Notes())
	}
	st.refit(t, map[int]*minibatch.Summary{1: summary})
}

func TestDamagedFormsAreRefused(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"reference", "summary", "guide"} {
		good := fixture(t, name)
		newer, flipped := bytes.Clone(good), bytes.Clone(good)
		newer[4], flipped[len(good)/2] = 9, ^good[len(good)/2]
		for want, data := range map[string][]byte{
			"format version 9": newer, "checksum": flipped, "not a stored " + name: []byte("hello world, hello"),
			"cut short": sealed(good[:len(good)-9]), "bytes follow": sealed(append(bytes.Clone(good), 0)),
		} {
			if err := blank(name).UnmarshalBinary(data); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", name, err, want)
			}
		}
	}
}

// fuzzForm checks that whatever opens can be stored again and used, with an error at worst.
func fuzzForm(f *testing.F, name string) {
	f.Add(fixture(f, name))
	f.Fuzz(func(t *testing.T, data []byte) {
		ref, summary, guide := new(minibatch.Reference), new(minibatch.Summary), new(minibatch.Guide)
		forms := map[string]stored{"reference": ref, "summary": summary, "guide": guide}
		if forms[name].UnmarshalBinary(sealed(data)) != nil {
			return
		}
		if err := blank(name).UnmarshalBinary(encoded(t, forms[name])); err != nil {
			t.Fatal(err)
		}
		// Using a form is far slower than reading it, so only one in sixteen is.
		if crc32.ChecksumIEEE(data)%16 != 0 {
			return
		}
		for other, v := range forms {
			if other != name && v.UnmarshalBinary(fixture(t, other)) != nil {
				t.Fatal("a fixture does not open")
			}
		}
		learner := minibatch.NewLearner(smallSettings(), 2, 1, summary)
		learner.Admit(moons(8, 0, seeded(1)))
		_, _ = learner.Learn(t.Context(), ref, guide, true)
		_, _, _ = minibatch.Refit(t.Context(), smallSettings(), ref, map[int]*minibatch.Summary{1: learner.Summary(), 2: summary}, guide)
	})
}

func FuzzReference(f *testing.F) { fuzzForm(f, "reference") }
func FuzzSummary(f *testing.F)   { fuzzForm(f, "summary") }
func FuzzGuide(f *testing.F)     { fuzzForm(f, "guide") }

func TestAnotherRefitterDecidesTheSame(t *testing.T) {
	t.Parallel()
	w := newWorld(21)
	rows := rehearsal.Unlabelled(rehearsal.Mapped(rehearsal.Fault{CrossTalk: 1}.Draw(16, w.rng), w.draw(1536)), 20)
	same, changing := w.fleet(2), w.fleet(2)
	same.Target, same.Settings.SplitRows = w.draw(200), 64
	changing.Target, changing.Settings, changing.Stored = same.Target, same.Settings, true
	if off := rehearsal.Distance(feed(t, same, rows), feed(t, changing, rows)); off > 1e-9 {
		t.Errorf("passing state through bytes changes the output by %g", off)
	}
}

func TestEveryRowIsCountedOnce(t *testing.T) {
	t.Parallel()
	st := newState(t, smallSettings())
	rng := seeded(22)
	l := minibatch.NewLearner(st.settings, 2, 1, nil)
	expect := func(l *minibatch.Learner, step string, want [3]int64) {
		t.Helper()
		if a, b, c := l.Summary().Counts(); [3]int64{a, b, c} != want {
			t.Fatalf("%s: admitted, learned and skipped are %d, %d and %d, want %d", step, a, b, c, want)
		}
	}
	learn := func(flush, want bool) {
		t.Helper()
		if solved, err := l.Learn(t.Context(), st.ref, st.guide, flush); err != nil || solved != want {
			t.Fatalf("solved is %v, with error %v", solved, err)
		}
	}
	l.Admit(moons(10, 0, rng))
	learn(false, false)
	learn(true, true)
	learn(true, false)
	expect(l, "a flush", [3]int64{10, 10, 0})

	snapshot := l.Summary()
	before := encoded(t, snapshot)
	l.Admit(moons(5000, 0, rng))
	l.Skip(7)
	learn(false, true)
	expect(l, "an overflow", [3]int64{5017, 26, 5007 - 8*16})
	expect(minibatch.NewLearner(st.settings, 2, 1, l.Summary()), "a resumption", [3]int64{5017, 26, 4991})
	if !bytes.Equal(before, encoded(t, snapshot)) {
		t.Error("learning changed an earlier summary")
	}
}

func TestARepeatedOrStaleSummaryChangesNothing(t *testing.T) {
	t.Parallel()
	st := newState(t, smallSettings())
	stale := st.learner.Summary()
	st.learner.Admit(moons(10, 0, seeded(23)))
	st.guide, _ = st.refit(t, map[int]*minibatch.Summary{0: st.learner.Summary()})
	for _, summary := range []*minibatch.Summary{st.learner.Summary(), stale, nil} {
		if guide, report := st.refit(t, map[int]*minibatch.Summary{0: summary}); report.Published || !bytes.Equal(encoded(t, guide), encoded(t, st.guide)) {
			t.Errorf("the guide changed: %+v", report)
		}
	}
}

func TestAChangedSettingBringsOneReview(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*minibatch.Settings){
		"pull":         func(s *minibatch.Settings) { s.Pull = 1 },
		"half_life":    func(s *minibatch.Settings) { s.HalfLife = 100 },
		"lambda_gamma": func(s *minibatch.Settings) { s.LambdaGamma = 0.1 },
	} {
		st := newState(t, smallSettings())
		change(&st.settings)
		var first, second minibatch.Report
		st.guide, first = st.refit(t, nil)
		if _, second = st.refit(t, nil); !first.Reviewed || second.Reviewed {
			t.Errorf("%s: the next two refits report %+v and %+v", name, first, second)
		}
	}
}

func TestAThousandPartitionsLearnAsOne(t *testing.T) {
	heavy(t)
	w := newWorld(24)
	f := w.fleet(1000)
	f.Settings.SplitRows = 64
	rows := rehearsal.Mapped(rehearsal.Fault{CrossTalk: 1, Offset: 1}.Draw(16, w.rng), w.draw(1536))
	feed(t, f, bare(rows))
	if got := w.accuracyUnder(f.Model(), rows); got < 97 {
		t.Errorf("accuracy is %.1f: %v", got, f.Model().Notes())
	}
}

// BenchmarkRound is the learning and the refit for 512 rows on four partitions, reviews included.
func BenchmarkRound(b *testing.B) {
	for name, fault := range map[string]rehearsal.Fault{"still": {}, "gains": {Gain: 0.5}, "cross-talk": {CrossTalk: 1}} {
		for _, d := range []int{16, 128} {
			b.Run(name+"/"+strconv.Itoa(d), func(b *testing.B) {
				rng := seeded(25)
				blobs, drift := rehearsal.NewBlobs(6, d, 1.5, rng), fault.Draw(d, rng)
				f := &rehearsal.Fleet{Settings: minibatch.Defaults(), Target: blobs.Draw(2000, rng), Partitions: 4}
				draw := func(n int) minibatch.Rows { return bare(rehearsal.Mapped(drift, blobs.Draw(n, rng))) }
				feed(b, f, draw(8192))
				for b.Loop() {
					b.StopTimer()
					rows := draw(512)
					b.StartTimer()
					feed(b, f, rows)
				}
			})
		}
	}
}
