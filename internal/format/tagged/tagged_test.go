package tagged_test

import (
	"slices"
	"testing"

	"github.com/otstream/otstream/internal/format/tagged"
)

func TestFieldsAreReadAsWrittenAndUnknownOnesSkipped(t *testing.T) {
	var w tagged.Writer
	w.Int(1, -7)
	w.Bytes(500, []byte("a later release's"))
	w.Flag(2, true)
	w.Floats(3, []float64{0.1, 1e300})
	w.Floats32(31, []float32{2.5})
	f, err := tagged.Parse(w)
	if err != nil {
		t.Fatal(err)
	}
	if f.Int(1) != -7 || !f.Flag(2) || !slices.Equal(f.Floats(3), []float64{0.1, 1e300}) || !slices.Equal(f.Floats32(31), []float32{2.5}) || f.Floats(4) != nil {
		t.Errorf("got %v", f)
	}
	if _, err := tagged.Parse(w[:len(w)-1]); err == nil {
		t.Error("a value that is cut short is read")
	}
}
