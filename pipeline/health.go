package pipeline

import (
	"fmt"
	"sync"
	"time"

	"github.com/otstream/otstream/internal/fleet/monitor"
	"github.com/otstream/otstream/internal/fleet/protocol"
)

// stallTimeout is how long Kafka may leave a worker waiting before it is not ready.
const stallTimeout = 10 * time.Second

// warmingUp starts the reason of a worker that lacks only the fleet's first model.
const warmingUp = "warming up"

// health knows why a worker is not mapping records.
type health struct {
	mu    sync.Mutex
	phase string
	// These are set once the worker has read the fleet's state.
	waitingFor func() string
	silence    func() time.Duration

	waits map[int]brokerWait
	// restores says, for each partition whose keys are being restored, how far that has come.
	restores map[int]restore
}

func newHealth() *health {
	return &health{
		phase: "connecting to the brokers and reading the fleet's state", silence: func() time.Duration { return 0 },
		waits: map[int]brokerWait{}, restores: map[int]restore{},
	}
}

func (h *health) setPhase(phase string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.phase = phase
}

func (h *health) watch(waitingFor func() string, silence func() time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waitingFor, h.silence = waitingFor, silence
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
	// A worker loses its group as soon as it loses the brokers, so that is the better reason.
	if silence := h.silence(); silence > stallTimeout || h.phase != "" && silence > monitor.SilentAfter {
		return fmt.Sprintf("the brokers have not answered for %v", silence.Round(time.Second))
	}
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
	switch {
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
		return fmt.Sprintf("%s: the first model needs rows on both %s and %s", warmingUp, t.Source, t.Target)
	default:
		return warmingUp + ": fitting the first model"
	}
}
