package pipeline

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/state"
	"github.com/otstream/otstream/minibatch"
)

const (
	// bagGap is how many rows of a partition may pass between two of one bag.
	bagGap = 1024
	// mostHeldValues bounds the memory of a partition's open bags.
	mostHeldValues = 1 << 21
	// recalledRows is how many rows of earlier bags help to match new ones.
	recalledRows = 128
)

// bagColumns is the bag and the label of every row of a batch. A row that lacks
// a feature is among them, since the label beside it may be another row's.
type bagColumns struct {
	ids, labels []string
	complete    []int // the rows that have every feature
}

func (c *bagColumns) bytes() int {
	if c == nil {
		return 0
	}
	return 40 * len(c.ids) // two strings and an index
}

// readBags returns nil for a batch without bags.
func readBags(cfg config.Config, batch *codec.Batch) (*bagColumns, error) {
	if cfg.Bag == "" {
		return nil, nil
	}
	ids, err := batch.Labels(cfg.Bag)
	if err != nil || !slices.ContainsFunc(ids, func(id string) bool { return id != "" }) {
		return nil, err
	}
	labels, err := batch.Labels(cfg.Label)
	if labels == nil {
		labels = make([]string, len(ids))
	}
	return &bagColumns{ids: ids, labels: labels}, err
}

// bagIsAmong says whether a fleet that started without bags took their column for a feature.
func bagIsAmong(features codec.Features, cfg config.Config) bool {
	return slices.ContainsFunc(features, func(c codec.Column) bool { return strings.EqualFold(c.Name, cfg.Bag) })
}

// withBags adds a message's bags to its lesson.
func (d *delivery) withBags(l lesson, batch *codec.Batch, input *codec.Extraction) lesson {
	var err error
	if l.bags, err = readBags(d.cfg, batch); err != nil {
		d.log.Warn("a message's labels go unused, since its bags cannot be read", zap.Error(err))
		l.rows.Labels, l.bags = nil, nil
	} else if l.bags != nil {
		l.bags.complete = input.Rows()
	}
	return l
}

// A heldBag is the rows of a bag that have come so far.
type heldBag struct {
	id     string
	values []float64
	labels []string
	size   int // lost rows included
	// cut says that part of the bag is missing, so its labels may be other rows'.
	cut      bool
	lastRow  int64
	lastTime time.Time
}

// A bagShelf keeps a partition's bagged rows from the learner until their bag is
// whole, since a bag may come in several messages. The zero value is empty.
type bagShelf struct {
	open     []*heldBag // in order of arrival
	byID     map[string]*heldBag
	rows     int64 // that have passed
	features int
	recalled []minibatch.Bag // closed, newest first
}

