//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

var errRepeated = errors.New("records were repeated")

// checkOnce requires that nothing was repeated, and that librdkafka reads the very records that the ledger has checked.
func (t *trial) checkOnce(ctx context.Context, l *ledger) error {
	if l.repeats > 0 {
		return fmt.Errorf("%w: %d of them", errRepeated, l.repeats)
	}
	for _, topic := range []string{t.topic("mapped"), t.topic("dead")} {
		var want []string
		err := t.cluster.read(ctx, topic, func(r *kgo.Record) error {
			want = append(want, place(r)+" "+header(r, "otstream-origin")+"\n")
			return nil
		})
		if err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, "python3", "internal/testkit/chaos/read_committed.py", strings.Join(t.cluster.brokers, ","), topic)
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		if err != nil {
			return fmt.Errorf("%s: %w", cmd, err)
		}
		got := slices.Sorted(strings.Lines(string(out)))
		if slices.Sort(want); !slices.Equal(got, want) {
			return fmt.Errorf("librdkafka reads %d records of %s, which are not the %d that were checked", len(got), topic, len(want))
		}
	}
	return nil
}
