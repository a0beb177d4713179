package learning

import (
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
)

const (
	// mostHeldValues bounds the memory of a partition's open bags.
	mostHeldValues = 1 << 21
	// contextRows is how many rows of earlier bags help to match new ones.
	contextRows = 128
)

// An openBag is the rows of a bag that have come so far.
type openBag struct {
	id     string
	values []float64
	labels []string
	size   int // lost rows included
	// incomplete says that part of the bag is missing, so its labels may be other rows'.
	incomplete bool
	lastRow    int64
	lastTime   time.Time
}

// openBags keeps a partition's bagged rows from the learner until their bag is
// whole, since a bag may come in several messages. The zero value is empty.
type openBags struct {
	open     []*openBag // in order of arrival
	byID     map[string]*openBag
	rows     int64 // that have passed
	features int
	earlier  []minibatch.Bag // closed, newest first
}

// hold takes the bagged rows out of a message's, and returns the others.
func (s *openBags) hold(c offeredRows, now time.Time) minibatch.Rows {
	if c.skipped > 0 {
		defer s.skip(c.skipped)
	}
	if c.bags == nil {
		s.rows += int64(Count(c.rows))
		return c.rows
	}
	for i, id := range c.bags.IDs {
		s.rows++
		if id == "" {
			continue
		}
		bag := s.bag(id)
		bag.size, bag.lastRow, bag.lastTime = bag.size+1, s.rows, now
		if label := c.bags.Labels[i]; label != "" && bag.size <= minibatch.MaxBagRows {
			bag.labels = append(bag.labels, label)
		}
	}
	var plain minibatch.Rows
	var values []float64
	for k, i := range c.bags.complete {
		row, bag := c.rows.X.RawRowView(k), s.byID[c.bags.IDs[i]]
		if s.features = len(row); bag == nil {
			values, plain.Labels = append(values, row...), append(plain.Labels, c.bags.Labels[i])
		} else if bag.size > minibatch.MaxBagRows {
			values, plain.Labels = append(values, row...), append(plain.Labels, "")
		} else {
			bag.values = append(bag.values, row...)
		}
	}
	if values != nil {
		plain.X = mat.NewDense(len(plain.Labels), s.features, values)
	}
	return plain
}

func (s *openBags) bag(id string) *openBag {
	if s.byID == nil {
		s.byID = map[string]*openBag{}
	}
	if s.byID[id] == nil {
		s.byID[id] = &openBag{id: id}
		s.open = append(s.open, s.byID[id])
	}
	return s.byID[id]
}

// skip notes rows that were never offered, and may have been any open bag's.
func (s *openBags) skip(rows int) {
	s.rows += int64(rows)
	for _, bag := range s.open {
		bag.incomplete = true
	}
}

// A closeRule says which bags close before they are known to be whole.
type closeRule int

const (
	closeWhole      closeRule = iota
	closeAllButLast           // all bags close but that of the very last row
	closeAll                  // that one closes too, as incomplete
)

// take removes the bags that are whole: those that had their last row before the
// given time, or more than gap rows ago.
func (s *openBags) take(gap int, quietSince time.Time, rule closeRule) (closed []*openBag) {
	held := 0
	for _, bag := range s.open {
		if s.rows-bag.lastRow <= int64(gap) {
			held += len(bag.values) + len(bag.labels)
		}
	}
	if held > mostHeldValues {
		rule = max(rule, closeAllButLast)
	}
	s.open = slices.DeleteFunc(s.open, func(bag *openBag) bool {
		if s.rows-bag.lastRow <= int64(gap) && bag.lastTime.After(quietSince) && (rule == closeWhole || bag.lastRow == s.rows) {
			if rule < closeAll {
				return false
			}
			bag.incomplete = true
		}
		delete(s.byID, bag.id)
		closed = append(closed, bag)
		return true
	})
	return closed
}

// withEarlier returns new bags followed by a few earlier ones, and remembers them in turn.
func (s *openBags) withEarlier(bags []minibatch.Bag) []minibatch.Bag {
	all, rows := slices.Concat(bags, s.earlier), 0
	s.earlier = nil
	for _, bag := range all {
		if n := bag.X.RawMatrix().Rows; bag.Labels != nil && rows+n <= contextRows {
			s.earlier, rows = append(s.earlier, bag), rows+n
		}
	}
	return all
}

// flaw says why a bag's labels cannot be trusted, or is empty.
func (b *openBag) flaw() string {
	switch {
	case b.incomplete:
		return "some of its rows may be missing"
	case b.size == 1:
		return "it has one row, so the others are in another partition or came too late (key messages by bag, or raise bag_gap and bag_wait)"
	case b.size > minibatch.MaxBagRows:
		return "it has more than 1,024 rows"
	}
	return ""
}