// hold takes the bagged rows out of a lesson, and returns the others.
func (s *bagShelf) hold(l lesson, now time.Time) minibatch.Rows {
	if l.skipped > 0 {
		defer s.skip(l.skipped)
	}
	if l.bags == nil {
		s.rows += int64(rowCount(l.rows))
		return l.rows
	}
	for i, id := range l.bags.ids {
		s.rows++
		if id == "" {
			continue
		}
		bag := s.bag(id)
		bag.size, bag.lastRow, bag.lastTime = bag.size+1, s.rows, now
		if label := l.bags.labels[i]; label != "" && bag.size <= minibatch.MaxBagRows {
			bag.labels = append(bag.labels, label)
		}
	}
	var plain minibatch.Rows
	var values []float64
	for k, i := range l.bags.complete {
		row, bag := l.rows.X.RawRowView(k), s.byID[l.bags.ids[i]]
		if s.features = len(row); bag == nil {
			values, plain.Labels = append(values, row...), append(plain.Labels, l.bags.labels[i])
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

func (s *bagShelf) bag(id string) *heldBag {
	if s.byID == nil {
		s.byID = map[string]*heldBag{}
	}
	if s.byID[id] == nil {
		s.byID[id] = &heldBag{id: id}
		s.open = append(s.open, s.byID[id])
	}
	return s.byID[id]
}

// skip notes rows that never reached the shelf, and may have been any open bag's.
func (s *bagShelf) skip(rows int) {
	s.rows += int64(rows)
	for _, bag := range s.open {
		bag.cut = true
	}
}

// A bagHurry says why bags cannot wait for more rows.
type bagHurry int

const (
	noHurry  bagHurry = iota
	soon              // all bags close but that of the very last row
	lastCall          // that one closes too, as cut
)

// take removes the bags that are whole: those that had their last row before the
// given time, or more than bagGap rows ago.
func (s *bagShelf) take(quietSince time.Time, hurry bagHurry) (closed []*heldBag) {
	held := 0
	for _, bag := range s.open {
		if s.rows-bag.lastRow <= bagGap {
			held += len(bag.values) + len(bag.labels)
		}
	}
	if held > mostHeldValues {
		hurry = max(hurry, soon)
	}
	s.open = slices.DeleteFunc(s.open, func(bag *heldBag) bool {
		if s.rows-bag.lastRow <= bagGap && bag.lastTime.After(quietSince) && (hurry == noHurry || bag.lastRow == s.rows) {
			if hurry < lastCall {
				return false
			}
			bag.cut = true
		}
		delete(s.byID, bag.id)
		closed = append(closed, bag)
		return true
	})
	return closed
}

// recall returns new bags followed by a few earlier ones, and remembers them in turn.
func (s *bagShelf) recall(bags []minibatch.Bag) []minibatch.Bag {
	all, rows := slices.Concat(bags, s.recalled), 0
	s.recalled = nil
	for _, bag := range all {
		if n := bag.X.RawMatrix().Rows; bag.Labels != nil && rows+n <= recalledRows {
			s.recalled, rows = append(s.recalled, bag), rows+n
		}
	}
	return all
}

// flaw says why a bag's labels cannot be trusted, or is empty.
func (b *heldBag) flaw() string {
	switch {
	case b.cut:
		return "some of its rows may be missing"
	case b.size == 1:
		return "it has one row, so the others are in another partition or came too late (key messages by bag, or raise bag_wait)"
	case b.size > minibatch.MaxBagRows:
		return "it has more than 1,024 rows"
	}
	return ""
}

// admitBags matches the bags that are whole, and hands their rows to the learner.
func (l *learning) admitBags(ctx context.Context, view *state.View, mail mail) error {
	if l.learner == nil || len(l.shelf.open) == 0 {
		return nil
	}
	hurry := noHurry
	if mail.closed {
		hurry = lastCall
	} else if len(mail.flushes) > 0 && !view.Guide().Found() {
		hurry = soon // the first model should have the labels
	}
	var bags []minibatch.Bag
	for _, held := range l.shelf.take(time.Now().Add(-l.cfg.BagWait), hurry) {
		if flaw := held.flaw(); flaw != "" && held.labels != nil {
			l.log.Warn("a bag's labels go unused", zap.String("bag", held.id[:min(len(held.id), 100)]), zap.String("reason", flaw))
			held.labels = nil
		}
		if d := l.shelf.features; held.values != nil {
			bags = append(bags, minibatch.Bag{X: mat.NewDense(len(held.values)/d, d, held.values), Labels: held.labels})
		}
	}
	if bags == nil {
		return nil
	}
	guide, err := state.Payload[minibatch.Guide](view.Guide())
	if err != nil {
		return err
	}
	reference, err := state.Payload[minibatch.Reference](view.Reference())
	if err != nil {
		return err
	}
	dealt, err := l.learner.MatchBags(ctx, reference, guide, l.shelf.recall(bags))
	if err != nil && ctx.Err() == nil {
		l.log.Warn("bags could not be matched, so their labels go unused", zap.Error(err))
	}
	for k, bag := range bags {
		rows := minibatch.Rows{X: bag.X}
		if err == nil {
			rows = dealt[k]
		}
		l.learner.Admit(rows)
		l.unreported += rowCount(rows)
	}
	return nil
}
