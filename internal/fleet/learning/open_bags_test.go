package learning

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
)

// baggedRows reads rows written as bag:label. A row that ends in ! lacks a feature.
func baggedRows(text string) offeredRows {
	l := offeredRows{bags: new(BagColumns)}
	for i, field := range strings.Fields(text) {
		field, lost := strings.CutSuffix(field, "!")
		id, label, _ := strings.Cut(field, ":")
		l.bags.IDs, l.bags.Labels = append(l.bags.IDs, id), append(l.bags.Labels, label)
		if !lost {
			l.bags.complete = append(l.bags.complete, i)
		}
	}
	l.rows.X = mat.NewDense(len(l.bags.complete), 1, nil)
	return l
}

func TestABagIsHeldUntilItIsWhole(t *testing.T) {
	var s openBags
	start := time.Unix(1000, 0)
	expect := func(quietSince time.Time, rule closeRule, want ...string) {
		t.Helper()
		var got []string
		for _, bag := range s.take(100, quietSince, rule) {
			flaw, _, _ := strings.Cut(bag.flaw(), ",")
			got = append(got, strings.TrimSpace(fmt.Sprint(bag.id, " ", len(bag.values), bag.labels, " ", flaw)))
		}
		if !slices.Equal(got, want) {
			t.Errorf("closed %q, want %q", got, want)
		}
	}
	before := start.Add(-time.Second)

	if plain := s.hold(baggedRows("a:1 :7 b:2 a:3! :"), start); !slices.Equal(plain.Labels, []string{"7", ""}) {
		t.Errorf("the rows in no bag have the labels %q", plain.Labels)
	}
	s.hold(baggedRows("a:4 b:"), start)
	s.hold(offeredRows{rows: minibatch.Rows{X: mat.NewDense(99, 1, nil)}}, start)
	expect(before, closeWhole)
	s.hold(baggedRows("c:5"), start)
	expect(before, closeWhole, "a 2 [1 3 4]")
	expect(start, closeWhole, "b 2 [2]", "c 1 [5] it has one row")

	s.hold(baggedRows("a:1 a:2 d:3 d:4"), start)
	expect(before, closeAllButLast, "a 2 [1 2]")
	expect(before, closeAll, "d 2 [3 4] some of its rows may be missing")

	s.hold(baggedRows("e:1 e:2"), start)
	s.hold(offeredRows{skipped: 5}, start)
	expect(start, closeWhole, "e 2 [1 2] some of its rows may be missing")

	if plain := s.hold(baggedRows(strings.Repeat("f:1 ", 2000)), start); Count(plain) != 2000 || slices.Contains(plain.Labels, "1") {
		t.Errorf("%d rows of an overlarge bag went on at once, want all, unlabelled", Count(plain))
	}
}

func TestOpenBagsBoundTheirMemory(t *testing.T) {
	var s openBags
	l, now := baggedRows("a:1 b:1 a:1 b:1"), time.Now()
	l.rows.X = mat.NewDense(4, mostHeldValues/4, nil)
	if s.hold(l, now); len(s.take(100, now.Add(-time.Hour), closeWhole)) != 1 {
		t.Error("no bag closed to make room")
	}
}
