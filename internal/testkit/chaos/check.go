//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// checkDelivery reads the topics of a fleet that has stopped, and requires that
// every row went where it belongs.
func (t *trial) checkDelivery(ctx context.Context) (*ledger, error) {
	l := newLedger()
	l.keyed = t.keys
	for _, topic := range []struct {
		role string
		each func(*kgo.Record) error
	}{{"source", l.source}, {"mapped", l.mapped}, {"dead", l.dead}} {
		if err := t.cluster.read(ctx, t.topic(topic.role), topic.each); err != nil {
			return nil, err
		}
	}
	if l.rows != t.stream.sent {
		return nil, fmt.Errorf("the source topic holds %d rows, but %d were sent", l.rows, t.stream.sent)
	}
	if err := l.complete(); err != nil || !t.exactlyOnce {
		return l, err
	}
	return l, t.checkOnce(ctx, l)
}

// check judges a stopped fleet's delivery, its summaries and its models.
func (t *trial) check(ctx context.Context, summaries func(end int64) ([]summary, error)) error {
	l, err := t.checkDelivery(ctx)
	if err != nil {
		return err
	}
	if t.keys {
		if err := t.checkKeys(ctx); err != nil {
			return err
		}
	}
	models := map[string][]byte{}
	err = t.cluster.read(ctx, t.topic("models"), func(r *kgo.Record) error {
		models[strings.TrimPrefix(string(r.Key), "all/model/")] = r.Value
		return nil
	})
	if err != nil {
		return err
	}
	ends, err := t.cluster.ends(ctx, t.topic("state"))
	if err != nil {
		return err
	}
	all, err := summaries(ends[0])
	if err != nil {
		return err
	}
	learned, err := l.summaries(all)
	if err != nil {
		return err
	}
	// One model may be the identity, since the drift passes through zero.
	if !slices.ContainsFunc(slices.Collect(maps.Values(l.claims)), func(c *claim) bool { return !slices.Equal(c.in, c.out) }) {
		return errors.New("no model changed any row")
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for version, c := range l.claims {
		group.Go(func() error {
			if err := t.reproduce(ctx, models[version], c); err != nil {
				return fmt.Errorf("model %q: %w", version, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Printf("%s: %d rows in %d messages: %d mapped, %d dead, none lost, all in order\n", t.name, l.rows, len(l.inputs), l.mappedRows, l.deadRows)
	fmt.Printf("%s: %d undecodable messages dead, %d records repeated\n", t.name, l.deadMessages, l.repeats)
	fmt.Printf("%s: %d summaries within their offsets' rows, %d rows learned\n", t.name, len(all), learned)
	fmt.Printf("%s: %d records reproduced bit for bit, from %d models\n", t.name, l.claimed, len(l.claims))
	if t.keys {
		fmt.Printf("%s: each of %d keys has learned as many rows as it sent\n", t.name, len(t.stream.keyRows))
	}
	return nil
}

// reproduce maps a claim's input with `otstream map`, and compares the output.
func (t *trial) reproduce(ctx context.Context, model []byte, c *claim) error {
	if model == nil {
		return errors.New("a record names it, but the models topic does not hold it")
	}
	dir, err := os.MkdirTemp(t.dir, "map-")
	if err != nil {
		return err
	}
	modelFile, in, out := filepath.Join(dir, "model.arrow"), filepath.Join(dir, "in.arrows"), filepath.Join(dir, "out.arrows")
	if err := errors.Join(os.WriteFile(modelFile, model, 0o600), os.WriteFile(in, encodeRows(c.in, ""), 0o600)); err != nil {
		return err
	}
	if err := execute(ctx, t.binary, "map", "--model", modelFile, "--in", in, "--out", out); err != nil {
		return err
	}
	stream, err := os.ReadFile(out)
	if err != nil {
		return err
	}
	rows, err := decodeRows(stream)
	if err != nil {
		return err
	}
	if !slices.Equal(rows, c.out) {
		return fmt.Errorf("`otstream map` does not give the values that were published: see %s", dir)
	}
	return os.RemoveAll(dir)
}
