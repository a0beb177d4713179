package recent

import (
	"testing"
	"time"
)

func TestABurstOfWorkIsFreeAndMoreIsPaidForByRest(t *testing.T) {
	var p Pace
	if p.Wait() > 0 {
		t.Error("the first piece must wait")
	}
	if p.Worked(time.Now().Add(-50 * time.Millisecond)); p.Wait() > 0 {
		t.Errorf("a twentieth of a second brings a rest of %v", p.Wait())
	}
	if p.Worked(time.Now().Add(-time.Second)); p.Wait() < time.Minute {
		t.Errorf("a second brings a rest of only %v", p.Wait())
	}
}
