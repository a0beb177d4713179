package dataset

import (
	"fmt"
	"math/rand/v2"
	"sort"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/minibatch"
)

// recordKey is the name by which a worker takes keys from Kafka's records.
const recordKey = "_key"

// Keying says where the piece's keys are: in the named column, or else in the name of a folder such as device=7.
func (p Piece) Keying(column string) (*codec.Keying, error) {
	named := func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(column)) }
	if p.Has(column) {
		return &codec.Keying{Column: column}, nil
	}
	for _, k := range p.folders {
		if named(k.name) {
			// It is spelled as it would be in a column. One column of text cannot fail.
			batch, _ := codec.NewBatch(codec.Values{Name: column, Data: []string{k.value}})
			spelled, err := batch.Keys(column)
			return &codec.Keying{Key: spelled[0]}, err
		}
	}
	if column == recordKey {
		return nil, fmt.Errorf("%s has no column %q, and a file has no record keys (name the column of its keys with --by)", p.Path, column)
	}
	return nil, fmt.Errorf("%s has no column %q to take the keys from (name another with --by)", p.Path, column)
}

// A stratum is the labelled rows of a key, or its others.
type stratum struct {
	key      string
	labelled bool
}

// keyedLimit is how many rows ByKey draws: four times as many as Even, if they take at most twice MostValues.
func (d Draw) keyedLimit() int { return min(4*d.Limit, max(d.Limit, 2*MostValues/d.Features.Dims())) }

// ByKey returns rows for what is done key by key, given the result of Even. In an even draw of a
// large table a quiet key has few rows or none, so this reads the table again, and takes
// equally many from each stratum, or all of a smaller one.
func (d Draw) ByKey(t *Table, even Sample) (minibatch.Rows, error) {
	if int64(len(even.Numbers)) == even.Complete {
		return even.Rows, nil
	}
	type need struct{ wanted, left int64 }
	needs, most, total := make(map[stratum]*need, len(even.strata)), share(even.strata, d.keyedLimit()), 0
	for s, count := range even.strata {
		needs[s], total = &need{min(most, count), count}, total+int(min(most, count))
	}
	random, values := rand.New(rand.NewPCG(d.Seed, 2)), make([]float64, 0, total*d.Features.Dims())
	var drawn minibatch.Rows
	_, err := d.scan(t, func(r row) {
		n := needs[stratum{r.key, r.label != ""}]
		if n == nil || n.wanted == 0 {
			return
		}
		// Knuth's selection sampling.
		if random.Int64N(n.left) < n.wanted {
			values, drawn.Keys, drawn.Labels = append(values, r.values...), append(drawn.Keys, r.key), append(drawn.Labels, r.label)
			n.wanted--
		}
		n.left--
	})
	if err != nil {
		return drawn, err
	}
	if len(drawn.Keys) < total {
		return drawn, fmt.Errorf("%s changed while it was read", t.Name)
	}
	if drawn.X = mat.NewDense(total, d.Features.Dims(), values); even.Labels == nil {
		drawn.Labels = nil
	}
	return drawn, nil
}

// share returns the most rows that each stratum may have, if all are to fit a limit.
func share(strata map[stratum]int64, limit int) int64 {
	return int64(sort.Search(limit, func(most int) bool {
		var total int64
		for _, count := range strata {
			total += min(count, int64(most+1))
		}
		return total > int64(limit)
	}))
}
