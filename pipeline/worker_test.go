package pipeline

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap/zaptest/observer"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
	"github.com/otstream/otstream/internal/testkit/samples"
)

func (r *rig) startTwo() {
	r.start()
	r.start()
	r.eventually("two workers share the partitions", func() bool {
		return slices.ContainsFunc(r.logs.FilterMessage("joined the group").All(), func(e observer.LoggedEntry) bool {
			return len(e.ContextMap()["partitions"].([]any)) == 2
		})
	})
}

func TestErrorFallsAndTwoWorkersMatchOne(t *testing.T) {
	t.Parallel()
	const rows = 12800
	final := map[int]float64{}
	for workers, start := range map[int]func(*rig){1: func(r *rig) { r.start() }, 2: (*rig).startTwo} {
		// With a bound of its own, the fleet learns from steady rows too.
		r := newRigOn(t, kafkatest.Brokers(t), func(c *config.Config) { c.WarmupRows, c.MaxStaleness = 64, 576 })
		start(r)
		r.sendSource(rows/64, 64)
		r.sendTarget(2000)
		records := r.awaitRows(0)
		early, late := r.errorFrom(records, 0, 256), r.errorFrom(records, rows-2048, rows)
		t.Logf("%d workers: error %.3f, then %.3f", workers, early, late)
		if final[workers] = late; late > 0.25 || late >= early {
			t.Errorf("%d workers: the error went from %.3f to %.3f, want it to fall to under 0.25", workers, early, late)
		}
		if r.settle(); r.admitted() != rows {
			t.Errorf("admitted %d rows, want each of %d once", r.admitted(), rows)
		}
	}
	if final[2] > final[1]+0.08 {
		t.Errorf("two workers end %.3f from the truth, and one %.3f", final[2], final[1])
	}
}

func TestBacklogIsMappedByFreshModels(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.MaxStaleness, c.StalenessTimeout = 256, time.Minute })
	r.sendTarget(600)
	r.sendSource(160, 32)
	r.start(func(c *config.Config) { c.Learn.Pull = 1 })
	r.awaitRows(0)
	// The last message of each partition, and a head's worth before it, do not wait.
	if refits, want := r.view().Guide().Body.Sequence, int64(160*32-4*(32+protocol.LeastHeadRows))/256; refits < want {
		t.Errorf("%d refits over the backlog, want at least %d", refits, want)
	}
}

func TestModelFileReproducesRecords(t *testing.T) {
	r := newRig(t)
	r.sendTarget(600)
	r.sendSource(60, 37)
	r.startTwo()
	inputs := map[string][]byte{}
	for _, in := range r.read(r.cfg.Topics.Source) {
		inputs[fmt.Sprintf("%s/%d/%d", r.cfg.Topics.Source, in.partition, in.Offset)] = in.Value
	}
	byVersion := map[string][]placed{}
	for _, record := range r.awaitRows(0) {
		byVersion[record.Header(delivery.HeaderModel)] = append(byVersion[record.Header(delivery.HeaderModel)], record)
	}
	if len(byVersion) < 2 {
		t.Errorf("%d models mapped the stream, want several", len(byVersion))
	}
	for version, records := range byVersion {
		// One batch holds all of a model's messages, so the rows are batched otherwise.
		var in, want []float64
		for _, record := range records {
			in = append(in, values(inputs[record.Header(delivery.HeaderOrigin)], samples.Features).RawMatrix().Data...)
			want = append(want, values(record.Value, samples.Features).RawMatrix().Data...)
		}
		dir := t.TempDir()
		o := MapOptions{Model: filepath.Join(dir, "model.arrow"), In: filepath.Join(dir, "in.arrows"), Out: filepath.Join(dir, "out.parquet")}
		r.check(os.WriteFile(o.In, samples.Message(mat.NewDense(len(in)/3, 3, in)), 0o600))
		must(r.fleet().Save(t.Context(), version, o.Model))
		must(Map(t.Context(), r.cfg, o, r.log))
		got := must(must(must(dataset.Open(o.Out, codec.FileOptions{})).First()).Extract(samples.Features, "", codec.MissingDead, nil)).X
		if !slices.Equal(got.RawMatrix().Data, want) {
			t.Errorf("model %s does not reproduce its %d records", version, len(records))
		}
	}
}

func TestWarmupEndsOnFewRowsWithTheTargetLast(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Topics.Partitions, c.WarmupRows = 8, 1024 })
	r.start()
	r.start()
	r.sendSource(100, 1, 1, 2, 3, 4, 5, 6, 7)
	r.eventually("the source is surveyed", func() bool { return r.surveyed() >= 100 })
	if early := r.read(r.cfg.Topics.Mapped); len(early) > 0 {
		t.Fatalf("%d records came out before there was a target", len(early))
	}
	r.sendTarget(100)
	if miss := r.errorFrom(r.awaitRows(0), 0, 100); miss > 1.5 {
		t.Errorf("the first model is %.2f from the truth; unmapped rows are over 20", miss)
	}
}

