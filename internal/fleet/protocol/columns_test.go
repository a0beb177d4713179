package protocol

import (
	"testing"

	"github.com/otstream/otstream/codec"
)

func TestAFieldIsAColumnIfOneValueInTenIsANumber(t *testing.T) {
	var set ColumnSet
	set.AddNumber(codec.Column{Name: "x"}, 1.5)
	for others := 1; others <= 10; others++ {
		if set.AddOther("x"); len(set.Columns()) != 1-others/10 || len(set.Others()) != others/10 {
			t.Errorf("beside %d other values, a number gives %v", others, set.Columns())
		}
	}
}

func TestEventsAreATimeIfABatchOfThemIs(t *testing.T) {
	for _, fallsAt := range []int{firstValues - 1, firstValues} {
		var set ColumnSet
		values := make([]float64, 2*firstValues)
		for i := range values {
			values[i] = float64(i % fallsAt)
			set.AddNumber(codec.Column{Name: "elapsed"}, values[i])
		}
		batch, _ := codec.NewBatch(codec.Values{Name: "elapsed", Data: values})
		if got, want := set.Columns()[0], batch.Columns()[0]; got != want || (got.Caveat != "") != (fallsAt == firstValues) {
			t.Errorf("with a fall at row %d, events give %+v and a batch %+v", fallsAt, got, want)
		}
	}
}
