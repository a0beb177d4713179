package minibatch

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// bagScene is a target of four classes, and a source in which gains and
// cross-talk have moved them.
type bagScene struct {
	rng     *rand.Rand
	ref     *Reference
	learner *Learner
}

func newBagScene() *bagScene {
	s := &bagScene{rand.New(rand.NewPCG(1, 1)), NewReference(Defaults(), 4), NewLearner(Defaults(), 4, 0, nil)}
	s.ref.Add(s.draw(200, 0))
	s.learner.Admit(Rows{X: s.draw(120, 0.6).X})
	return s
}

func (s *bagScene) draw(n int, leak float64) Rows {
	rows := Rows{X: mat.NewDense(n, 4, nil)}
	for i := range n {
		class, x := s.rng.IntN(4), rows.X.RawRowView(i)
		x[class], x[(class+1)%4] = 4, 4*leak
		for f := range x {
			x[f] = (x[f]+0.3*s.rng.NormFloat64())*(1+leak*float64(f)) + 50*leak
		}
		rows.Labels = append(rows.Labels, strconv.Itoa(class))
	}
	return rows
}

func (s *bagScene) bags(count, size int) (bags []Bag, truth []Rows) {
	for range count {
		rows := s.draw(size, 0.6)
		bags, truth = append(bags, Bag{X: rows.X, Labels: shuffled(rows.Labels, s.rng)}), append(truth, rows)
	}
	return bags, truth
}

func (s *bagScene) match(t *testing.T, g *Guide, bags []Bag) []Rows {
	t.Helper()
	assigned, err := s.learner.MatchBags(t.Context(), s.ref, g, bags)
	if err != nil {
		t.Fatal(err)
	}
	return assigned
}

func (s *bagScene) guide(t *testing.T) *Guide {
	t.Helper()
	g, _, err := Refit(t.Context(), Defaults(), s.ref, map[int]*Summary{0: s.learner.Summary()}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestMatchBagsFindsEachRowsLabel(t *testing.T) {
	s := newBagScene()
	for _, g := range []*Guide{nil, s.guide(t)} {
		for _, shape := range [][2]int{{14, 4}, {1, 32}, {3, 1}} {
			bags, truth := s.bags(shape[0], shape[1])
			before := s.learner.Summary()
			if assigned := s.match(t, g, bags); !reflect.DeepEqual(assigned, truth) {
				t.Errorf("%d bags of %d, with a guide %t: got %v, want %v", shape[0], shape[1], g != nil, assigned, truth)
			}
			if !reflect.DeepEqual(before, s.learner.Summary()) {
				t.Error("matching changed the learner")
			}
		}
	}
}

func TestBagsCorrectAWrongMap(t *testing.T) {
	s := newBagScene()
	// This guide knows only rows that have not drifted, so it moves nothing.
	s.learner = NewLearner(Defaults(), 4, 0, nil)
	s.learner.Admit(Rows{X: s.draw(120, 0).X})
	g := s.guide(t)
	var bags []Bag
	var truth []string
	for range 24 {
		rows := s.draw(3, 0)
		for i, label := range rows.Labels {
			// Classes 0 and 1 each end up a little nearer to the other's old place.
			if x := rows.X.RawRowView(i); label == "0" {
				x[0], x[1], x[2] = x[0]-2.2, x[1]+2.2, x[2]-2
			} else if label == "1" {
				x[0], x[1], x[3] = x[0]+2.2, x[1]-2.2, x[3]-2
			}
		}
		bags, truth = append(bags, Bag{X: rows.X, Labels: shuffled(rows.Labels, s.rng)}), append(truth, rows.Labels...)
	}
	var alone, together []string
	for k, rows := range s.match(t, g, bags) {
		alone, together = append(alone, s.match(t, g, bags[k:k+1])[0].Labels...), append(together, rows.Labels...)
	}
	if slices.Equal(alone, truth) || !slices.Equal(together, truth) {
		t.Errorf("one by one the bags gave\n%v\nand together\n%v\nwant only the second to be\n%v", alone, together, truth)
	}
}

func TestMatchBagsWithLabelsOverAndShort(t *testing.T) {
	s := newBagScene()
	g, rows := s.guide(t), s.draw(40, 0.6)
	x := pick(rows.X, []int{slices.Index(rows.Labels, "2"), slices.Index(rows.Labels, "0"), slices.Index(rows.Labels, "3")})
	for given, want := range map[string]string{"0,1,2,3": "2,0,3", "3,2": "2,,3", "new,3,0": "new,0,3"} {
		if got := strings.Join(s.match(t, g, []Bag{{X: x, Labels: strings.Split(given, ",")}})[0].Labels, ","); got != want {
			t.Errorf("the labels %s were dealt as %s, want %s", given, got, want)
		}
	}
	if assigned := s.match(t, g, []Bag{{X: x}}); assigned[0].X != x || assigned[0].Labels != nil {
		t.Errorf("a bag without labels came back as %v", assigned)
	}
}

func TestMatchBagsBoundsItsWork(t *testing.T) {
	s := newBagScene()
	g := s.guide(t)
	bags, _ := s.bags(300, 8)
	if used := filter(s.match(t, g, bags), func(r Rows) bool { return r.Labels != nil }); len(used) != MaxBagRows/8 {
		t.Errorf("%d bags of 8 were matched", len(used))
	}
	large, _ := s.bags(1, MaxBagRows+1)
	if _, err := s.learner.MatchBags(t.Context(), s.ref, g, large); err == nil || !strings.Contains(err.Error(), "the limit is 1024") {
		t.Errorf("a large bag gave %v", err)
	}
	unlabelled := NewReference(Defaults(), 4)
	unlabelled.Add(Rows{X: s.draw(50, 0).X})
	if _, err := s.learner.MatchBags(t.Context(), unlabelled, g, bags); err == nil || !strings.Contains(err.Error(), "a target with labels") {
		t.Errorf("an unlabelled target gave %v", err)
	}
}
