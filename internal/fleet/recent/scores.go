package recent

import (
	"context"
	"hash/maphash"
	"math"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/minibatch"
)

const (
	// ScoredRows is how many labelled rows a Score is of. An accuracy is then good to about two points.
	ScoredRows = 512
)

// A Score is the mean loss, on a worker's last labelled rows, of a model that is frozen on the target.
type Score struct {
	Rows             int
	Unmapped, Mapped float64
}

// Scores keeps a Score. When labelled rows come faster than it may work, it takes the
// newest. Its methods are safe for concurrent use, and a nil one ignores rows and Clear.
type Scores struct {
	cfg  *config.Config
	view func() *state.View
	wake chan struct{}

	mu sync.Mutex
	// inline and late wait to be scored.
	inline *Window
	late   []Pair
	// corrected holds the rows whose labels have been corrected since the last scoring.
	corrected map[rowHash]bool
	// losses are oldest first, and of this epoch.
	losses []loss
	epoch  int64
	search Pace
}

// A loss is that of one labelled row.
type loss struct {
	row              rowHash
	unmapped, mapped float64
}

// A rowHash stands for a row's raw values.
type rowHash uint64

var seed = maphash.MakeSeed()

func hashOf(raw []float64) rowHash { return rowHash(maphash.Bytes(seed, arrow.GetBytes(raw))) }

// NewScores returns the scores of a worker with a label or a response. Run must be called.
func NewScores(cfg *config.Config, view func() *state.View) *Scores {
	return &Scores{cfg: cfg, view: view, wake: make(chan struct{}, 1), inline: new(Window), corrected: map[rowHash]bool{}}
}

// AddPublished takes in a delivery, but for the messages before an offset, which were learned from before they were mapped.
func (s *Scores) AddPublished(messages []protocol.Message, learned int64, model *models.File) {
	if s == nil || model == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	began := time.Now()
	if s.search.Wait() > 0 {
		return
	}
	defer s.search.Worked(began)
	var labelled []protocol.Message
	messages = delivery.Join(messages[sort.Search(len(messages), func(i int) bool { return messages[i].Offset() >= learned }):])
	for i, rows := len(messages)-1, 0; i >= 0 && rows < windowRows; i-- {
		if m := messages[i].(*delivery.Message); m.HasLabels(s.cfg) {
			labelled, rows = append(labelled, m), rows+m.LiveRows()
		}
	}
	if slices.Reverse(labelled); labelled != nil {
		s.inline.Add(labelled, model)
		s.signal()
	}
}

// AddLate takes in a row whose label came late. It calls pair only if there is room.
func (s *Scores) AddLate(pair func() Pair) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.late) < ScoredRows {
		s.late = append(s.late, pair())
		s.signal()
	}
}

// Withdraw takes a row out of the score, as its label was wrong.
func (s *Scores) Withdraw(raw []float64) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	row := hashOf(raw)
	s.losses = slices.DeleteFunc(s.losses, func(l loss) bool { return l.row == row })
	if len(s.corrected) < 2*ScoredRows { // it may be waiting, or being scored
		s.corrected[row] = true
	}
	s.signal()
}

func (s *Scores) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Clear forgets the rows that are scored.
func (s *Scores) Clear() {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.losses = nil
	}
}

// Run scores what is added, until ctx ends.
func (s *Scores) Run(ctx context.Context) error {
	var work Pace
	for {
		select {
		case <-s.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
		began := time.Now()
		s.score()
		work.Worked(began)
		select {
		case <-time.After(work.Wait()):
		case <-ctx.Done():
		}
	}
}

func (s *Scores) score() {
	s.mu.Lock()
	inline, pairs, corrected := s.inline, s.late, s.corrected
	s.inline, s.late, s.corrected = new(Window), nil, map[rowHash]bool{}
	s.mu.Unlock()
	view := s.view()
	reference, _ := state.Payload[minibatch.Reference](view.Reference()) // the learner reports a damaged one
	if reference == nil || reference.Rows() == 0 {
		return
	}
	features := view.Reference().Body.Features
	for _, e := range inline.lend() {
		pairs = append(pairs, e.pairs(features, s.cfg, s.cfg.Outcome())...)
	}
	var values []float64
	var labels []string
	for _, p := range pairs {
		if p.Label != "" && len(p.Raw) == features.Dims() {
			values, labels = append(append(values, p.Raw...), p.Mapped...), append(labels, p.Label, p.Label)
		}
	}
	if labels == nil {
		return
	}
	x := mat.NewDense(len(labels), features.Dims(), values)
	losses := reference.Losses(s.cfg.Learn, minibatch.Rows{X: x, Labels: labels})
	s.mu.Lock()
	defer s.mu.Unlock()
	if epoch := view.Reset().Epoch; epoch != s.epoch {
		s.losses, s.epoch = nil, epoch
	}
	for i := 0; i < len(losses); i += 2 {
		l := loss{hashOf(x.RawRowView(i)), losses[i], losses[i+1]}
		if !math.IsNaN(l.unmapped+l.mapped) && !corrected[l.row] && !s.corrected[l.row] {
			s.losses = append(s.losses, l)
		}
	}
	s.losses = s.losses[max(0, len(s.losses)-ScoredRows):]
}

// Score returns the present one, which has no rows after a reset.
func (s *Scores) Score() (score Score) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.losses) == 0 || s.epoch != s.view().Reset().Epoch {
		return score
	}
	for _, l := range s.losses {
		score.Unmapped, score.Mapped = score.Unmapped+l.unmapped, score.Mapped+l.mapped
	}
	n := len(s.losses)
	return Score{n, score.Unmapped / float64(n), score.Mapped / float64(n)}
}
