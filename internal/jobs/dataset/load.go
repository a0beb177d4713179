package dataset

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/minibatch"
)

// A Sample is a table's complete rows in their order, or an even draw of them.
type Sample struct {
	minibatch.Rows
	// Numbers holds each row's number in the table, from 0.
	Numbers []int64
	// Complete and Incomplete count the table's rows. Cause is the first fault.
	Complete, Incomplete int64
	Cause                string
}

// MostValues bounds the memory of a draw.
const MostValues = 1 << 24

// Limit is how many rows a fit draws. An evaluation draws as many, so that the
// same seed finds the rows that the fit used and those that it withheld.
func Limit(features codec.Features) int {
	const leastRows, mostRows = 1 << 12, 1 << 18
	return min(mostRows, max(leastRows, MostValues/features.Dims()))
}

// Load reads at most limit labelled rows and as many others, so that a few
// labels in a large file all count.
func Load(t *Table, features codec.Features, label string, limit int, seed uint64) (Sample, error) {
	var s Sample
	random := rand.New(rand.NewPCG(seed, 0))
	labelled, unlabelled := reservoir{limit: limit, random: random}, reservoir{limit: limit, random: random}
	for batch, err := range t.Pieces() {
		if err != nil {
			return s, err
		}
		e, err := batch.Extract(features, label)
		if err != nil {
			return s, err
		}
		x, labels := e.Complete()
		numbers := e.Rows()
		for i, number := range numbers {
			r := row{number: s.Complete + s.Incomplete + int64(number), values: x.RawRowView(i)}
			if labels != nil && labels[i] != "" {
				r.label = labels[i]
				labelled.offer(r)
			} else {
				unlabelled.offer(r)
			}
		}
		s.Complete += int64(len(numbers))
		s.Incomplete += int64(batch.Rows() - len(numbers))
		s.Cause = cmp.Or(s.Cause, batch.Locate(e.Cause()))
	}
	if s.Complete == 0 {
		return s, t.NoRows(s.Cause)
	}
	rows := slices.Concat(labelled.rows, unlabelled.rows)
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.number, b.number) })
	s.X = mat.NewDense(len(rows), features.Dims(), nil)
	for i, r := range rows {
		s.X.SetRow(i, r.values)
		s.Numbers = append(s.Numbers, r.number)
		if len(labelled.rows) > 0 {
			s.Labels = append(s.Labels, r.label)
		}
	}
	return s, nil
}

type row struct {
	number int64
	label  string
	values []float64
}

// A reservoir keeps a uniform draw of the rows offered (Vitter's algorithm R).
type reservoir struct {
	limit  int
	random *rand.Rand
	seen   int64
	rows   []row
}

func (r *reservoir) offer(next row) {
	r.seen++
	if len(r.rows) < r.limit {
		next.values = slices.Clone(next.values)
		r.rows = append(r.rows, next)
	} else if slot := r.random.Int64N(r.seen); slot < int64(r.limit) {
		next.values = append(r.rows[slot].values[:0], next.values...)
		r.rows[slot] = next
	}
}
