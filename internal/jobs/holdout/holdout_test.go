package holdout

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/dataset"
)

func sample(seed uint64, rows int) dataset.Sample {
	random := rand.New(rand.NewPCG(seed, 0))
	s := dataset.Sample{Complete: int64(rows)}
	s.X = mat.NewDense(rows, 2, nil)
	for i := range rows {
		s.X.SetRow(i, []float64{1e9 + random.NormFloat64(), random.NormFloat64()})
		s.Labels, s.Numbers = append(s.Labels, strconv.Itoa(i)), append(s.Numbers, int64(i))
	}
	return s
}

func TestWithheldRowsAreExactlyThoseNotFitted(t *testing.T) {
	all := sample(1, 2000)
	fitted, note, err := Withhold(all, 0.25)
	if err != nil {
		t.Fatal(err)
	}
	for i, number := range fitted.Numbers {
		if fitted.Labels[i] != all.Labels[number] || !slices.Equal(fitted.X.RawRowView(i), all.X.RawRowView(int(number))) {
			t.Fatalf("row %d lost its number or label", i)
		}
	}
	order := rand.New(rand.NewPCG(2, 0)).Perm(2000)
	rows, status := Select(Pick(all.Rows, order).X, note)
	if status != Withheld || len(rows)+int(fitted.Complete) != 2000 || len(rows) < 440 || len(rows) > 560 {
		t.Fatalf("%d rows are %s, and %d fitted", len(rows), status, fitted.Complete)
	}
	for _, row := range rows {
		if slices.Contains(fitted.Numbers, int64(order[row])) {
			t.Fatalf("row %d was fitted", order[row])
		}
	}
}

func TestStatus(t *testing.T) {
	all := sample(1, 1000)
	_, note, _ := Withhold(all, 0)
	for name, c := range map[string]struct {
		x    *mat.Dense
		note string
		want Status
	}{
		"the same rows": {all.X, note, Fitted},
		"half of them":  {all.X.Slice(0, 500, 0, 2).(*mat.Dense), note, Fitted},
		"other rows":    {sample(2, 1000).X, note, Unseen},
		"no note":       {all.X, "", Unknown},
		"a cut note":    {all.X, note[:len(note)-2], Unknown},
	} {
		if rows, got := Select(c.x, c.note); got != c.want || len(rows) != c.x.RawMatrix().Rows {
			t.Errorf("%s: %d rows are %s", name, len(rows), got)
		}
	}
	if _, _, err := Withhold(sample(1, 1), 1-1e-9); err == nil {
		t.Error("a fit was left no rows")
	}
}

// The mark is bytes 4 to 7 of Python's sha256(struct.pack("<2d", 0, 1.5)).
func TestStoredNotesStillMatch(t *testing.T) {
	x := mat.NewDense(1, 2, []float64{math.Copysign(0, -1), 1.5})
	if _, status := Select(x, "1 fitted, 0 held out, marks 90365315"); status != Fitted {
		t.Errorf("the row is %s", status)
	}
}

func TestRowsOfFewValuesAreNotTakenForThoseOfTheFit(t *testing.T) {
	rounded := func(seed uint64) dataset.Sample {
		s := sample(seed, 1000)
		s.X.Apply(func(_, _ int, v float64) float64 { return math.Round(8 * v) }, s.X)
		return s
	}
	for share, want := range map[float64]Status{0: Unknown, 0.25: Withheld} {
		_, note, _ := Withhold(rounded(1), share)
		if rows, got := Select(rounded(2).X, note); got != want || len(rows) < 150 {
			t.Errorf("with %g held out, %d rows of another file are %s", share, len(rows), got)
		}
	}
	twice := sample(1, 1000)
	for i := range 300 {
		twice.X.SetRow(i, twice.X.RawRowView(999-i))
	}
	_, note, _ := Withhold(twice, 0)
	if _, got := Select(twice.X, note); got != Fitted {
		t.Errorf("the fit's own rows, of which some came twice, are %s", got)
	}
}
