package main

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestBagsOfEightNearFullSupervisionOnDigits(t *testing.T) {
	files := digitFiles()
	if files == nil || testing.Short() {
		t.Skip("needs the digits in OTSTREAM_DATA, and no -short")
	}
	var full, matched, asGiven float64
	for _, file := range files {
		all, err := readTable(file)
		if err != nil {
			t.Fatal(err)
		}
		full += mustScoreBags(t, all, 1).matched / 2
		score := mustScoreBags(t, all, 8)
		matched, asGiven = matched+score.matched/2, asGiven+score.asGiven/2
	}
	t.Logf("full supervision %.1f, bags of 8 %.1f, labels as given %.1f", full, matched, asGiven)
	if full < 90 || matched < full-3 || matched < asGiven+30 {
		t.Error("bags fall short")
	}
}

func mustScoreBags(t *testing.T, all table, size int) bagScore {
	t.Helper()
	score, err := scoreBags(t.Context(), all, size, 0)
	if err != nil {
		t.Fatal(err)
	}
	return score
}

func TestBagsSeparateGaussianClasses(t *testing.T) {
	rng, all := rand.New(rand.NewPCG(1, 1)), table{x: mat.NewDense(500, 24, nil), kinds: 6}
	for range 500 {
		all.classes = append(all.classes, rng.IntN(all.kinds))
	}
	all.x.Apply(func(i, j int, _ float64) float64 {
		if j%all.kinds == all.classes[i] {
			return 2 + rng.NormFloat64()
		}
		return rng.NormFloat64()
	}, all.x)
	if score := mustScoreBags(t, all, 16); score.matched < 90 || score.asGiven > 70 {
		t.Errorf("got %+v", score)
	}
}

func TestAlignmentBeatsPositionWiseCrossEntropy(t *testing.T) {
	score := func(objective sequenceLoss, gumbel bool) float64 {
		accuracy, err := scoreSequences(t.Context(), 48, 0.1, objective, gumbel, 0)
		if err != nil {
			t.Fatal(err)
		}
		return accuracy
	}
	if base, plain, noisy := score(positionWise, false), score(aligned, false), score(aligned, true); min(plain, noisy) < base+20 {
		t.Errorf("position-wise %.1f, alignment %.1f, with Gumbel %.1f", base, plain, noisy)
	}
}

func TestBadCallsNameTheCause(t *testing.T) {
	for argument, want := range map[string]string{"--seeds=0": "at least 1", "absent.parquet": "absent.parquet"} {
		cmd := command()
		cmd.SetErr(io.Discard)
		cmd.SetArgs([]string{argument})
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", argument, err, want)
		}
	}
}
