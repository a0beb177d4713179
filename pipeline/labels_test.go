package pipeline

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/join"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
	"github.com/otstream/otstream/internal/testkit/samples"
)

func withClass(c *config.Config) { c.Label, c.Topics.Partitions = "class", 2 }

func withID(c *config.Config) { c.ID = "id" }

// classOf names the cluster of a row that has not drifted.
func classOf(row []float64) string {
	switch {
	case row[2] > 3.5:
		return "d"
	case row[1] > 3:
		return "c"
	case row[0] > 2:
		return "b"
	}
	return "a"
}

func (r *rig) sendClassifiedTarget() {
	x, classes := r.clean(600), make([]string, 600)
	for i := range classes {
		classes[i] = classOf(x.RawRowView(i))
	}
	r.publish(r.cfg.Topics.Target, 0, kafkaio.Record{Value: samples.Message(x, codec.Values{Name: "class", Data: classes})})
}

func (r *rig) classes(from, to int) (classes []string) {
	for _, row := range r.truth[from:to] {
		classes = append(classes, classOf(row))
	}
	return classes
}

func (r *rig) sendLabelColumns(partition int, columns ...codec.Values) {
	r.publish(r.cfg.Topics.Labels, partition, kafkaio.Record{Value: must(must(codec.NewBatch(columns...)).Encode(math.MaxInt32))[0]})
}

// sendLabels has the ids from one on as text, where the source has numbers.
func (r *rig) sendLabels(partition, from int, classes ...string) {
	ids := make([]string, len(classes))
	for i := range ids {
		ids[i] = strconv.Itoa(from + i)
	}
	r.sendLabelColumns(partition, codec.Values{Name: "id", Data: ids}, codec.Values{Name: "class", Data: classes})
}

// awaitLabels waits for the fleet's counts, and for a refit with so many labels.
func (r *rig) awaitLabels(want join.Counts, learned int64) {
	r.Helper()
	var got join.Counts
	var gotLearned int64
	defer func() { r.Logf("counted %+v, and learned from %d", got, gotLearned) }()
	r.eventually("the labels are counted and in a refit", func() bool {
		view := r.view()
		got, gotLearned = join.Count(view, time.Now()), view.Guide().Body.Labels
		return got == want && gotLearned == learned
	})
}

func TestLateLabelsJoinOnceThroughARestartAndNotThroughAReset(t *testing.T) {
	r := newRig(t, withClass, withID)
	r.sendClassifiedTarget()
	r.sendSource(16, 32)
	stop := r.start()
	r.awaitRows(0)

	// The rows 0 to 31 are in partition 0, and 32 to 63 in partition 1. Row 512 is yet to come.
	r.sendLabelColumns(1, codec.Values{Name: "id", Data: []int64{3}})
	r.sendLabels(1, 0, r.classes(0, 40)...)
	r.sendLabels(0, 512, "a")
	r.sendLabels(0, 1_000_000, "a")
	r.awaitLabels(join.Counts{Joined: 40, Waiting: 2}, 40)
	stop()

	r.sendLabels(0, 0, append(r.classes(0, 2), "wrong", "")...)
	r.sendLabels(0, 100, r.classes(100, 110)...)
	r.start(serveHTTP)
	r.sendSource(2, 32)
	r.awaitLabels(join.Counts{Joined: 51, Waiting: 1, Repeated: 2, Corrected: 2}, 53)
	r.awaitAnswer("/metrics", `otstream_late_labels{state="joined"} 51`, "otstream_scored_rows 11")
	if before, after := r.gauge(`otstream_accuracy{stage="before"}`), r.gauge(`otstream_accuracy{stage="after"}`); !(before < 0.6 && after > 0.8) {
		t.Errorf("accuracy is %v before mapping, and %v after", before, after)
	}
	r.awaitAnswer("/", "% unmapped and ", "<div>2 corrected</div>")
	r.sendLabels(0, 100, "wrong", "")
	r.awaitAnswer("/metrics", "otstream_scored_rows 9")
	r.awaitLabels(join.Counts{Joined: 51, Waiting: 1, Repeated: 2, Corrected: 4}, 55)

	// Neither the old labels come back after a reset, nor new ones of the old rows.
	r.check(r.fleet().ResetSource(t.Context()))
	r.awaitAnswer("/metrics", "otstream_scored_rows 0")
	r.sendSource(8, 32)
	r.sendLabels(1, 570, r.classes(570, 580)...)
	r.awaitLabels(join.Counts{Joined: 55, Waiting: 7, Repeated: 2, Corrected: 4}, 4)

	dead := r.read(r.cfg.Topics.Dead)
	if len(dead) != 1 || !strings.Contains(dead[0].Header(delivery.HeaderError), `missing column "class"`) || dead[0].Header(delivery.HeaderOrigin) != r.cfg.Topics.Labels+"/1/0" {
		t.Errorf("the dead topic has %v", dead)
	}
	if mapped := r.awaitRows(0); len(mapped) != r.sent {
		t.Errorf("%d messages were mapped, of %d", len(mapped), r.sent)
	}
}

