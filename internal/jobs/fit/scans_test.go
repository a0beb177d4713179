package fit

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/config"
)

// scans measures some standards on two instruments, again and again. Each standard has an error of its own, which no map removes.
func scans(standards, times, features int) (x, y *mat.Dense) {
	random := rand.New(rand.NewPCG(1, 1))
	x, y = mat.NewDense(standards*times, features, nil), mat.NewDense(standards*times, features, nil)
	for s := range standards {
		for f := range features {
			v, miss := 10+50*random.Float64(), 2*random.NormFloat64()
			for i := s * times; i < (s+1)*times; i++ {
				x.Set(i, f, v+7+miss+0.3*random.NormFloat64())
				y.Set(i, f, v+0.3*random.NormFloat64())
			}
		}
	}
	return x, y
}

func pairedWarnings(t *testing.T, x, y *mat.Dense) string {
	t.Helper()
	core, logs := observer.New(zap.WarnLevel)
	o := Options{Paired: true, Source: saveRows(t, x), Target: saveRows(t, y), Out: filepath.Join(t.TempDir(), "model.arrow")}
	must(Run(t.Context(), config.Default(), o, zap.New(core)))
	var all string
	for _, entry := range logs.All() {
		all += fmt.Sprintln(entry.Message, entry.ContextMap())
	}
	return all
}

func TestReplicatesWithoutIDsLeaveTheFoldTogether(t *testing.T) {
	x, y := scans(10, 3, 40)
	if got := pairedWarnings(t, x, y); !strings.Contains(got, "first:row 0, row 1, row 2 pairs:30 samples:10") {
		t.Errorf("warned of %q", got)
	}
	// A map that has seen a scan's twins fits it to their noise, which is under 0.5.
	miss := fitAndMap(t, config.Default(), Options{Paired: true, Source: saveRows(t, x), Target: saveRows(t, y)}, x)
	if miss.Sub(miss, y); miss.Norm(2)*miss.Norm(2)/(30*40) < 2 {
		t.Error("the map has learned each standard's own error")
	}
}

func TestASpikeAmongFewPairsIsNamed(t *testing.T) {
	for _, n := range []int{3, 5, 10} {
		x, y := scans(n, 1, 6)
		if got := pairedWarnings(t, x, y); got != "" {
			t.Errorf("%d clean pairs: %s", n, got)
		}
		y.Set(2, 4, 9999)
		if got := pairedWarnings(t, x, y); !strings.Contains(got, `values:row 2, column "f4": 9999]`) {
			t.Errorf("%d pairs: %q", n, got)
		}
	}
}

func TestWhatCountsAsASpike(t *testing.T) {
	for name, c := range map[string]struct {
		own, partners []float64
		want          string
	}{
		"a code, twice":                  {[]float64{5, -999, 9, -999, 7}, []float64{4, 6, 8, 2, 6}, "[1]"},
		"a code in the highest standard": {[]float64{500, 900, 1300, 9999}, []float64{400, 800, 1200, 1600}, "[3]"},
		"a span standard":                {[]float64{0, 0.1, 0.2, 100}, []float64{0.1, 0, 9, 130}, "[]"},
		"the same in other units":        {[]float64{0, 100, 200, 1e5}, []float64{0.3, 0, 0.2, 130}, "[]"},
		"two that agree by chance":       {[]float64{5, 5.001, 9}, []float64{4, 5, 8}, "[]"},
	} {
		if got := fmt.Sprint(spikesIn(c.own, c.partners)); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}
