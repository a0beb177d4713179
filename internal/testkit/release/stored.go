//go:build unix

package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kadm"
)

// storedFleet stops a fleet of the release, and has the new build take over its broker's folder.
func (c comparison) storedFleet(ctx context.Context) error {
	return c.withFleet(ctx, c.old, func(ctx context.Context, f *fleet) error {
		worker, err := f.begin(ctx, c.old)
		if err != nil {
			return err
		}
		if err := worker.stop(); err != nil {
			return err
		}
		repeatsBefore, err := f.audit(ctx)
		if err != nil {
			return fmt.Errorf("the release: %w", err)
		}
		// These rows wait in the folder, past the committed offsets.
		if err := f.send(ctx, backlogRows/2); err != nil {
			return err
		}
		err = c.compare(func(b build, v inventory) error {
			if b == c.new {
				f.disconnect()
				if err := f.broker.stop(); err != nil {
					return err
				}
				if err := f.startBroker(ctx, b); err != nil {
					return err
				}
			}
			return errors.Join(addBroker(ctx, f, v), addModels(ctx, f, b, v))
		}, "record", "committed offset", "model detail", "saved model")
		if err != nil {
			return err
		}
		if err := carryOn(ctx, f, c.new); err != nil {
			return err
		}
		repeats, err := f.audit(ctx)
		if err == nil && repeats > repeatsBefore {
			err = fmt.Errorf("the new worker repeated %d rows", repeats-repeatsBefore)
		}
		return err
	})
}

// addBroker adds the committed offsets, and each record that compaction must keep.
func addBroker(ctx context.Context, f *fleet, v inventory) error {
	committed, err := f.admin.FetchOffsets(ctx, group)
	if err != nil {
		return err
	}
	committed.Each(func(o kadm.OffsetResponse) { v.add("committed offset", "%s/%d/%d", o.Topic, o.Partition, o.At) })
	all, err := f.records(ctx)
	for name, records := range all {
		last := map[string]int64{}
		for _, r := range records {
			last[string(r.Key)] = r.Offset
		}
		for _, r := range records {
			if len(r.Key) == 0 || last[string(r.Key)] == r.Offset { // only the compacted topics have keys
				content := fmt.Append(nil, r.Time.UnixMilli(), r.Key, r.Headers, r.Value)
				v.add("record", "%s/%d/%d with SHA-256 %.8x", name, r.partition, r.Offset, sha256.Sum256(content))
			}
		}
	}
	return err
}

// addModels adds what `model list`, `model show` and `model get` give.
func addModels(ctx context.Context, f *fleet, b build, v inventory) error {
	saved := filepath.Join(f.dir, "current-"+b.name+".arrow")
	_, err := b.run(ctx, f.call("model", "get", "current", "--out", saved)...)
	return errors.Join(err, v.addFile("saved model", "current", saved),
		addPrinted(ctx, b, v, "model detail", "list", f.call("model", "list")...),
		addPrinted(ctx, b, v, "model detail", "show", f.call("model", "show")...))
}

// carryOn starts a worker that could never finish a warm-up, and waits until it
// has refitted from the stored guide, summaries and reference.
func carryOn(ctx context.Context, f *fleet, b build) error {
	before, err := f.view(ctx)
	if err != nil {
		return err
	}
	if _, err := f.startWorker(ctx, b, "OTSTREAM_WARMUP_ROWS=1000000", "OTSTREAM_WARMUP_TIMEOUT=1h"); err != nil {
		return err
	}
	return await(ctx, "the new worker to refit", func() error {
		now, err := f.view(ctx)
		if err != nil {
			return err
		}
		// Fewer rows wait than the summaries hold, so a count that began again would stay below.
		was, is := before.Guide().Body, now.Guide().Body
		if is.Epoch != was.Epoch || is.Sequence <= was.Sequence || is.Admitted <= summarised(before) {
			return fmt.Errorf("the stored summaries held %d rows; the guide was %+v, and is %+v", summarised(before), was, is)
		}
		if now.Reference().Body.Sequence != before.Reference().Body.Sequence {
			return errors.New("it has sampled the reference again")
		}
		return nil
	})
}
