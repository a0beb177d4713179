package pipeline

import (
	"context"
	"errors"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/samples"
)

func onePartition(c *config.Config) { c.Topics.Partitions = 1 }

// wrongFile is a message that shares no column with the others.
func wrongFile(rows int) kafkaio.Record {
	batch := must(codec.NewBatch(codec.Values{Name: "other", Data: make([]float64, rows)}))
	return kafkaio.Record{Value: must(batch.Encode(1 << 20))[0]}
}

func (r *rig) deleteTopic(name string) {
	must(kadm.NewClient(r.kgo()).DeleteTopic(r.Context(), name))
	r.eventually(name+" is gone", func() bool {
		_, err := r.client.Describe(r.Context(), name)
		return errors.Is(err, kafkaio.ErrNoTopic)
	})
}

func TestABadStartDoesNotBlockTheWarmup(t *testing.T) {
	for name, c := range map[string]struct{ source, target []kafkaio.Record }{
		"junk":           {source: slices.Repeat([]kafkaio.Record{{Value: []byte(`{"x": 1}`)}}, 700)},
		"a wrong source": {source: []kafkaio.Record{wrongFile(700)}},
		"a wrong target": {target: []kafkaio.Record{wrongFile(700)}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, onePartition)
			r.publish(r.cfg.Topics.Source, 0, c.source...)
			r.publish(r.cfg.Topics.Target, 0, c.target...)
			r.warm()
			if dead := r.read(r.cfg.Topics.Dead); len(dead) != len(c.source)+len(c.target) {
				t.Errorf("%d dead letters", len(dead))
			}
		})
	}
}

func TestAWrongTargetDoesNotStopAFleetThatHasAModel(t *testing.T) {
	r := newRig(t, onePartition, serveHTTP, func(c *config.Config) { c.StalenessTimeout, c.WarmupTimeout = time.Hour, 500*time.Millisecond })
	r.warm()
	r.check(r.fleet().ResetTarget(t.Context()))
	r.publish(r.cfg.Topics.Target, 0, wrongFile(700))
	r.sendSource(40, 64)
	r.awaitLog("nothing is learned", 1)
	r.awaitRows(0)
	r.awaitAnswer("/", "The fleet learns nothing: choose features")
	r.sendTarget(600)
	r.awaitNewModel()
	r.eventually("the page has learning go on", func() bool { return !strings.Contains(r.request(http.MethodGet, "/"), "learns nothing") })
}

func TestASmallBacklogDoesNotWaitForTheChoiceOfFeatures(t *testing.T) {
	r := newRig(t, onePartition, func(c *config.Config) { c.StalenessTimeout = time.Hour })
	r.warm()()
	r.check(r.fleet().ResetTarget(t.Context()))
	r.sendTarget(600)
	r.sendSource(20, 64)
	r.start(func(c *config.Config) { c.WarmupRows, c.WarmupTimeout = 10_000, time.Hour })
	r.awaitRows(0)
}

func TestAfterAResetAFewRowsDoNotReplaceTheModel(t *testing.T) {
	r := newRig(t, onePartition, func(c *config.Config) { c.WarmupTimeout = 200 * time.Millisecond })
	r.warm()
	old := r.current()
	r.check(r.fleet().ResetSource(t.Context()))
	// A row that comes before the worker has seen the reset is learned in the old epoch.
	r.sendSource(1, 1)
	sent := time.Now()
	r.eventually("the first row is in a summary or passed", func() bool { return r.admitted() > 0 || time.Since(sent) > 5*time.Second })
	// Each row waits for its summary, which together takes several timeouts.
	for rows := r.admitted() + 1; rows <= 5; rows++ {
		r.sendSource(1, 1)
		r.eventually("the row is in a summary", func() bool { return r.admitted() >= rows })
	}
	if r.current() != old {
		t.Error("five rows replaced the model")
	}
	r.sendSource(1, protocol.LeastToReplace)
	r.eventually("a new model is published", func() bool { return r.current() != old })
}

func TestARecreatedSourceIsReadFromItsStart(t *testing.T) {
	r := newRig(t, onePartition)
	r.warm()
	cursor := r.client.Follow(r.cfg.Topics.Source, 0, 0)
	old := must(cursor.Fetch(t.Context(), 0)).Next
	r.deleteTopic(r.cfg.Topics.Source)
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := cursor.Fetch(brief, 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("without a topic, a fetch gave %v", err)
	}
	must(cluster.EnsureTopics(t.Context(), r.client, r.cfg))
	r.sendSource(int(old)+20, 8)
	if fetched := must(cursor.Fetch(t.Context(), 0)); !fetched.Rewound || fetched.Records[0].Offset != 0 {
		t.Errorf("the cursor went on at offset %d", fetched.Records[0].Offset)
	}
	r.awaitRows(0)
}

func TestTheTargetTopicMayGoButNotTheState(t *testing.T) {
	r := newRig(t, onePartition, func(c *config.Config) { c.MaxStaleness++ }) // awaitNewModel needs refits, which a steady fleet does not make
	r.warm()()
	joins, stopped := r.logs.FilterMessage("joined the group").Len(), make(chan error, 1)
	go func() { stopped <- Run(t.Context(), r.cfg, r.log) }()
	r.awaitLog("joined the group", joins+1)
	r.awaitNewModel()
	r.deleteTopic(r.cfg.Topics.Target)
	for range 5 { // which outlasts a poll of the target
		r.awaitNewModel()
	}
	r.deleteTopic(r.cfg.Topics.State)
	r.eventually("the worker stops", func() bool { return len(stopped) > 0 })
	if err := <-stopped; err == nil || !strings.Contains(err.Error(), r.cfg.Topics.State+" was deleted") {
		t.Errorf("got %v", err)
	}
}

func TestConsumeGivesEachSetOfColumnsAFile(t *testing.T) {
	r := newRig(t, onePartition)
	usual := kafkaio.Record{Value: samples.Message(mat.NewDense(1, 2, []float64{1, math.NaN()}))}
	r.publish(r.cfg.Topics.Dead, 0, usual, wrongFile(1), usual, wrongFile(2))
	dir := t.TempDir()
	counts := must(Consume(t.Context(), r.cfg, ConsumeOptions{Topic: r.cfg.Topics.Dead, Out: filepath.Join(dir, "dead.csv")}, r.log))
	if files := must(os.ReadDir(dir)); counts != (Counts{Rows: 5, Messages: 4, MoreFiles: 1}) || len(files) != 2 {
		t.Errorf("got %+v, and the files %v", counts, files)
	}
	for name, want := range map[string]string{"dead.csv": "x,y\n1.0,NaN\n1.0,NaN\n", "dead.columns-2.csv": "other\n0.0\n0.0\n0.0\n"} {
		if got := string(must(os.ReadFile(filepath.Join(dir, name)))); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}
