package minibatch_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/otstream/otstream/minibatch"
)

// A taggedSection is one of a stored guide's, read without the package's help.
type taggedSection struct {
	tag     string
	content []byte
}

func appendSized(to, data []byte) []byte {
	return append(binary.LittleEndian.AppendUint64(to, uint64(len(data))), data...)
}

func cutSized(data []byte) (sized, rest []byte) {
	end := 8 + binary.LittleEndian.Uint64(data)
	return slices.Clone(data[8:end]), data[end:]
}

// framed returns the frame of a body, which is a count and then each section's tag and content.
func framed(body []byte) []byte {
	return sealed(append(appendSized([]byte("OTSX\x01\x00\x00\x00"), body), 0, 0, 0, 0))
}

func joinSections(sections []taggedSection) []byte {
	body := binary.LittleEndian.AppendUint64(nil, uint64(len(sections)))
	for _, s := range sections {
		body = appendSized(appendSized(body, []byte(s.tag)), s.content)
	}
	return framed(body)
}

// sectionsFixture returns the parts of a stored guide that is held, has followed a drift and has seen a code.
func sectionsFixture(t testing.TB) (sections []taggedSection, fields []byte) {
	t.Helper()
	body, rest := cutSized(fixture(t, "guide-sections")[8:])
	for body = body[8:]; len(body) > 0; {
		var tag, content []byte
		tag, body = cutSized(body)
		content, body = cutSized(body)
		sections = append(sections, taggedSection{string(tag), content})
	}
	return sections, rest[4:]
}

// heldStream is a fleet of one with a small pool, in the middle of an event.
type heldStream struct {
	state
	array *array
	off   calibration
}

func newHeldStream(t testing.TB) *heldStream {
	t.Helper()
	const features = 4
	s := minibatch.Defaults()
	s.HalfLife, s.SplitRows = 256, 128
	h := &heldStream{array: newArray(rays, features, 400)}
	h.state = state{settings: s, ref: minibatch.NewReference(s, features), learner: minibatch.NewLearner(s, features, 0, nil)}
	h.ref.Add(h.array.target)
	h.off = h.array.miscalibration(0.3, 1)
	h.guide, _ = h.refit(t, h.admit(h.array.usual(512)))
	h.guide, _ = h.refit(t, h.admit(h.array.usual(256)))
	for range 4 {
		h.guide, _ = h.refit(t, h.event())
	}
	return h
}

func (h *heldStream) admit(rows minibatch.Rows) map[int]*minibatch.Summary {
	h.learner.Admit(bare(h.array.coded(h.array.read(h.off, rows), 1, -9999, 0.1)))
	return map[int]*minibatch.Summary{0: h.learner.Summary()}
}

// event admits rows of one class, from sensors that drift on.
func (h *heldStream) event() map[int]*minibatch.Summary {
	h.off.offset[2] += 0.08
	return h.admit(h.array.surge(256, 3, 1))
}

func opened(t testing.TB, data []byte) *minibatch.Guide {
	t.Helper()
	guide := new(minibatch.Guide)
	if err := guide.UnmarshalBinary(data); err != nil {
		t.Fatal(err)
	}
	return guide
}

func TestAHeldGuideDecidesTheSameAfterStoring(t *testing.T) {
	t.Parallel()
	h := newHeldStream(t)
	nothing := func() map[int]*minibatch.Summary { return nil }
	usual := func() map[int]*minibatch.Summary { return h.admit(h.array.usual(256)) }
	for i, step := range []struct {
		summaries func() map[int]*minibatch.Summary
		held      bool
	}{{nothing, true}, {h.event, true}, {h.event, true}, {usual, false}, {usual, false}} {
		summaries, other := step.summaries(), h.state
		other.guide = opened(t, encoded(t, h.guide))
		got, gotReport := other.refit(t, summaries)
		want, report := h.refit(t, summaries)
		if !bytes.Equal(encoded(t, got), encoded(t, want)) || !reflect.DeepEqual(gotReport, report) {
			t.Errorf("step %d: the stored guide gives %+v, and the other %+v", i, gotReport, report)
		}
		if h.guide = want; report.Held != step.held || len(report.Markers) != 1 {
			t.Errorf("step %d: the report is %+v", i, report)
		}
	}
}

