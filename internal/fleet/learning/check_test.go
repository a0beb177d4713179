package learning

import "testing"

func TestALateLabelsAgeLeavesOutTheSteadyRows(t *testing.T) {
	var g gaps
	g.offer(50)
	g.pass(600)
	g.pass(400)
	g.offer(30)
	g.pass(200)
	for last, want := range map[int64]int64{150: 0, 210: 10, 1230: 30, 1250: 50} {
		if got := g.offeredAmong(last); got != want {
			t.Errorf("of the last %d rows %d were offered, want %d", last, got, want)
		}
	}
	for range 2 * mostGaps {
		g.offer(1)
		g.pass(1)
	}
	if len(g) != mostGaps {
		t.Errorf("%d gaps are kept", len(g))
	}
}
