package minibatch_test

import (
	"testing"

	"github.com/otstream/otstream/minibatch"
)

func TestADriverCouplesTheWarmupsRowsOnceItHasAGuide(t *testing.T) {
	w, s := newWorld(1), minibatch.Defaults()
	splits := 0
	d := minibatch.Driver{Settings: s, Reference: minibatch.NewReference(s, 16), OnSplit: func(error) { splits++ }}
	learner := minibatch.NewLearner(s, 16, 0, nil)
	learner.Admit(bare(w.draw(600)))
	if _, err := d.Round(t.Context(), learner); err == nil || d.Guide != nil {
		t.Fatalf("with no target, got %v and a guide", err)
	}
	d.Reference.Add(w.target)
	if report := must(d.Round(t.Context(), learner)); !report.Published || splits != 0 {
		t.Fatalf("the warm-up gave %+v after %d splits", report, splits)
	}
	if _, learned, _ := must(d.Summarise(t.Context(), learner)).Counts(); learned != 600 || splits != 3 {
		t.Errorf("%d rows were learned in %d splits, want 600 in 3", learned, splits)
	}

	other := minibatch.NewLearner(s, 2, 0, nil)
	if _, err := d.Summarise(t.Context(), other); err != nil || splits != 4 {
		t.Errorf("a failed split gave %v, and is one of %d", err, splits)
	}
	d.OnSplit = nil
	if _, err := d.Summarise(t.Context(), other); err == nil {
		t.Error("with nobody to tell, a failed split is not returned")
	}
}
