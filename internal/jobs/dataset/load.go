package dataset

import (
	"cmp"
	"fmt"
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

	strata map[stratum]int64 // the complete rows of each, if the draw needed keys
}

// MostValues bounds the memory of a draw.
const MostValues = 1 << 24

// Limit is how many rows a fit draws. An evaluation draws as many, so that the
// same seed finds the rows that the fit used and those that it withheld.
func Limit(features codec.Features) int {
	const leastRows, mostRows = 1 << 12, 1 << 18
	return min(mostRows, max(leastRows, MostValues/features.Dims()))
}

// A Draw says how a table is sampled.
type Draw struct {
	Features codec.Features
	// Label and By name the columns of labels and keys, or are empty.
	Label, By string
	// NeedsKeys makes a file without By an error. Otherwise its rows have the null key.
	NeedsKeys bool
	Limit     int
	Seed      uint64
}

// Load is Draw.Even for rows without keys.
func Load(t *Table, features codec.Features, label string, limit int, seed uint64) (Sample, error) {
	return Draw{Features: features, Label: label, Limit: limit, Seed: seed}.Even(t)
}

// Even reads at most Limit labelled rows and as many others, so that a few
// labels in a large file all count.
func (d Draw) Even(t *Table) (Sample, error) {
	random := rand.New(rand.NewPCG(d.Seed, 0))
	labelled, unlabelled := reservoir{limit: d.Limit, random: random}, reservoir{limit: d.Limit, random: random}
	strata, mostStrata := map[stratum]int64{}, d.keyedLimit()
	s, err := d.scan(t, func(r row) {
		if r.label != "" {
			labelled.offer(r)
		} else {
			unlabelled.offer(r)
		}
		if d.NeedsKeys && len(strata) <= mostStrata {
			strata[stratum{r.key, r.label != ""}]++
		}
	})
	if err != nil {
		return s, err
	}
	if s.strata = strata; len(strata) > mostStrata {
		return s, fmt.Errorf("%s has too many keys in column %q to draw a row of each, as at most %d rows are drawn (is it an id of the row?)", t.Name, d.By, mostStrata)
	}
	rows := slices.Concat(labelled.rows, unlabelled.rows)
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.number, b.number) })
	s.X = mat.NewDense(len(rows), d.Features.Dims(), nil)
	for i, r := range rows {
		s.X.SetRow(i, r.values)
		s.Numbers = append(s.Numbers, r.number)
		if len(labelled.rows) > 0 {
			s.Labels = append(s.Labels, r.label)
		}
		if d.By != "" {
			s.Keys = append(s.Keys, r.key)
		}
	}
	return s, nil
}

// scan visits each complete row, and returns a sample that has only the counts.
func (d Draw) scan(t *Table, visit func(row)) (s Sample, _ error) {
	for p, err := range t.Pieces() {
		if err == nil && d.NeedsKeys {
			_, err = p.Keying(d.By)
		}
		if err != nil {
			return s, err
		}
		e, rows, err := p.Complete(d.Features, d.Label, d.By)
		if err != nil {
			return s, err
		}
		numbers := e.Rows()
		for i, number := range numbers {
			r := row{number: s.Complete + s.Incomplete + int64(number), values: rows.X.RawRowView(i)}
			if rows.Labels != nil {
				r.label = rows.Labels[i]
			}
			if rows.Keys != nil {
				r.key = rows.Keys[i]
			}
			visit(r)
		}
		s.Complete += int64(len(numbers))
		s.Incomplete += int64(p.Rows() - len(numbers))
		s.Cause = cmp.Or(s.Cause, p.Locate(e.Cause()))
	}
	if s.Complete == 0 {
		return s, t.NoRows(s.Cause)
	}
	return s, nil
}

type row struct {
	number     int64
	label, key string
	values     []float64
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
