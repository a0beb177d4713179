package learning

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLearningRestsOnlyWhileMappingIsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := NewCPUBudget(2, time.Minute)
		first, second := shared.Reporter(), shared.Reporter()
		for _, c := range []struct {
			first, second bool
			work, rest    time.Duration
		}{
			{false, false, time.Second, 0},
			{true, true, time.Second, restFactor * time.Second},
			{false, true, time.Hour, time.Minute},
			{false, false, time.Second, 0},
		} {
			first(c.first)
			second(c.second)
			turn := func(work time.Duration) {
				end, err := shared.Take(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				time.Sleep(work)
				end()
			}
			turn(c.work)
			ended := time.Now()
			if turn(0); time.Since(ended) != c.rest {
				t.Errorf("%+v: the next turn came after %v", c, time.Since(ended))
			}
		}
	})
}
