package minibatch_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/internal/testkit/seasons"
	"github.com/otstream/otstream/minibatch"
)

func responseFleet(w *seasons.World) *rehearsal.Fleet {
	f := &rehearsal.Fleet{Settings: minibatch.Defaults(), Partitions: 2, Stored: true}
	f.Settings.Response = true
	f.Target.X, f.Target.Labels = w.Draw(4000)
	return f
}

func rmseOf(f *rehearsal.Fleet, x *mat.Dense, labels []string) float64 {
	reference := minibatch.NewReference(f.Settings, seasons.Features)
	reference.Add(f.Target)
	return math.Sqrt(stat.Mean(reference.Losses(f.Settings, minibatch.Rows{X: x, Labels: labels}), nil))
}

func TestWithAResponseSeasonsPassAndAFaultIsCorrected(t *testing.T) {
	t.Parallel()
	w := seasons.New(1)
	f := responseFleet(w)
	w.Shift = 0.5
	x, _ := w.Draw(4096)
	if mapped := feed(t, f, minibatch.Rows{X: x}); !mat.Equal(mapped, x) {
		t.Errorf("seasons are moved by %.2f", seasons.Off(mapped, x, 0))
	}
	x, _ = w.Draw(1536)
	mapped := feed(t, f, minibatch.Rows{X: seasons.Read(x, 1, 2, 3)})
	if off := seasons.Off(mapped, x, 512); off > 0.05 {
		t.Errorf("one refit after a step, the rows are %.2f off", off)
	}
	if shifts := f.Reports[len(f.Reports)-1].Shifts; len(shifts) != 1 || shifts[0].Feature != 3 {
		t.Errorf("named %v", shifts)
	}
}

func TestWithAResponseASteadyStreamIsStillMatched(t *testing.T) {
	t.Parallel()
	w := seasons.New(2)
	w.Season = 0
	f := responseFleet(w)
	x, _ := w.Draw(2048)
	mapped := feed(t, f, minibatch.Rows{X: seasons.Read(seasons.Read(x, 1.5, 1, 0, 1, 2), 0.7, -0.5, 4, 5, 6)})
	if why := f.Model().Notes()["why"]; seasons.Off(mapped, x, 0) > 0.1 || strings.Contains(why, "relations") {
		t.Errorf("the rows are %.2f off, because %s", seasons.Off(mapped, x, 0), why)
	}
}

func TestACalibrationOutlastsItsReferenceButNotItsSensors(t *testing.T) {
	t.Parallel()
	w := seasons.New(3)
	f := responseFleet(w)
	f.Settings.HalfLife = 128 // so that labels of classes would expire after 4,096 rows
	x, labels := w.Draw(6144)
	read := seasons.Read(x, 1.4, 0)
	feed(t, f, minibatch.Rows{X: read, Labels: slices.Concat(labels[:200], make([]string, 6144-200))})
	mapped := rehearsal.Mapped(f.Model().Map(), minibatch.Rows{X: read}).X
	if best, before, after := rmseOf(f, x, labels), rmseOf(f, read, labels), rmseOf(f, mapped, labels); after > best+(before-best)/2 {
		t.Errorf("RMSE goes from %.2f to %.2f, and is %.2f with sound sensors", before, after, best)
	}
	x, _ = w.Draw(2048)
	feed(t, f, minibatch.Rows{X: seasons.Read(x, 1, 3, 2)})
	if notes := f.Model().Notes(); strings.Contains(notes["method"], "steered") {
		t.Errorf("the old sensors' responses still steer: %v", notes)
	}
}

// The source has one class alone. A z-score, which the settings ask for, moves it onto the others.
func TestAMapThatLabelsShowToHarmIsSetAside(t *testing.T) {
	t.Parallel()
	w := newWorldOf(4, 3, 2, 4)
	f := w.fleet(2)
	f.Settings, f.Stored = zScoreSettings(), true
	skewed := w.drawClass(2, 1024)
	if feed(t, f, bare(skewed)); w.accuracyUnder(f.Model(), skewed) > w.accuracy(skewed)-15 {
		t.Fatal("the map does no harm")
	}
	feed(t, f, w.drawClass(2, 512))
	if report := f.Reports[len(f.Reports)-1]; !report.FellBack || !report.Published || report.Moved != 0 || w.accuracyUnder(f.Model(), skewed) != w.accuracy(skewed) {
		t.Errorf("accuracy is %.2f, after %+v", w.accuracyUnder(f.Model(), skewed), report)
	}
	drifted := w.draw(2048)
	best := w.accuracy(drifted)
	drifted.X = seasons.Read(drifted.X, 2, 30)
	if feed(t, f, bare(drifted)); f.Reports[len(f.Reports)-1].FellBack || w.accuracyUnder(f.Model(), drifted) < best-5 {
		t.Errorf("once the sensors have changed, accuracy is %.2f", w.accuracyUnder(f.Model(), drifted))
	}
}

func TestResponsesThatCannotBeUsedAreReported(t *testing.T) {
	t.Parallel()
	s := minibatch.Defaults()
	s.Response = true
	x, numbers := seasons.New(5).Draw(200)
	text := slices.Repeat([]string{"21 ppm"}, 200)
	for want, sides := range map[string][2][]string{"": {numbers, numbers}, "the target needs": {nil, text}, "some of the source's": {text, numbers}} {
		_, report := fit(t, s, minibatch.Rows{X: x, Labels: sides[0]}, minibatch.Rows{X: x, Labels: sides[1]})
		if got := report.UnusedResponses; !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
