package codec

import (
	"math"
	"slices"
	"testing"
)

func TestBatchLabelsReadsEveryRowOfAColumn(t *testing.T) {
	batch, err := NewBatch(Values{Name: "Tray", Data: []float64{7, math.NaN(), 2.5}}, Values{Name: "x", Data: []float64{math.NaN(), 1, 2}})
	if err != nil {
		t.Fatal(err)
	}
	for column, want := range map[string][]string{"tray": {"7", "", "2.5"}, "absent": nil} {
		if got, err := batch.Labels(column); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", column, got, err, want)
		}
	}
}
