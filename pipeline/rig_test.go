package pipeline

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"
	"go.uber.org/zap/zaptest/observer"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
	"github.com/otstream/otstream/internal/testkit/samples"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so even two cores can run four at once. A -parallel on the command line still counts.
	if err := flag.Set("test.parallel", fmt.Sprint(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

const patience = 90 * time.Second

// A rig is a fleet's topics, and the test's own access to them.
type rig struct {
	*testing.T
	cfg    config.Config
	client *kafkaio.Client
	opened *Fleet
	log    *zap.Logger
	logs   *observer.ObservedLogs
	random *rand.Rand
	// truth holds, by id, what each source row was before it drifted.
	truth [][]float64
	sent  int
	began time.Time
}

func newRig(t *testing.T, change ...func(*config.Config)) *rig {
	t.Parallel()
	return newRigOn(t, kafkatest.Brokers(t), change...)
}

func newRigOn(t *testing.T, brokers []string, change ...func(*config.Config)) *rig {
	cfg := config.Default()
	cfg.Brokers, cfg.Name = brokers, kafkatest.Name(t)
	cfg.WarmupRows, cfg.WarmupTimeout, cfg.RefitInterval = 256, 2*time.Second, 300*time.Millisecond
	cfg.Learn.SplitRows = 64
	for _, f := range change {
		f(&cfg)
	}
	observed, logs := observer.New(zap.InfoLevel)
	r := &rig{
		T: t, cfg: cfg.Resolved(), logs: logs, random: rand.New(rand.NewPCG(1, 2)), began: time.Now().Add(-time.Minute),
		log: zap.New(zapcore.NewTee(observed, zaptest.NewLogger(t, zaptest.Level(zap.InfoLevel)).Core())),
	}
	r.client = must(cluster.Dial(t.Context(), r.cfg, r.log))
	t.Cleanup(r.client.Close)
	must(cluster.EnsureTopics(t.Context(), r.client, r.cfg))
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// start runs a worker until stop is called, or the test ends.
func (r *rig) start(change ...func(*config.Config)) (stop func()) {
	cfg := r.cfg
	for _, f := range change {
		f(&cfg)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := Run(ctx, cfg, r.log); err != nil {
			r.Errorf("worker: %v", err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(stop)
	return stop
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) || r.Failed() {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) awaitLog(snippet string, times int) {
	r.Helper()
	r.eventually("the log says "+snippet, func() bool { return r.logs.FilterMessageSnippet(snippet).Len() >= times })
}

func (r *rig) clean(rows int) *mat.Dense { return samples.Clean(r.random, rows) }

// drifted draws new source rows, which have gained cross-talk and an offset.
func (r *rig) drifted(rows int) (x *mat.Dense, ids []int64) {
	clean := r.clean(rows)
	for i := range rows {
		ids = append(ids, int64(len(r.truth)))
		r.truth = append(r.truth, clean.RawRowView(i))
	}
	x = new(mat.Dense)
	x.Mul(clean, mat.NewDense(3, 3, []float64{1.5, 0.3, 0, 0.3, 0.8, 0.2, 0, 0.2, 1.2}))
	x.Apply(func(_, j int, v float64) float64 { return v + 10*float64(j+1) }, x)
	return x, ids
}

func (r *rig) sourceMessage(rows int) []byte {
	x, ids := r.drifted(rows)
	return samples.Message(x, codec.Values{Name: "id", Data: ids})
}

func (r *rig) publish(topic string, partition int, records ...kafkaio.Record) {
	r.Helper()
	r.check(r.client.Publish(r.Context(), topic, partition, records))
}

func (r *rig) sendTarget(rows int) {
	r.publish(r.cfg.Topics.Target, 0, kafkaio.Record{Value: samples.Message(r.clean(rows))})
}

// sendSource deals messages to the given partitions, or to all.
func (r *rig) sendSource(messages, rows int, partitions ...int) {
	if partitions == nil {
		for p := range r.cfg.Topics.Partitions {
			partitions = append(partitions, p)
		}
	}
	records := map[int][]kafkaio.Record{}
	for i := range messages {
		p := partitions[i%len(partitions)]
		r.sent++
		records[p] = append(records[p], kafkaio.Record{Time: r.began.Add(time.Duration(r.sent) * time.Millisecond), Value: r.sourceMessage(rows)})
	}
	for p, batch := range records {
		r.publish(r.cfg.Topics.Source, p, batch...)
	}
}

type placed struct {
	kafkaio.Record
	partition int
}

func (r *rig) read(topic string) (records []placed) {
	r.Helper()
	for p := range must(r.client.Describe(r.Context(), topic)).Partitions {
		for record, err := range r.client.ReadToEnd(r.Context(), topic, p, kafkaio.Earliest) {
			r.check(err)
			records = append(records, placed{record, p})
		}
	}
	return records
}

func values(message []byte, features codec.Features) *mat.Dense {
	batch := must(codec.DecodeMessage(message, codec.DefaultLimits()))
	return must(batch.Extract(features, "", codec.MissingDead, nil)).X
}

func ids(message []byte) (ids []int) {
	if x := values(message, codec.Features{{Name: "id"}}); x != nil {
		for _, id := range mat.Col(nil, 0, x) {
			ids = append(ids, int(id))
		}
	}
	return ids
}

// awaitRows waits until the mapped topic holds every row from an id on, but for
// some, and returns its records.
func (r *rig) awaitRows(from int, except ...int) (records []placed) {
	r.Helper()
	r.eventually(fmt.Sprintf("rows %d to %d are mapped", from, len(r.truth)), func() bool {
		seen := map[int]bool{}
		for _, id := range except {
			seen[id] = true
		}
		records = r.read(r.cfg.Topics.Mapped)
		for _, record := range records {
			for _, id := range ids(record.Value) {
				seen[id] = true
			}
		}
		for id := from; id < len(r.truth); id++ {
			if !seen[id] {
				return false
			}
		}
		return true
	})
	return records
}

// errorFrom is the root mean square distance from the truth of the rows from an id on.
func (r *rig) errorFrom(records []placed, from, to int) float64 {
	var sum, count float64
	for _, record := range records {
		x := values(record.Value, samples.Features)
		for i, id := range ids(record.Value) {
			for j := 0; j < 3 && from <= id && id < to; j++ {
				miss := x.At(i, j) - r.truth[id][j]
				sum, count = sum+miss*miss, count+1
			}
		}
	}
	return math.Sqrt(sum / count)
}

// versionsFrom counts the records of each model, among those from a row's id on.
func versionsFrom(records []placed, from int) map[string]int {
	versions := map[string]int{}
	for _, record := range records {
		if ids(record.Value)[0] >= from {
			versions[record.Header(delivery.HeaderModel)]++
		}
	}
	return versions
}

func (r *rig) view() *state.View {
	return must(cluster.OpenStore(r.Context(), r.client, r.cfg.Topics.State)).View()
}

// sum adds up a figure of each source partition.
func (r *rig) sum(figure func(view *state.View, id int) int) (total int) {
	view := r.view()
	for id := range must(r.client.Describe(r.Context(), r.cfg.Topics.Source)).Partitions {
		total += figure(view, id)
	}
	return total
}

func (r *rig) admitted() int {
	return r.sum(func(view *state.View, id int) int { return int(view.Summary(id).Body.Admitted) })
}

func (r *rig) surveyed() int {
	return r.sum(func(view *state.View, id int) int { return view.Columns(id).Body.Rows })
}

func (r *rig) write(record state.Record) {
	r.publish(r.cfg.Topics.State, 0, kafkaio.Record{Key: []byte(record.Key), Value: record.Value})
}

func (r *rig) fleet() *Fleet {
	if r.opened == nil {
		r.opened = must(OpenFleet(r.Context(), r.cfg, r.log))
		r.Cleanup(r.opened.Close)
	}
	return r.opened
}

// warm starts a worker, and returns once it has mapped and learned some rows.
func (r *rig) warm() (stop func()) {
	r.Helper()
	r.sendTarget(600)
	r.sendSource(16, 32)
	stop = r.start()
	r.awaitRows(0)
	r.settle()
	return stop
}

// settle waits until the last refit has seen every row sent.
func (r *rig) settle() {
	r.Helper()
	r.eventually("every row is in a refit", func() bool { return r.view().Guide().Body.Admitted == int64(len(r.truth)) })
}
