package loss

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/exact"
	"github.com/otstream/otstream/internal/numeric/simd"
)

// costsPerWorker is the least work that repays waking another goroutine.
const costsPerWorker = 4096

// Matching is the loss between two sets of b items: the least total cost of
// pairing them one to one,
//
//	min over permutations π of Σᵢ C[i, π(i)].
//
// The zero value is ready to use. It reuses its memory from call to call, and
// must not be copied after use or used concurrently.
type Matching struct {
	// Workers caps the goroutines of one call. Zero means GOMAXPROCS.
	Workers int

	batch    matchingBatch
	next     atomic.Int64 // the first problem that no worker has taken
	running  sync.WaitGroup
	matchers []*matcher
	columns  []int
}

type matchingBatch struct {
	ctx             context.Context
	size            int
	values          []float64
	gradient, costs *mat.Dense
}

// matcher is the memory of one worker.
type matcher struct {
	solver exact.Assignment
	cost   mat.Dense
	help   func() // built once, since a go statement with arguments allocates
	failed int    // the problem that err is about
	err    error
}

// Solve solves a batch of independent problems in parallel. Row k of costs,
// which has b² columns, is problem k's matrix in row-major order. Its loss goes
// into values[k] and its gradient, a permutation matrix laid out in the same
// way, into row k of gradient. gradient may be nil, or costs itself.
//
// The results do not depend on the number of workers or on earlier calls, and
// are undefined after an error. A problem takes O(b³) time at worst. Once warm,
// Solve does not allocate.
func (m *Matching) Solve(ctx context.Context, values []float64, gradient, costs *mat.Dense) error {
	if m.Workers < 0 {
		return fmt.Errorf("a matching cannot have %d workers: zero means one for each processor", m.Workers)
	}
	problems, width := costs.Dims()
	size := int(math.Sqrt(float64(width)))
	if size*size != width {
		panic(fmt.Sprintf("loss: costs has %d columns, which is not a square", width))
	}
	mustHaveLength("values", values, problems)
	if gradient != nil {
		mustHaveShape("gradient", gradient, problems, width)
	}
	m.batch = matchingBatch{ctx, size, values, gradient, costs}
	m.columns = slices.Grow(m.columns[:0], problems*size)[:problems*size]
	m.next.Store(0)

	team := m.team(min(problems, problems*width/costsPerWorker))
	if len(team) == 1 {
		m.work(team[0])
	} else {
		// The caller takes no share. The scheduler keeps the newest goroutine for the
		// caller's processor, and another would wait longer for it than a batch takes.
		m.running.Add(len(team))
		for _, w := range team {
			go w.help()
		}
		m.running.Wait()
	}
	m.batch = matchingBatch{size: size}
	return slices.MinFunc(team, func(a, b *matcher) int { return a.failed - b.failed }).err
}

// Columns returns the column that the last Solve gave to each row of problem k.
// The slice is valid until the next Solve.
func (m *Matching) Columns(k int) []int {
	end := (k + 1) * m.batch.size
	return m.columns[:len(m.columns):len(m.columns)][end-m.batch.size : end : end]
}

// team returns at least one worker, and no more than are wanted or allowed.
func (m *Matching) team(wanted int) []*matcher {
	allowed := m.Workers
	if allowed == 0 {
		allowed = runtime.GOMAXPROCS(0)
	}
	count := max(1, min(wanted, allowed))
	for len(m.matchers) < count {
		w := new(matcher)
		w.help = func() {
			defer m.running.Done()
			m.work(w)
		}
		m.matchers = append(m.matchers, w)
	}
	return m.matchers[:count]
}

// work takes problems in order until none is left or one fails, so the first
// bad problem of a batch is always among those reported.
func (m *Matching) work(w *matcher) {
	w.failed, w.err = len(m.batch.values), nil
	for {
		k := int(m.next.Add(1)) - 1
		if k >= len(m.batch.values) {
			return
		}
		if w.err = m.solveOne(w, k); w.err != nil {
			w.failed = k
			return
		}
	}
}

func (m *Matching) solveOne(w *matcher, k int) error {
	if err := m.batch.ctx.Err(); err != nil {
		return err
	}
	b, costs := m.batch.size, m.batch.costs.RawRowView(k)
	lo, hi := simd.Bounds(costs)
	if !(lo >= -maxCost && hi <= maxCost) {
		at := firstUnusable(costs)
		return costError(fmt.Sprintf("problem %d, row %d, column %d", k, at/b, at%b), costs[at])
	}
	w.cost.SetRawMatrix(blas64.General{Rows: b, Cols: b, Stride: b, Data: costs})
	if _, err := w.solver.Solve(m.batch.ctx, &w.cost, hi-lo, math.MaxInt, false); err != nil {
		return err
	}
	columns, value := m.Columns(k), 0.0
	for i := range columns {
		columns[i] = int(w.solver.Column[i])
		value += costs[i*b+columns[i]]
	}
	m.batch.values[k] = value
	if m.batch.gradient != nil {
		gradient := m.batch.gradient.RawRowView(k)
		clear(gradient)
		for i, j := range columns {
			gradient[i*b+j] = 1
		}
	}
	return nil
}
