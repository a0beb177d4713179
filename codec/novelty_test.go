package codec

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// cloud draws rows of 8 features about a centre. Feature 0 is in a unit of its own, far from zero.
func cloud(random *rand.Rand, rows int, centre, deviation float64) *mat.Dense {
	x := mat.NewDense(rows, 8, nil)
	x.Apply(func(_, j int, _ float64) float64 {
		v := centre + deviation*random.NormFloat64()
		if j == 0 {
			return 1e12 + 1000*v
		}
		return v
	}, x)
	return x
}

func sampleOf(a, b *mat.Dense) *TargetSample {
	t := &TargetSample{Rows: new(mat.Dense), Units: []float64{1000, 1, 1, 1, 1, 1, 1, 1}}
	t.Rows.Stack(a, b)
	return t
}

func percentile(values []float64, percent int) float64 {
	return slices.Sorted(slices.Values(values))[percent*len(values)/100]
}

func TestNoveltyIsLowForUsualRowsAndKeepsTheOrderOfFarOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	rows := cloud(random, 500, 0, 1)
	for name, sample := range map[string]*TargetSample{"distinct": sampleOf(rows, cloud(random, 500, 0, 1)), "repeated": sampleOf(rows, rows)} {
		usual := sample.Novelty(cloud(random, 1000, 0, 1))
		if middle, high := percentile(usual, 50), percentile(usual, 90); middle < 0.1 || middle > 0.2 || high < 0.4 || high > 0.6 {
			t.Errorf("%s: usual rows have the median %v and the 90th percentile %v", name, middle, high)
		}
		last := 0.9
		for _, centre := range []float64{3, 10, 100, 1e4, 1e9, 1e300} {
			score := sample.Novelty(cloud(random, 1, centre, 0))[0]
			if !(last < score && score < 1) {
				t.Errorf("%s: a row at %v scores %v, after %v", name, centre, score, last)
			}
			last = score
		}
	}
}

func TestNoveltyAllowsForWhereTheTargetIsSparse(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	sample := sampleOf(cloud(random, 800, 0, 0.1), cloud(random, 200, 20, 2))
	// These lie nearer to the tight class than rows of the loose one lie to each other.
	strange, loose := sample.Novelty(cloud(random, 100, 0.8, 0.1)), sample.Novelty(cloud(random, 100, 20, 2))
	if percentile(strange, 5) <= percentile(loose, 95) {
		t.Errorf("new rows score from %v, and known ones up to %v", percentile(strange, 5), percentile(loose, 95))
	}
}

func TestNoveltyOfARowDependsOnNoOther(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	sample, x := sampleOf(cloud(random, 50, 0, 1), cloud(random, 50, 0, 1)), cloud(random, 200, 0, 1)
	for i, score := range sample.Novelty(x) {
		wantEqual(t, sample.Novelty(dense(x.RawRowView(i), 8)), []float64{score})
	}
}

func TestNoveltyAgainstOneRow(t *testing.T) {
	sample := &TargetSample{Rows: mat.NewDense(1, 1, []float64{5}), Units: []float64{2}}
	wantEqual(t, sample.Novelty(mat.NewDense(2, 1, []float64{5, 7})), []float64{0, 0.5})
}
