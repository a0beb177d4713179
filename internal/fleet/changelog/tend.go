package changelog

import (
	"cmp"
	"context"
	"slices"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// Tend writes again the values on which a stale write has landed, and lets the keys sleep that have
// been silent for Sleep. It takes time linear in the keys.
// All that they have learned must be committed. now is in Unix milliseconds.
func (o *Owner) Tend(ctx context.Context, now int64) error {
	if err := o.follow(ctx); err != nil {
		return err
	}
	var shadowed []string
	for name, e := range o.index {
		switch {
		case e.shadowed:
			shadowed = append(shadowed, name)
		case now-e.seen < o.limits.Sleep.Milliseconds() || o.unwritten[name] > 0:
		case !e.sleeps && e.rank != voidRank && o.limits.maySleep():
			o.table.Drop(name)
			o.setSleeps(e, true)
		}
	}
	o.countHeld()
	return o.repair(ctx, shadowed)
}

// Expire deletes the keys that have been silent for Retention. While the partition has more than twice Max
// keys, it also deletes the longest silent of those that sleep and have been silent for Sleep. That bound is
// the partition's own, so that taking over another deletes nothing. It must follow Tend, with no backlog left.
func (o *Owner) Expire(ctx context.Context, now int64) error {
	var expired, sleepers []string
	crowded := o.Len()-o.limits.Max > o.limits.Max
	for name, e := range o.index {
		switch silence := now - e.seen; {
		case e.shadowed || o.unwritten[name] > 0:
		case silence >= o.limits.Retention.Milliseconds():
			expired = append(expired, name)
		case crowded && e.sleeps && silence >= o.limits.Sleep.Milliseconds():
			sleepers = append(sleepers, name)
		}
	}
	slices.SortFunc(sleepers, func(a, b string) int { return cmp.Or(cmp.Compare(o.index[a].seen, o.index[b].seen), cmp.Compare(a, b)) })
	if err := o.remove(ctx, expired); err != nil || !crowded {
		return err
	}
	return o.remove(ctx, sleepers[:min(len(sleepers), max(0, o.Len()-2*o.limits.Max))])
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

func (o *Owner) remove(ctx context.Context, names []string) error {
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
