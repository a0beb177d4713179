package fit

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/holdout"
)

// pairs are the samples that have a complete row in both tables, or an even draw of them.
// Each array holds the source's and then the target's.
type pairs struct {
	// rows has a row for each pair: the mean of its replicates.
	rows [2]*mat.Dense
	// names are such as `id "c07"`, or `row 7`.
	names []string
	// found counts the pairs before the draw.
	found int
	// partnered tells, by a row's number in its table, whether it is in a pair.
	partnered [2][]bool
}

// A pairing reads the names of samples: the values of the id column, or else the rows' numbers.
type pairing struct {
	features codec.Features
	id       string
	seed     maphash.Seed
}

// A measurement is a complete row that names its sample.
type measurement struct {
	number int64
	id     string
	// sample stands for the name in eight bytes, so that many fit in memory.
	sample uint64
	values []float64
}

// scan visits a table's measurements, and returns the count of all its rows.
func (p pairing) scan(ctx context.Context, t *dataset.Table, visit func(measurement)) (count int64, _ error) {
	for piece, err := range t.Pieces() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return 0, err
		}
		e, rows, err := piece.Complete(p.features, "", p.id)
		if err != nil {
			return 0, err
		}
		if p.id != "" && rows.Keys == nil {
			return 0, fmt.Errorf("%w: %s has no column %q to pair its rows by", config.ErrInvalid, piece.Path, p.id)
		}
		for i, row := range e.Rows() {
			m := measurement{number: count + int64(row), values: rows.X.RawRowView(i)}
			if p.id == "" {
				m.sample = uint64(m.number)
			} else if m.id = rows.Keys[i]; m.id == "" {
				continue
			} else {
				m.sample = maphash.String(p.seed, m.id)
			}
			visit(m)
		}
		count += int64(piece.Rows())
	}
	return count, nil
}

// readPairs returns at least least pairs. It reads each table twice, so as to hold no more than the draw's values.
func readPairs(ctx context.Context, tables [2]*dataset.Table, features codec.Features, id string, least int) (pairs, error) {
	p := pairing{features, id, maphash.MakeSeed()}
	var counts [2]int64
	var firstIDs [2]string
	const inSource = -1
	order := map[uint64]int{} // a sample's place among the pairs
	var all pairs
	for side, t := range tables {
		var err error
		counts[side], err = p.scan(ctx, t, func(m measurement) {
			firstIDs[side] = cmp.Or(firstIDs[side], m.id)
			if side == 0 {
				order[m.sample] = inSource
			} else if order[m.sample] == inSource {
				order[m.sample] = all.found
				all.found++
			}
		})
		if err != nil {
			return all, err
		}
	}
	switch {
	case id == "" && counts[0] != counts[1]:
		return all, fmt.Errorf("--paired pairs rows by their order, but %s has %d rows and %s has %d (name the column of the samples' ids with --id)",
			tables[0].Name, counts[0], tables[1].Name, counts[1])
	case all.found < least && id == "":
		return all, fmt.Errorf("--paired needs %d pairs of complete rows, and the files have %d", least, all.found)
	case all.found < least:
		return all, fmt.Errorf("--paired needs %d ids with a complete row in both files, and there are %d (column %q starts with %.40q in the source and %.40q in the target)",
			least, all.found, id, firstIDs[0], firstIDs[1])
	}

	stride := 1 + (all.found-1)/dataset.Limit(features)
	all.names = make([]string, 1+(all.found-1)/stride)
	for side, t := range tables {
		means, replicates := mat.NewDense(len(all.names), features.Dims(), nil), make([]float64, len(all.names))
		all.rows[side], all.partnered[side] = means, make([]bool, counts[side])
		_, err := p.scan(ctx, t, func(m measurement) {
			place, known := order[m.sample]
			if !known || place == inSource || m.number >= counts[side] {
				return
			}
			if all.partnered[side][m.number] = true; place%stride != 0 {
				return
			}
			i := place / stride
			replicates[i]++
			for f, mean := range means.RawRowView(i) {
				means.Set(i, f, mean+(m.values[f]-mean)/replicates[i])
			}
			if all.names[i] == "" {
				all.names[i] = m.name()
			}
		})
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

func (m measurement) name() string {
	if m.id == "" {
		return fmt.Sprint("row ", m.number)
	}
	return fmt.Sprintf("id %.40q", m.id)
}

// unpaired returns a sample's rows that are in no pair. There may be none.
func (p pairs) unpaired(side int, s dataset.Sample) dataset.Sample {
	var kept []int
	var rest dataset.Sample
	for i, number := range s.Numbers {
		if number < int64(len(p.partnered[side])) && !p.partnered[side][number] {
			kept, rest.Numbers = append(kept, i), append(rest.Numbers, number)
		}
	}
	if kept != nil {
		rest.Rows = holdout.Pick(s.Rows, kept)
	}
	return rest
}