func TestLabelsWithFeaturesReachTheirKeyFromATopicThatComesLater(t *testing.T) {
	r := newRig(t, byDevice, withClass)
	r.sendClassifiedTarget()
	d := &devices{r, map[string]int64{}}
	d.send(6, 0, 1)
	r.start(serveHTTP)
	d.awaitStored()
	written := len(r.read(r.cfg.Topics.Keys))
	if _, err := r.client.Describe(t.Context(), r.cfg.Topics.Labels); err == nil {
		t.Fatal("a fleet without ids has created the labels topic")
	}
	must(r.client.Ensure(t.Context(), kafkaio.TopicSpec{Name: r.cfg.Topics.Labels, Partitions: 1}))
	label := func(device, rows int) {
		first := len(r.truth)
		x := values(d.message(device, rows).Value, samples.Features)
		classes := r.classes(first, first+rows)
		r.truth = r.truth[:first]
		names := strings.Fields(strings.Repeat(deviceName(device)+" ", rows))
		r.publish(r.cfg.Topics.Labels, 0, kafkaio.Record{Value: samples.Message(x, codec.Values{Name: "class", Data: classes}, codec.Values{Name: "device", Data: names})})
	}
	label(1, 20)
	label(3, 10) // which has not sent yet
	r.awaitLabels(join.Counts{Joined: 30}, 30)
	r.awaitAnswer("/metrics", "otstream_scored_rows 20")
	if after := r.gauge(`otstream_accuracy{stage="after"}`); !(after > 0.8) {
		t.Errorf("the key's rows have an accuracy of %v", after)
	}
	r.eventually("the key's partition has dealt with the labels", func() bool { return state.Get(r.view(), state.JoinKey(1)).Body.Labels[0].Next == 2 })
	if keys := r.read(r.cfg.Topics.Keys); len(keys) == written || string(keys[len(keys)-2].Key) != "key/d1" {
		t.Error("the join's checkpoint has come before the labelled key is stored")
	}
	d.send(1, 3)
	r.awaitAnswer("/metrics", "otstream_scored_rows 30")
}

func TestInlineResponsesAreScoredWithNoAccessToTheLabelsTopic(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Embedded(t)
	r := newRigOn(t, broker.Brokers(), serveHTTP, func(c *config.Config) { c.Response, c.Topics.Partitions = "dose", 1 })
	must(r.client.Ensure(t.Context(), kafkaio.TopicSpec{Name: r.cfg.Topics.Labels, Partitions: 1}))
	broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: r.cfg.Topics.Labels, Err: kerr.TopicAuthorizationFailed, Count: -1})
	target := r.clean(600)
	r.publish(r.cfg.Topics.Target, 0, kafkaio.Record{Value: samples.Message(target, codec.Values{Name: "dose", Data: mat.Col(nil, 0, target)})})
	send := func(rows, known int) {
		x, ids := r.drifted(rows)
		doses := make([]float64, rows)
		for i, id := range ids {
			if doses[i] = r.truth[id][0]; i >= known {
				doses[i] = math.NaN()
			}
		}
		r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: samples.Message(x, codec.Values{Name: "id", Data: ids}, codec.Values{Name: "dose", Data: doses})})
	}
	send(256, 256) // the warm-up, which its own model maps
	r.start()
	r.awaitRows(0)
	send(64, 40)
	r.awaitAnswer("/metrics", "otstream_scored_rows 40")
	if before, after := r.gauge(`otstream_rmse{stage="before"}`), r.gauge(`otstream_rmse{stage="after"}`); !(after < 1 && before > 2*after) {
		t.Errorf("RMSE is %v before mapping, and %v after", before, after)
	}
	r.awaitAnswer("/", "RMSE is ")
	var report strings.Builder
	if r.check(Check(t.Context(), r.cfg, r.log, &report)); !strings.Contains(report.String(), ".labels: not permitted") {
		t.Errorf("check says:\n%s", &report)
	}
}

func TestJSONLabelsFindJSONRowsAndProduceKeepsTheirOrder(t *testing.T) {
	r := newRig(t, withClass, withID, func(c *config.Config) { c.Messages.Format = "json" })
	r.sendClassifiedTarget()
	x, ids := r.drifted(256)
	events := make([]kafkaio.Record, len(ids))
	for i, id := range ids {
		events[i].Value = fmt.Appendf(nil, `{"id":%d,"x":%f,"y":%f,"z":%f}`, id, x.At(i, 0), x.At(i, 1), x.At(i, 2))
	}
	r.publish(r.cfg.Topics.Source, 1, events...)
	file := filepath.Join(t.TempDir(), "labels.csv")
	r.check(os.WriteFile(file, []byte("id,class\n7,a\n7,b\n200,c\n"), 0o600))
	must(Produce(t.Context(), r.cfg, ProduceOptions{Topic: r.cfg.Topics.Labels, Files: []string{file}, Rows: 1}, r.log))
	if sent := r.read(r.cfg.Topics.Labels); len(sent) != 3 || sent[2].partition != 0 {
		t.Errorf("produce has sent %v", sent)
	}
	r.start()
	r.awaitLabels(join.Counts{Joined: 2, Corrected: 1}, 2)
	var labels []kafkaio.Record
	for _, text := range []string{`{"id":"9","class":"a"}`, `{"id":200,"class":null}`, `{"x":11,"y":20.5,"z":30,"class":"a"}`, `{"class":"a"}`, `{"id":1}`, `{"id":`} {
		labels = append(labels, kafkaio.Record{Value: []byte(text)})
	}
	r.publish(r.cfg.Topics.Labels, 1, labels...)
	r.awaitLabels(join.Counts{Joined: 4, Corrected: 2}, 5)
	dead := r.read(r.cfg.Topics.Dead)
	if len(dead) != 3 {
		t.Fatalf("the dead topic has %v", dead)
	}
	for i, cause := range []string{"a label needs", `missing column "class"`, "JSON"} {
		if got := dead[i].Header(delivery.HeaderError); !strings.Contains(got, cause) || string(dead[i].Value) != string(labels[3+i].Value) {
			t.Errorf("%s is dead, since %s", dead[i].Value, got)
		}
	}
}
