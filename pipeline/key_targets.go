package pipeline

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/keyed"
	"github.com/otstream/otstream/minibatch"
)

// targetRestFactor keeps following a target that grows to a fiftieth of a core.
const targetRestFactor = 50

// keyTargets makes the fleet's reference ready for keys, once in a worker and off the partitions' goroutines.
type keyTargets struct {
	settings keyed.Settings
	store    *cluster.Store
	latest   atomic.Pointer[keyTarget]
}

type keyTarget struct {
	target          *keyed.Target // nil before the first
	epoch, sequence int64
	superseded      chan struct{}
}

func newKeyTargets(settings keyed.Settings, store *cluster.Store) *keyTargets {
	t := &keyTargets{settings: settings, store: store}
	t.latest.Store(&keyTarget{superseded: make(chan struct{})})
	return t
}

func (t *keyTargets) run(ctx context.Context) error {
	var rested <-chan time.Time // nil once the rest is over
	for {
		view, changed := t.store.Watch()
		old, stored := t.latest.Load(), view.Reference()
		awaited := old.target == nil || old.epoch != stored.Body.TargetEpoch
		if stored.Found() && (awaited || rested == nil && old.sequence != stored.Body.Sequence) {
			reference, err := state.Payload[minibatch.Reference](stored)
			if err != nil {
				return err
			}
			began := time.Now()
			t.latest.Store(&keyTarget{keyed.NewTarget(reference, t.settings), stored.Body.TargetEpoch, stored.Body.Sequence, make(chan struct{})})
			close(old.superseded)
			rested = time.After(targetRestFactor * time.Since(began))
		}
		select {
		case <-changed:
		case <-rested:
			rested = nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// await returns the latest target of the view's target epoch, or nil if a reset has overtaken the view.
func (t *keyTargets) await(ctx context.Context, view *state.View) (*keyed.Target, error) {
	for epoch := view.Reset().TargetEpoch; ; {
		latest := t.latest.Load()
		now, changed := t.store.Watch()
		switch {
		case latest.target != nil && latest.epoch == epoch:
			return latest.target, nil
		case now.Reset().TargetEpoch != epoch:
			return nil, nil
		}
		select {
		case <-latest.superseded:
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
