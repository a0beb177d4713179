// Package recent keeps the last rows that a worker published, so that its figures
// describe its output, whichever model made it.
//
// Mapping only copies their input. A reader maps it again, by the same code, model and
// settings, which gives the published values bit for bit. Keys that learn have moved
// on by then, so what they made of the rows is kept too.
package recent

import (
	"bytes"
	"slices"
	"sync"
	"time"

	pool "github.com/libp2p/go-buffer-pool"

	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/fleet/protocol"
)

const (
	// windowRows is enough for a mean to be within a twentieth of its rows' spread,
	// and few enough that copying them costs a delivery next to nothing.
	windowRows = delivery.KeptRows
	// windowBytes cuts the window short when rows are wide.
	windowBytes = 4 << 20
)

// A Window holds the newest messages that make up windowRows rows or windowBytes bytes,
// and so less than twice either, unless one row is larger. The zero value is empty,
// and its methods are safe for concurrent use.
type Window struct {
	// Paced lets it pass over deliveries, when copying all would take more than its share of a core.
	Paced bool

	mu      sync.Mutex
	copying Pace
	entries []entry // oldest first
	changes int64
}

type entry struct {
	value []byte // from the pool
	rows  int
	model *models.File // nil if the rows went out unmapped
	key   []byte
	// byKeys is Message.ByKeys.
	byKeys []float64
	// lent values may be in a reader's hands, so they are left to the garbage collector.
	lent bool
}

// fill counts entries towards a window's bounds.
type fill struct{ rows, bytes int }

func (f *fill) add(e entry) { f.rows, f.bytes = f.rows+e.rows, f.bytes+len(e.value) }
func (f *fill) full() bool  { return f.rows >= windowRows || f.bytes >= windowBytes }

// Add takes in a delivery's messages, which the model has mapped. It never waits for a measurement.
func (w *Window) Add(messages []protocol.Message, model *models.File) {
	began := time.Now()
	if w.Paced && w.resting() {
		return
	}
	var added []entry
	var size fill
	for i := len(messages) - 1; i >= 0 && !size.full(); i-- {
		m := messages[i].(*delivery.Message)
		if m.LiveRows() == 0 {
			continue
		}
		value, rows := m.Tail(windowRows, windowBytes)
		e := entry{value: append(pool.Get(len(value))[:0], value...), rows: rows, model: model, key: bytes.Clone(m.Key()), byKeys: m.ByKeys()}
		added = append(added, e)
		size.add(e)
	}
	if len(added) == 0 {
		return
	}
	slices.Reverse(added)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.copying.Worked(began)
	first := len(w.entries)
	for ; first > 0 && !size.full(); first-- {
		size.add(w.entries[first-1])
	}
	w.dropBefore(first)
	w.entries = append(w.entries, added...)
}

func (w *Window) resting() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.copying.Wait() > 0
}

// Clear empties the window.
func (w *Window) Clear() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dropBefore(len(w.entries))
}

func (w *Window) dropBefore(first int) {
	for _, e := range w.entries[:first] {
		if !e.lent {
			pool.Put(e.value)
		}
	}
	w.entries = slices.Delete(w.entries, 0, first)
	w.changes++
}

// Changes returns a number that grows whenever the window's rows change.
func (w *Window) Changes() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.changes
}

// lend returns the entries, which stay valid for ever.
func (w *Window) lend() []entry {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.entries {
		w.entries[i].lent = true
	}
	return slices.Clone(w.entries)
}
