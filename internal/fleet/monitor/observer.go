package monitor

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	// SilentAfter is six times as long as the brokers hold a fetch of the state topic.
	SilentAfter = 3 * time.Second
	// ReadPatience is how long the brokers get for all the requests of one Read.
	ReadPatience = 8 * time.Second
	// readRest bounds what any number of readers of the page cost the brokers.
	readRest = 250 * time.Millisecond
)

// An Observer gives a worker the status of its fleet. It asks the brokers only when it is asked.
type Observer struct {
	cfg    *config.Config
	asked  chan struct{}
	store  atomic.Pointer[cluster.Store] // nil before Run
	latest atomic.Pointer[observation]
}

type observation struct {
	facts      status.Facts
	superseded chan struct{}
}

// NewObserver returns one that says that the worker is connecting, until Run is called.
func NewObserver(cfg *config.Config) *Observer {
	o := &Observer{cfg: cfg, asked: make(chan struct{}, 1)}
	facts := Blank(cfg)
	facts.Fault = "this worker is connecting to the brokers and reading from them"
	o.latest.Store(&observation{facts, make(chan struct{})})
	return o
}

// Run answers until ctx ends. The store must be following.
func (o *Observer) Run(ctx context.Context, client *kafkaio.Client, store *cluster.Store) error {
	o.store.Store(store)
	for {
		select {
		case <-o.asked:
		case <-ctx.Done():
			return ctx.Err()
		}
		reading, cancel := context.WithTimeout(ctx, ReadPatience)
		facts, err := Read(reading, client, o.cfg, store.Sync)
		if cancel(); err != nil {
			facts = Blank(o.cfg)
			if facts.Fault = err.Error(); errors.Is(err, context.DeadlineExceeded) {
				facts.Fault = "the brokers do not answer for its consumer group"
			}
		}
		close(o.latest.Swap(&observation{facts, make(chan struct{})}).superseded)
		select {
		case <-time.After(readRest):
		case <-ctx.Done():
		}
	}
}

// Status returns the present one or, if the brokers take longer than some patience, the last, which has its own time.
func (o *Observer) Status(ctx context.Context, patience time.Duration) status.Status {
	return status.Of(o.facts(ctx, patience))
}

func (o *Observer) facts(ctx context.Context, patience time.Duration) status.Facts {
	store, last := o.store.Load(), o.latest.Load()
	if store == nil {
		return last.facts
	}
	if store.Silence() <= SilentAfter {
		select {
		case o.asked <- struct{}{}:
		default:
		}
		select {
		case <-last.superseded:
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
	if store.Silence() > SilentAfter {
		facts := Blank(o.cfg)
		facts.Silent, facts.Heard = true, store.Heard()
		return facts
	}
	return o.latest.Load().facts
}
