package changelog

import (
	"context"
	"slices"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// Tend writes again the values on which a stale write has landed, lets the keys sleep that have
// been silent for Sleep, and deletes those silent for Retention. It takes time linear in the
// keys. All that they have learned must be committed. now is in Unix milliseconds.
func (o *Owner) Tend(ctx context.Context, now int64) error {
	if err := o.follow(ctx); err != nil {
		return err
	}
	var shadowed, expired []string
	for name, e := range o.index {
		switch silence := now - e.seen; {
		case e.shadowed:
			shadowed = append(shadowed, name)
		case silence < min(o.limits.Sleep, o.limits.Retention).Milliseconds() || o.unwritten[name] > 0:
		case silence >= o.limits.Retention.Milliseconds():
			expired = append(expired, name)
		case !e.sleeps && e.rank != voidRank && o.limits.maySleep():
			o.table.Drop(name)
			o.setSleeps(e, true)
		}
	}
	o.countHeld()
	if err := o.repair(ctx, shadowed); err != nil {
		return err
	}
	return o.expire(ctx, expired)
}

func (o *Owner) countHeld() {
	var held int64
	for k := range o.table.All() {
		if k.Held() {
			held++
		}
	}
	o.limits.Held.Add(held - o.held)
	o.held = held
}

func (o *Owner) repair(ctx context.Context, names []string) error {
	slices.Sort(names)
	if err := o.wake(ctx, names, always); err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return o.table.Get(name) == nil })
	if err := o.writeKeys(ctx, names); err != nil || !o.shadowed {
		return err
	}
	return o.append(ctx, []kafkaio.Record{o.scope.record(checkpointKey, o.checkpoint)})
}

func (o *Owner) expire(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	tombstones := make([]kafkaio.Record, len(names))
	for i, name := range names {
		tombstones[i].Key = []byte(keyPrefix + name)
		o.forget(name)
	}
	if err := o.append(ctx, tombstones); err != nil {
		return err
	}
	return o.follow(ctx) // before a key comes back, and takes its own tombstone for a stale one
}
