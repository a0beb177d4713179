package minibatch

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// MaxFeatures is the most features that can be learned or stored.
const MaxFeatures = 4096

func checkFeatures(n int) error {
	if n > MaxFeatures {
		return fmt.Errorf("there are %d features, and mini-batch learning takes at most %d: choose fewer, or reduce them first", n, MaxFeatures)
	}
	return nil
}

// maxLabelBytes bounds a label in the samples. A longer one is cut and given a hash of the whole.
const maxLabelBytes = 200

// Rows is a batch of finite raw values, one row per observation.
type Rows struct {
	X *mat.Dense
	// Labels is nil, or has one entry per row, with "" for an unlabelled row.
	Labels []string
	// Keys is nil, or names each row's device, with "" for none. Only a Reference reads it.
	Keys []string
	// IDs is nil, or names each row, with "" for none. Only Learner.Label reads it.
	IDs []string
}

func (r Rows) count() int {
	if r.X == nil || r.X.IsEmpty() {
		return 0
	}
	return r.X.RawMatrix().Rows
}

// mustHave panics unless r is empty or has the given number of features.
func (r Rows) mustHave(features int) {
	n := r.count()
	wrongLabels := r.Labels != nil && len(r.Labels) != n || r.Keys != nil && len(r.Keys) != n || r.IDs != nil && len(r.IDs) != n
	wrongShape := n > 0 && (r.X.RawMatrix().Cols != features || wrongLabels)
	if wrongShape {
		panic(mat.ErrShape)
	}
}

func (r Rows) label(i int) string { return shortened(r.Labels, i) }

// shortened returns entry i of labels or keys, which may be nil.
func shortened(names []string, i int) string {
	if names == nil {
		return ""
	}
	label := names[i]
	if len(label) <= maxLabelBytes {
		return label
	}
	return fmt.Sprintf("%s~%016x", label[:maxLabelBytes-17], hashText(label))
}

// row is one sampled row. Its values are never changed, so samples share them.
type row struct {
	x     []float64
	label string
	key   string // only in a reference
	// time is the row's number in its partition, or in a pool the fleet's clock at its arrival.
	time float64
	// priority is a random draw, and a full sample keeps the rows of lowest priority, as
	// in priority sampling (Duffield, Lund and Thorup, 2007).
	priority float64
	// weight is the number of admitted rows that this one stands for.
	weight float64
	// heldOut rows are never coupled, so a map can be validated on them.
	heldOut bool
	// readAhead rows were read for the warm-up, and will be admitted again.
	readAhead bool
	// lateID is a hash of the id and the values of a row whose label came late, and otherwise 0.
	lateID uint64
}

// id is a hash of the row's values.
func (r row) id() (sum uint64) {
	for _, v := range r.x {
		sum = (sum ^ math.Float64bits(v)) * 0x9e3779b97f4a7c15
		sum ^= sum >> 29
	}
	return sum
}

// matrix copies the values of at least one row.
func matrix(rows []row) *mat.Dense {
	return matrixTo(mat.NewDense(len(rows), len(rows[0].x), nil), rows)
}

func matrixTo(m *mat.Dense, rows []row) *mat.Dense {
	for i, r := range rows {
		copy(m.RawRowView(i), r.x)
	}
	return m
}

// column returns one feature of the rows, in dst's memory if that is large enough.
func column(dst []float64, rows []row, f int) []float64 {
	dst = slices.Grow(dst[:0], len(rows))[:len(rows)]
	for i, r := range rows {
		dst[i] = r.x[f]
	}
	return dst
}

// pick copies the given rows of m, of which there is at least one.
func pick(m *mat.Dense, index []int) *mat.Dense {
	return pickTo(mat.NewDense(len(index), m.RawMatrix().Cols, nil), m, index)
}

func pickTo(out, m *mat.Dense, index []int) *mat.Dense {
	for i, j := range index {
		copy(out.RawRowView(i), m.RawRowView(j))
	}
	return out
}

// head is a view of at most n rows of m.
func head(m *mat.Dense, n int) *mat.Dense {
	rows, cols := m.Dims()
	return m.Slice(0, min(n, rows), 0, cols).(*mat.Dense)
}

func filter[T any](all []T, keep func(T) bool) []T {
	var kept []T
	for i, v := range all {
		if keep(v) {
			if kept == nil {
				kept = make([]T, 0, len(all)-i)
			}
			kept = append(kept, v)
		}
	}
	return kept
}

func first[T any](all []T, n int) []T { return all[:min(n, len(all))] }
func last[T any](all []T, n int) []T  { return all[max(0, len(all)-n):] }

// thin returns at most n evenly spaced members of all.
func thin[T any](all []T, n int) []T {
	if len(all) <= n {
		return all
	}
	kept := make([]T, n)
	for i := range kept {
		kept[i] = all[i*len(all)/n]
	}
	return kept
}

func shuffled[T any](all []T, rng *rand.Rand) []T {
	out := slices.Clone(all)
	rng.Shuffle(len(out), func(i, j int) { out[i], out[j] = out[j], out[i] })
	return out
}

// hash mixes its parts with the finaliser of SplitMix64 (Steele et al., 2014).
// Drawing from a hash of a row's place makes samples independent of batching.
func hash(parts ...uint64) (sum uint64) {
	for _, part := range parts {
		sum += part + 0x9e3779b97f4a7c15
		sum = (sum ^ sum>>30) * 0xbf58476d1ce4e5b9
		sum = (sum ^ sum>>27) * 0x94d049bb133111eb
		sum ^= sum >> 31
	}
	return sum
}

func hashText(text string) (sum uint64) {
	for _, b := range []byte(text) {
		sum = hash(sum, uint64(b))
	}
	return sum
}

// uniform turns a hash into a number strictly between 0 and 1.
func uniform(sum uint64) float64 { return (float64(sum>>12) + 0.5) / (1 << 52) }

func newRand(parts ...uint64) *rand.Rand { return rand.New(rand.NewPCG(hash(parts...), 0)) }

// rank orders rows for a sample that favours recent ones. With priority the
// logarithm of an exponential draw, the rows of lowest rank are a weighted sample
// (Efraimidis and Spirakis, 2006) whose weights halve with each half-life of age.
func (r row) rank(halfLife float64) float64 { return r.priority - r.time*math.Ln2/halfLife }