func TestStoredSectionsStillOpen(t *testing.T) {
	h := newHeldStream(t)
	if *update {
		if err := os.WriteFile(filepath.Join("testdata", "guide-sections-v1.bin"), encoded(t, h.guide), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	sections, _ := sectionsFixture(t)
	var tags []string
	for _, s := range sections {
		tags = append(tags, s.tag)
	}
	if !slices.Equal(tags, []string{"usual", "hold", "levels", "markers"}) {
		t.Errorf("the fixture's sections are %v", tags)
	}
	if h.guide = opened(t, fixture(t, "guide-sections")); !bytes.Equal(encoded(t, h.guide), fixture(t, "guide-sections")) {
		t.Error("it does not round-trip")
	}
	if _, report := h.refit(t, nil); !report.Held || !namesMarker([]minibatch.Report{report}, 1, -9999, 0.1) {
		t.Errorf("the report is %+v", report)
	}
}

func TestWhatALaterReleaseAddsToTheSectionsIsSkipped(t *testing.T) {
	t.Parallel()
	sections, fields := sectionsFixture(t)
	for i := range sections {
		sections[i].content = append(sections[i].content, "a later field"...)
	}
	sections = slices.Insert(sections, 1, taggedSection{"later", []byte{1, 2, 3}})
	if guide := opened(t, slices.Concat(joinSections(sections), fields)); !bytes.Equal(encoded(t, guide), fixture(t, "guide-sections")) {
		t.Error("the known fields have changed")
	}
}

func TestDamagedSectionsAreRefused(t *testing.T) {
	t.Parallel()
	good := fixture(t, "guide-sections")
	_, fields := sectionsFixture(t)
	with := func(tag string, damage func(content []byte) []byte) []byte {
		sections, _ := sectionsFixture(t)
		s := &sections[slices.IndexFunc(sections, func(s taggedSection) bool { return s.tag == tag })]
		s.content = damage(s.content)
		return slices.Concat(joinSections(sections), fields)
	}
	short := func(content []byte) []byte { return content[:len(content)-1] }
	word := func(at int, v uint64) func([]byte) []byte {
		return func(content []byte) []byte {
			binary.LittleEndian.PutUint64(content[(at+len(content))%len(content):], v)
			return content
		}
	}
	flipped, frame := bytes.Clone(good), good[:len(good)-len(fields)]
	flipped[len(frame)/2] ^= 1
	guide := opened(t, good)
	for i, c := range []struct {
		want string
		data []byte
	}{
		{"checksum", flipped},
		{"not a stored guide", frame},
		{"not a stored guide", word(8, math.MaxUint64)(bytes.Clone(good))},
		{"format version 9", slices.Concat(good[:4], []byte{9}, good[5:])},
		{"outside 0 to 256", slices.Concat(framed(binary.LittleEndian.AppendUint64(nil, 257)), fields)},
		{"cut short", with("usual", short)},
		{"cut short", with("hold", short)},
		{"cut short", with("levels", short)},
		{"cut short", with("markers", short)},
		{"imbalance is out of range", with("usual", word(0, math.Float64bits(math.NaN())))},
		{"cannot be undone", with("hold", word(-8, 0))},
		{"outside 0 to 3", with("markers", word(8, 4))},
	} {
		if err := guide.UnmarshalBinary(c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d: got %v, want %q", i, err, c.want)
		}
	}
	if !bytes.Equal(encoded(t, guide), good) {
		t.Error("an error changed the guide")
	}
}

func TestAGuideOpensWithoutItsSections(t *testing.T) {
	t.Parallel()
	h := newHeldStream(t)
	sections, fields, err := h.guide.MarshalParts()
	if err != nil || len(sections) == 0 || !bytes.Equal(slices.Concat(sections, fields), encoded(t, h.guide)) {
		t.Fatalf("the parts do not make up the stored form: %v", err)
	}
	if h.guide = opened(t, fields); !bytes.Equal(encoded(t, h.guide), fields) {
		t.Error("the fields alone do not round-trip")
	}
	var report minibatch.Report
	for range 4 {
		h.guide, report = h.refit(t, h.admit(h.array.usual(256)))
	}
	if report.Held || report.DriftAfter > 1.5 {
		t.Errorf("the report is %+v", report)
	}
}

// FuzzGuideSections changes the content of one section, inside a sound frame. Whatever
// opens can be stored again and used, with an error at worst.
func FuzzGuideSections(f *testing.F) {
	sections, fields := sectionsFixture(f)
	for i, s := range sections {
		f.Add(uint8(i), s.content)
	}
	h := newHeldStream(f)
	summaries := h.event()
	f.Fuzz(func(t *testing.T, which uint8, content []byte) {
		sections, guide := slices.Clone(sections), new(minibatch.Guide)
		sections[int(which)%len(sections)].content = content
		if guide.UnmarshalBinary(slices.Concat(joinSections(sections), fields)) != nil {
			return
		}
		opened(t, encoded(t, guide))
		for _, summaries := range []map[int]*minibatch.Summary{nil, summaries} {
			if next, _, err := minibatch.Refit(t.Context(), h.settings, h.ref, summaries, guide); err == nil {
				opened(t, encoded(t, next))
			}
		}
	})
}

// FuzzGuideSectionsFrame changes the count, the tags and the lengths, under a sound checksum.
func FuzzGuideSectionsFrame(f *testing.F) {
	sections, fields := sectionsFixture(f)
	body, _ := cutSized(joinSections(slices.Delete(sections, 1, 2))[8:])
	f.Add(body)
	f.Fuzz(func(t *testing.T, body []byte) {
		if guide := new(minibatch.Guide); guide.UnmarshalBinary(slices.Concat(framed(body), fields)) == nil {
			opened(t, encoded(t, guide))
		}
	})
}
