package main

import (
	"math"
	"strings"
	"testing"

	"github.com/otstream/otstream/internal/testkit/rehearsal"
)

func TestALearnerThatMovesNothingIsUnderTheFloor(t *testing.T) {
	offsets := []suite{{"Offsets", func(r run) []task {
		rows := rehearsal.NewBlobs(4, 8, 2, r.rng).Draw(900, r.rng)
		return []task{r.faulty(rows, rehearsal.Fault{Offset: 5})}
	}, nearBest}}
	if err := newRun(1).score(offsets); err != nil {
		t.Errorf("the defaults: %v", err)
	}
	r := newRun(1)
	r.settings.Prior, r.settings.Pull = "identity", math.Inf(1)
	if err := r.score(offsets); err == nil || !strings.HasPrefix(err.Error(), "Offsets: ") {
		t.Errorf("the identity gave the error %v", err)
	}
}
