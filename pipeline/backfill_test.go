package pipeline

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/samples"
)

// modelFile fits a model on new rows of the rig's drift.
func (r *rig) modelFile() string {
	dir := r.TempDir()
	o := FitOptions{Source: filepath.Join(dir, "s.arrows"), Target: filepath.Join(dir, "t.arrows"), Out: filepath.Join(dir, "m.arrow")}
	x, _ := r.drifted(100)
	r.check(errors.Join(os.WriteFile(o.Source, samples.Message(x), 0o600), os.WriteFile(o.Target, samples.Message(r.clean(100)), 0o600)))
	must(Fit(r.Context(), r.cfg, o, r.log))
	return o.Out
}

// originsIn lists the partition and offset of each record's origin.
func (r *rig) originsIn(topic string) string {
	var origins []string
	for _, record := range r.read(topic) {
		origins = append(origins, strings.TrimPrefix(record.Header(delivery.HeaderOrigin), r.cfg.Topics.Source+"/"))
	}
	return strings.Join(origins, " ")
}

func TestABackfillMapsJustItsStretch(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Topics.Partitions = 2 })
	r.began = r.began.Truncate(time.Second)
	model := r.modelFile()
	r.sendSource(8, 5)
	at := func(millis float64) string {
		return r.began.Add(time.Duration(millis * 1e6)).In(time.FixedZone("", 7200)).Format(time.RFC3339Nano)
	}
	for i, c := range []struct{ from, to, want string }{
		{"", "", "0/0 0/1 0/2 0/3 1/0 1/1 1/2 1/3"},
		{"1", "3", "0/1 0/2 1/1 1/2"},
		{"0=3, 1=2", "99", "0/3 1/2 1/3"},
		{"Earliest", "1=0", "0/0 0/1 0/2 0/3"},
		{at(3), at(6), "0/1 0/2 1/1"},
		{at(7.5), "2999-01-01", "1/3"},
		{"1960-01-01 12:00", at(2), "0/0"},
	} {
		o := BackfillOptions{Model: model, From: c.from, To: c.to, Topic: fmt.Sprint(r.cfg.Name, ".out", i)}
		result := must(Backfill(t.Context(), r.cfg, o, r.log))
		if got := r.originsIn(o.Topic); got != c.want || result.Rows != 5*int64(len(strings.Fields(c.want))) {
			t.Errorf("from %q to %q: got %s and %+v, want %s", c.from, c.to, got, result, c.want)
		}
	}
	for want, o := range map[string]BackfillOptions{
		"--from takes":     {Model: model, From: "yesterday"},
		"--to takes":       {Model: model, To: "0=1,0=2"},
		"no partition 2":   {Model: model, From: "2=0"},
		"holds no message": {Model: model, From: "3", To: "2"},
		"something else":   {Model: model, Topic: r.cfg.Topics.Source},
		"uses":             {Model: model, Topic: r.cfg.Name},
		"absent.arrow":     {Model: "absent.arrow"},
		"no model":         {Model: "abc123"},
	} {
		if _, err := Backfill(t.Context(), r.cfg, o, r.log); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestABackfillPublishesOnlyWhatIsMissing(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Topics.Partitions = 1 })
	o := BackfillOptions{Model: r.modelFile(), From: "2"}
	r.sendSource(3, 5)
	x, numbers := r.drifted(5)
	x.Set(2, 0, math.NaN())
	r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: []byte("text")}, kafkaio.Record{Value: samples.Message(x, codec.Values{Name: "id", Data: numbers})})
	must(Backfill(t.Context(), r.cfg, o, r.log))
	o.From = "earliest"
	result := must(Backfill(t.Context(), r.cfg, o, r.log))
	if mapped, dead := r.originsIn(result.Topic), r.originsIn(result.DeadTopic); mapped != "0/2 0/4 0/0 0/1" || dead != "0/3 0/4" ||
		result.Present != 4 || result.DeadLetters != 2 || result.Rows != 19 {
		t.Errorf("got %s, %s and %+v", mapped, dead, result)
	}
	out := ConsumeOptions{Topic: result.Topic, Out: filepath.Join(t.TempDir(), "out.csv")}
	if counts := must(Consume(t.Context(), r.cfg, out, r.log)); counts.Rows != 19 {
		t.Errorf("an earlier stretch after a later one gave %+v", counts)
	}
	o.Model = r.modelFile()
	if _, err := Backfill(t.Context(), r.cfg, o, r.log); err == nil || !strings.Contains(err.Error(), result.Version) {
		t.Errorf("another model got %v", err)
	}
}

func TestABackfillMatchesTheFleetAndLeavesItAlone(t *testing.T) {
	r := newRig(t)
	r.warm()()
	live := r.read(r.cfg.Topics.Mapped)
	r.sendSource(4, 32)
	sizes := func() (sizes []int64) {
		for _, topic := range []string{r.cfg.Topics.Mapped, r.cfg.Topics.Dead, r.cfg.Topics.State, r.cfg.Topics.Models} {
			// Offsets, as compaction may lower a count of records.
			ends := must(cluster.EndOffsets(t.Context(), r.client, must(r.client.Describe(t.Context(), topic))))
			sizes = append(sizes, ends[0]+ends[1]+ends[2]+ends[3])
		}
		return sizes
	}
	before := sizes()
	result := must(Backfill(t.Context(), r.cfg, BackfillOptions{Model: live[0].Header(delivery.HeaderModel)[:10]}, r.log))
	if after := sizes(); !slices.Equal(before, after) || result.Messages != 20 {
		t.Errorf("the fleet's topics went from %v to %v with %+v", before, after, result)
	}
	if got := r.read(result.Topic)[0]; !slices.Equal(got.Value, live[0].Value) || !got.Time.Equal(live[0].Time) {
		t.Error("the backfill's record is not the fleet's")
	}
	// The group has not moved, so the fleet still maps what came while it was down.
	r.start()
	r.awaitRows(0)
}