func TestOutputKeepsKeyTimeHeadersAndPartition(t *testing.T) {
	r := newRig(t)
	r.warm()
	from := len(r.truth)
	in := kafkaio.Record{Key: []byte("device-7"), Time: time.Now().Add(-time.Hour).Truncate(time.Millisecond), Value: r.sourceMessage(3), Headers: []kafkaio.Header{
		{Key: "trace", Value: []byte("abc")}, {Key: delivery.HeaderModel, Value: []byte("upstream")},
	}}
	r.publish(r.cfg.Topics.Source, 2, in)
	records := r.awaitRows(from)
	out := records[slices.IndexFunc(records, func(p placed) bool { return ids(p.Value)[0] == from })]
	if out.partition != 2 || !bytes.Equal(out.Key, in.Key) || !out.Time.Equal(in.Time) || out.Header("trace") != "abc" {
		t.Errorf("got partition %d, key %q, time %v, headers %q", out.partition, out.Key, out.Time, out.Headers)
	}
	if want := r.cfg.Topics.Source + "/2/4"; out.Header(delivery.HeaderOrigin) != want || len(out.Headers) != 3 || out.Header(delivery.HeaderModel) == "upstream" {
		t.Errorf("headers are %q, want origin %s and one model of this fleet", out.Headers, want)
	}
}

func TestPassthroughSendsRowsOnUntilThereIsAModel(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Warmup = "passthrough" })
	r.start()
	r.sendSource(8, 40)
	records := r.awaitRows(0)
	if versions := versionsFrom(records, 0); versions[delivery.Unmapped] != 8 || r.errorFrom(records, 0, 320) < 10 {
		t.Fatalf("before a target, records came from %v", versions)
	}
	r.sendTarget(600)
	r.awaitLog("serving", 1) // fitted on the rows that have already passed
	if versions := r.nextVersions(); versions[delivery.Unmapped] > 0 {
		t.Errorf("with a model, records came from %v", versions)
	}
}

func TestFromLatestSkipsOnlyWhatCameBefore(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.From = "latest" })
	r.sendTarget(600)
	r.sendSource(8, 10)
	stop := r.start()
	r.awaitLog("joined the group", 1)
	stop()
	// Nothing is committed yet, and these must not be skipped by the next start.
	r.sendSource(16, 32)
	stop = r.start()
	if records := r.awaitRows(80); len(records) != 16 {
		t.Errorf("%d records came out, want the 16 after the first start", len(records))
	}
	joins := r.logs.FilterMessage("joined the group").Len()
	stop()
	r.start(func(c *config.Config) { c.Group += "-new" })
	r.awaitLog("joined the group", joins+1)
	r.sendSource(4, 32)
	if records := r.awaitRows(80); len(records) != 20 {
		t.Errorf("%d records came out, want only 4 more from a new group", len(records))
	}
}

func TestAnIntegerColumnOnBothSidesStopsTheWorker(t *testing.T) {
	r := newRig(t)
	r.sendSource(8, 40)
	r.publish(r.cfg.Topics.Target, 0, kafkaio.Record{Value: r.sourceMessage(100)})
	if err := Run(t.Context(), r.cfg, r.log); err == nil || !strings.Contains(err.Error(), "id") || !strings.Contains(err.Error(), "--ignore") {
		t.Errorf("got %v, want a question about the column id", err)
	}
}

func TestReorderedAddedAndNarrowedColumnsJustWork(t *testing.T) {
	r := newRig(t)
	r.warm()
	from := len(r.truth)
	x, numbers := r.drifted(50)
	narrow := make([]float32, 50)
	for i := range narrow {
		narrow[i] = float32(x.At(i, 0))
	}
	batch := must(codec.NewBatch(
		codec.Values{Name: "z", Data: mat.Col(nil, 2, x)}, codec.Values{Name: "extra", Data: make([]float64, 50)},
		codec.Values{Name: "x", Data: narrow}, codec.Values{Name: "id", Data: numbers}, codec.Values{Name: "y", Data: mat.Col(nil, 1, x)}))
	r.publish(r.cfg.Topics.Source, 1, kafkaio.Record{Value: must(batch.Encode(1 << 20))[0]})
	if miss := r.errorFrom(r.awaitRows(from), from, from+50); miss > 1 {
		t.Errorf("the rows came out %.2f from the truth", miss)
	}
}
