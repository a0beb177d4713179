//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A summary is the header of one that a worker wrote to the state topic.
type summary struct {
	partition                        int32
	Next, Admitted, Learned, Skipped int64
}

// collectSummaries follows the state topic until the returned function is
// called, which gives every summary up to the offset end.
func collectSummaries(ctx context.Context, client *kgo.Client) func(end int64) ([]summary, error) {
	var all []summary
	var faults error
	var next int64
	poll := func(ctx context.Context) error {
		fetches := client.PollFetches(ctx)
		for r := range fetches.RecordsAll() {
			next = r.Offset + 1
			number, isSummary := strings.CutPrefix(string(r.Key), "all/summary/")
			if !isSummary {
				continue
			}
			var envelope struct{ Body summary }
			line, _, _ := bytes.Cut(r.Value, []byte("\n"))
			partition, err := strconv.ParseInt(number, 10, 32)
			if err = errors.Join(err, json.Unmarshal(line, &envelope)); err != nil {
				faults = fmt.Errorf("%s: %w", place(r), err)
			}
			envelope.Body.partition = int32(partition)
			all = append(all, envelope.Body)
		}
		return ctx.Err()
	}
	following, stop := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer stop()
		for poll(following) == nil { //nolint:revive // polling is the work
		}
	}()
	return func(end int64) ([]summary, error) {
		stop()
		<-done
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		for next < end {
			if err := poll(ctx); err != nil {
				return nil, fmt.Errorf("read the state topic: %w", err)
			}
		}
		return all, faults
	}
}
