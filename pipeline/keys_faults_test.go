package pipeline

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/changelog"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/keyed"
)

func TestAMisspeltByStopsTheWarmUpAndLeavesNothingToReset(t *testing.T) {
	d := newDevices(newRig(t, byDevice))
	d.send(10, 0, 1)
	cfg := d.cfg
	cfg.By = "devcie"
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := Run(ctx, cfg, d.log); !errors.Is(err, config.ErrInvalid) || !strings.Contains(err.Error(), `"devcie"`) || !strings.Contains(err.Error(), `"device"`) {
		t.Fatalf("got %v", err)
	}
	d.publish(d.cfg.Topics.Source, 0, kafkaio.Record{Value: d.sourceMessage(1)}) // one without the column stops nothing
	d.start()
	d.awaitRows(0, len(d.truth)-1)
}

// A hookedLog is an empty keys topic that calls a function whenever it is used.
type hookedLog struct {
	changelog.Log
	used func()
}

func (l *hookedLog) Append(context.Context, []kafkaio.Record) error {
	l.used()
	return nil
}

func (l *hookedLog) From(context.Context, int64) iter.Seq2[kafkaio.Record, error] {
	return func(func(kafkaio.Record, error) bool) { l.used() }
}

func TestAWorkerThatWaitsForTheKeysTopicIsNotReady(t *testing.T) {
	cfg, h, log := config.Default(), newHealth(), &hookedLog{used: func() {}}
	cfg.Topics.Keys = "gas.keys"
	h.setPhase("")
	h.watch(func() string { return "" }, func() time.Duration { return 0 })
	limits := changelog.NewLimits(cfg.Keys)
	owner := must(changelog.Restore(t.Context(), log, changelog.NewScope(0, "device", codec.Features{{Name: "x"}}), limits, nil, 0))
	p := &partition{
		cfg: &cfg, health: h, machine: new(protocol.Partition), keys: &partitionKeys{owner: owner, worker: &workerKeys{limits: limits, targets: newKeyTargets(keyed.Settings{}, nil), ranked: map[int]status.Keys{}}},
	}
	for _, action := range []protocol.Action{protocol.WriteKeys{}, protocol.TendKeys{}} {
		var reason string
		log.used = func() { reason = h.reasonAt(time.Now().Add(2 * stallTimeout)) }
		if err := p.do(t.Context(), action, input{Input: protocol.Input{View: new(state.View)}}); err != nil || !strings.Contains(reason, "gas.keys") || h.reason() != "" {
			t.Errorf("%T: %v, and the reason is %q", action, err, reason)
		}
	}
}

func TestOnlyNullKeysBringOneWarning(t *testing.T) {
	for first, want := range map[string]int{"": 1, "pump": 0} {
		core, logs := observer.New(zap.WarnLevel)
		k := &workerKeys{reminders: reminders(zap.New(core))}
		k.noteNulls([]string{"", first})
		if k.noteNulls(make([]string, 500)); logs.Len() > 0 {
			t.Error("a few rows bring a warning")
		}
		for range 3 {
			k.noteNulls(make([]string, 500))
		}
		if got := logs.FilterMessageSnippet("produce --by").Len(); got != want {
			t.Errorf("after the key %q there are %d warnings", first, got)
		}
	}
}
