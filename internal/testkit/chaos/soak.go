//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	soakSamples = 20 // in each phase
	// Flat means that a worker's medians grow by no more than this.
	memoryGrowth    = 1.25
	goroutineGrowth = 5
	mebibyte        = 1 << 20
)

// usage is one worker's samples in one phase.
type usage struct{ residentMiB, goroutines []float64 }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// soak spends a tenth of its time in each phase: eight steady, one with the
// output stalled under a backlog, and, when that has drained, one steady again.
func soak(ctx context.Context, t *trial) error {
	var phases [][]usage
	phase := func(name string) error {
		u, err := t.sample(ctx, t.soak/10)
		if err != nil {
			return err
		}
		phases = append(phases, u)
		line := fmt.Sprintf("%s: %2d %-7s", t.name, len(phases), name)
		for _, w := range u {
			line += fmt.Sprintf(" | %3.0f MiB (peak %3.0f), %3.0f goroutines", median(w.residentMiB), slices.Max(w.residentMiB), median(w.goroutines))
		}
		fmt.Println(line)
		return nil
	}
	for range 8 {
		if err := phase("steady"); err != nil {
			return err
		}
	}
	stall := func() error {
		refusal := t.cluster.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: t.topic("mapped"), Err: kerr.NotEnoughReplicas, Count: -1})
		defer refusal.Remove()
		// A worker that read on regardless would pass its bound.
		const noteBytes = 4 << 10
		backlogMiB := t.boundMiB * workers
		log.Printf("the output is stalled; adding %d MiB to the source", backlogMiB)
		t.stream.send(ctx, backlogMiB*mebibyte/noteBytes, strings.Repeat("n", noteBytes))
		if err := t.stream.flush(ctx); err != nil {
			return err
		}
		before, err := t.cluster.ends(ctx, t.topic("mapped"))
		if err = errors.Join(err, phase("stalled")); err != nil {
			return err
		}
		after, err := t.cluster.ends(ctx, t.topic("mapped"))
		if err == nil && !maps.Equal(before, after) {
			err = errors.New("the output topic took writes while it was meant to be stalled")
		}
		return err
	}
	err := stall()
	if err == nil {
		err = t.drain(ctx)
	}
	if err == nil {
		err = phase("steady")
	}
	if err != nil {
		return err
	}
	return judgeSoak(phases, float64(t.boundMiB))
}

// judgeSoak compares the second phase, when the workers have warmed up, with the
// last before the stall and with the one after it. It uses the workers' sum,
// since partitions and the refitter may move between them.
func judgeSoak(phases [][]usage, boundMiB float64) error {
	total := func(phase []usage) (memory, goroutines float64) {
		for _, w := range phase {
			memory, goroutines = memory+median(w.residentMiB), goroutines+median(w.goroutines)
		}
		return memory, goroutines
	}
	var faults []error
	baseMemory, baseGoroutines := total(phases[1])
	for i, phase := range phases {
		for _, w := range phase {
			if peak := slices.Max(w.residentMiB); peak > boundMiB {
				faults = append(faults, fmt.Errorf("phase %d: a worker used %.0f MiB, over the bound of %.0f", i+1, peak, boundMiB))
			}
		}
		if i != len(phases)-3 && i != len(phases)-1 {
			continue
		}
		if memory, goroutines := total(phase); memory > baseMemory*memoryGrowth || goroutines > baseGoroutines+goroutineGrowth*workers {
			faults = append(faults, fmt.Errorf("phase %d: the fleet grew from %.0f MiB and %.0f goroutines to %.0f and %.0f", i+1, baseMemory, baseGoroutines, memory, goroutines))
		}
	}
	return errors.Join(faults...)
}

func (t *trial) sample(ctx context.Context, length time.Duration) ([]usage, error) {
	all := make([]usage, len(t.workers))
	for range soakSamples {
		if err := sleep(ctx, length/soakSamples); err != nil {
			return nil, err
		}
		for i, w := range t.workers {
			if err := all[i].scrape("http://" + w.http + "/metrics"); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func (u *usage) scrape(url string) error {
	response, err := (&http.Client{Timeout: time.Minute}).Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return err
	}
	resident, goroutines := families["process_resident_memory_bytes"].GetMetric(), families["go_goroutines"].GetMetric()
	if len(resident) != 1 || len(goroutines) != 1 {
		return fmt.Errorf("%s lacks process_resident_memory_bytes or go_goroutines", url)
	}
	u.residentMiB = append(u.residentMiB, resident[0].GetGauge().GetValue()/mebibyte)
	u.goroutines = append(u.goroutines, goroutines[0].GetGauge().GetValue())
	return nil
}
