package minibatch_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/otstream/otstream/internal/testkit/seasons"
	"github.com/otstream/otstream/minibatch"
)

// steeredState is a fleet of one whose target has keys, and whose map is steered by late responses.
func steeredState(t *testing.T) state {
	w, s := seasons.New(5), minibatch.Defaults()
	draw := func(n int, gain float64) (rows minibatch.Rows) {
		rows.X, rows.Labels = w.Draw(n)
		rows.X = seasons.Read(rows.X, gain, 0)
		for i := range n {
			rows.Keys, rows.IDs = append(rows.Keys, strconv.Itoa(i%2)), append(rows.IDs, strconv.Itoa(i))
		}
		return rows
	}
	s.Response = true
	st := state{settings: s, ref: minibatch.NewReference(s, seasons.Features), learner: minibatch.NewLearner(s, seasons.Features, 0, nil)}
	st.ref.Add(draw(96, 1))
	for range 2 {
		st.learner.Admit(bare(draw(32, 1.4)))
		st.learner.Label(draw(6, 1.4), make([]int64, 6))
		st.guide, _ = st.refit(t, map[int]*minibatch.Summary{0: st.learner.Summary()})
	}
	return st
}

func TestTheSectionsOfKeysAndLateLabelsStillOpen(t *testing.T) {
	for name, tags := range map[string][]string{"reference": {"keys"}, "summary": {"late"}, "guide": {"late", "service"}} {
		if *update {
			if err := os.WriteFile(filepath.Join("testdata", name+"-steered-v1.bin"), encoded(t, steeredState(t).forms()[name]), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		v, data := blank(name), fixture(t, name+"-steered")
		if err := v.UnmarshalBinary(data); err != nil || !bytes.Equal(encoded(t, v), data) {
			t.Errorf("the %s does not round-trip: %v", name, err)
		}
		for _, tag := range tags {
			if !bytes.Contains(data, appendSized(nil, []byte(tag))) {
				t.Errorf("the %s has no section %s", name, tag)
			}
		}
	}
}
