package protocol

import "testing"

func TestATransactionGrowsOnlyWhileItIsQuick(t *testing.T) {
	s := newScript(t, 1).tracking()
	s.settings.ExactlyOnce, s.settings.MapOnly = true, true
	p := s.mapping(fetched(0, 2000)) // of 1,000 bytes each
	for _, c := range []struct {
		lastTook Millis
		want     string
	}{
		{0, "publish 0-65, commit 66"},
		{100, "publish 66-197, commit 198"},
		{100, "publish 198-460, commit 461"},
		{2 * Second, "publish 461-723, commit 724"},
		{5 * Second, "publish 724-789, commit 790"},
	} {
		s.Now += c.lastTook
		s.step(p, c.want)
	}
}
