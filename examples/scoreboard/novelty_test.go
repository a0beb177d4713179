package main

import (
	"testing"

	"github.com/otstream/otstream/internal/testkit/rehearsal"
)

func TestAClassThatTheTargetLacksIsNovelOnceMapped(t *testing.T) {
	r := newRun(1)
	figures := r.heldOut(standard(rehearsal.NewBlobs(4, 8, 4, r.rng).Draw(1800, r.rng)), "2")
	if steady, mapped, known, strange := figures[0], figures[1], figures[3], figures[4]; steady < 0.99 || mapped < 0.99 || known > 0.3 || strange < 0.8 {
		t.Errorf("got the areas and medians %v", figures)
	}
}
