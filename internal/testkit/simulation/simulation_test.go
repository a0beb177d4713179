package simulation

import (
	"flag"
	"fmt"
	"strings"
	"testing"
)

var (
	fleets = flag.Int("fleets", 400, "how many fleets to simulate")
	seed   = flag.Int("seed", -1, "the one fleet to simulate, with all that happens in it")
)

func TestFleets(t *testing.T) {
	if *seed >= 0 {
		if err := Run(uint64(*seed), func(format string, args ...any) { fmt.Fprintf(t.Output(), format+"\n", args...) }); err != nil {
			t.Error(err)
		}
		return
	}
	const mostFailures = 10
	for n, failures := 0, 0; n < *fleets && failures < mostFailures; n++ {
		if err := Run(uint64(n), nil); err != nil {
			t.Error(err)
			failures++
		}
	}
}

func TestASeedGivesOneRun(t *testing.T) {
	trace := func(seed uint64) string {
		var all strings.Builder
		if err := Run(seed, func(format string, args ...any) { fmt.Fprintf(&all, format, args...) }); err != nil {
			t.Error(err)
		}
		return all.String()
	}
	for seed := range uint64(10) {
		if first := trace(seed); first != trace(seed) || first == trace(seed+1) {
			t.Errorf("seed %d does not give a run of its own", seed)
		}
	}
}
