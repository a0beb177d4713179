package recent

import (
	"testing"
	"time"
)

func TestABurstOfWorkIsFreeAndMoreIsPaidForByRest(t *testing.T) {
	var p pace
	if p.wait() > 0 {
		t.Error("the first piece must wait")
	}
	if p.worked(time.Now().Add(-50 * time.Millisecond)); p.wait() > 0 {
		t.Errorf("a twentieth of a second brings a rest of %v", p.wait())
	}
	if p.worked(time.Now().Add(-time.Second)); p.wait() < time.Minute {
		t.Errorf("a second brings a rest of only %v", p.wait())
	}
}
