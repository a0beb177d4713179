package pipeline

import (
	"fmt"
	"sync"
	"time"

	"github.com/otstream/otstream/internal/fleet/protocol"
)

// stallTimeout is how long Kafka may leave a worker waiting before it is not ready.
const stallTimeout = 10 * time.Second

// health knows why a worker is not mapping records.
type health struct {
	mu    sync.Mutex
	phase string
	// waitingFor is set once the worker has read the fleet's state.
	waitingFor func() string
	waits      map[int]brokerWait
	// restores says, for each partition whose keys are being restored, how far that has come.
	restores map[int]restore
}

func newHealth() *health {
	return &health{phase: "connecting to the brokers and reading the fleet's state", waits: map[int]brokerWait{}, restores: map[int]restore{}}
}

func (h *health) setPhase(phase string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.phase = phase
}

func (h *health) watch(waitingFor func() string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waitingFor = waitingFor
}

// A brokerWait is a partition's request under way. keysTopic is empty unless it goes there.
type brokerWait struct {
	since     time.Time
	keysTopic string
}

// delivering notes that a partition is publishing, until done is called.
func (h *health) delivering(partition int) (done func()) { return h.waiting(partition, "") }

// waiting is delivering, or with a topic notes that a partition reads or writes its keys there.
func (h *health) waiting(partition int, keysTopic string) (done func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waits[partition] = brokerWait{time.Now(), keysTopic}
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.waits, partition)
	}
}

type restore struct {
	since time.Time
	step  string
}

// restoring notes what a partition does to restore its keys, or with "" that it is done.
func (h *health) restoring(partition int, since time.Time, step string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.restores[partition] = (restore{since, step}); step == "" {
		delete(h.restores, partition)
	}
}

// reason says why the worker is not ready, or nothing if it is.
func (h *health) reason() string { return h.reasonAt(time.Now()) }

func (h *health) reasonAt(now time.Time) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.phase != "" {
		return h.phase
	}
	for partition, w := range h.waits {
		switch waited := now.Sub(w.since); {
		case waited <= stallTimeout:
		case w.keysTopic != "":
			return fmt.Sprintf("partition %d has waited %v for %s, which may be deleted or refuse writes", partition, waited.Round(time.Second), w.keysTopic)
		default:
			return fmt.Sprintf("the output of partition %d has not been acknowledged for %v", partition, waited.Round(time.Second))
		}
	}
	for partition, r := range h.restores {
		return fmt.Sprintf("restoring the keys of partition %d, for %v so far: %s", partition, time.Since(r.since).Round(time.Second), r.step)
	}
	return h.waitingFor()
}

// waitingFor says what the worker needs from Kafka or the registry before it can map.
func (w *worker) waitingFor() string {
	view, loaded, t := w.store.View(), w.loader.latest.Load(), w.cfg.Topics
	switch silence := w.store.Silence(); {
	case silence > stallTimeout:
		return fmt.Sprintf("the brokers have not answered for %v", silence.Round(time.Second))
	case w.decoder.Waiting() != "":
		return w.decoder.Waiting()
	case loaded.lacks(view.InService()):
		return fmt.Sprintf("model %s is in service, and gone from %s", view.InService().Version, t.Models)
	case loaded.model != nil:
		return ""
	case protocol.HasModel(view):
		return fmt.Sprintf("loading model %s from %s", view.InService().Version, t.Models)
	case w.cfg.Warmup == "passthrough":
		return ""
	case w.cfg.MapOnly:
		return "the fleet has no model, and a map-only worker learns none (give --model)"
	case protocol.PhaseOf(view) == protocol.ChoosingFeatures:
		return fmt.Sprintf("warming up: waiting for rows on both %s and %s", t.Source, t.Target)
	default:
		return "warming up: fitting the first model"
	}
}
