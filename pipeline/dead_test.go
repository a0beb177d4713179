package pipeline

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
	"github.com/otstream/otstream/internal/testkit/samples"
)

func (r *rig) awaitDead(letters int) map[string][]placed {
	r.Helper()
	var byOrigin map[string][]placed
	r.eventually(fmt.Sprintf("%d dead letters arrive", letters), func() bool {
		byOrigin = map[string][]placed{}
		for _, record := range r.read(r.cfg.Topics.Dead) {
			origin := strings.TrimPrefix(record.Header(delivery.HeaderOrigin), r.cfg.Name+".")
			byOrigin[origin] = append(byOrigin[origin], record)
		}
		return len(byOrigin) >= letters
	})
	return byOrigin
}

func (r *rig) messageWithNaN() (message []byte, id int) {
	x, numbers := r.drifted(5)
	x.Set(2, 1, math.NaN())
	return samples.Message(x, codec.Values{Name: "id", Data: numbers}), int(numbers[2])
}

// The bad messages come first, where they could also mislead warm-up.
func TestBadInputGoesToTheDeadTopicWithItsCause(t *testing.T) {
	r := newRig(t)
	whole := samples.Message(r.clean(10))
	bad := []struct {
		value []byte
		cause string
	}{
		{[]byte{}, "empty"},
		{nil, "empty"},
		{[]byte("hello world"), "not Arrow"},
		{whole[:len(whole)-8], "end-of-stream"},
		{samples.Message(mat.NewDense(1, 2, []float64{1, 2})), `"z"`},
	}
	for _, b := range bad {
		r.publish(r.cfg.Topics.Source, 1, kafkaio.Record{Key: []byte("k"), Value: b.value})
	}
	withNaN, lost := r.messageWithNaN()
	r.publish(r.cfg.Topics.Source, 1, kafkaio.Record{Value: withNaN})
	r.publish(r.cfg.Topics.Target, 0, kafkaio.Record{Value: []byte("hello target")})
	r.sendTarget(600)
	r.sendSource(16, 32)
	r.start()

	if records := r.awaitRows(0, lost); slices.ContainsFunc(records, func(p placed) bool { return slices.Contains(ids(p.Value), lost) }) {
		t.Error("the row with a NaN was mapped")
	}
	dead := r.awaitDead(len(bad) + 2)
	for offset, b := range bad {
		letter := dead[fmt.Sprint("source/1/", offset)][0]
		if !strings.Contains(letter.Header(delivery.HeaderError), b.cause) || !bytes.Equal(letter.Value, b.value) || string(letter.Key) != "k" {
			t.Errorf("message %d: cause %q, want %q and the message as it came", offset, letter.Header(delivery.HeaderError), b.cause)
		}
	}
	row := dead[fmt.Sprint("source/1/", len(bad))][0]
	columns := must(codec.DecodeMessage(row.Value, codec.DefaultLimits())).Names()
	if !slices.Equal(ids(row.Value), []int{lost}) || !slices.Contains(columns, "otstream_error") || !strings.Contains(row.Header(delivery.HeaderError), "NaN") {
		t.Errorf("the bad row came as ids %v, columns %v, cause %q", ids(row.Value), columns, row.Header(delivery.HeaderError))
	}
	if len(dead["target/0/0"]) != 1 {
		t.Errorf("the bad target message has %d dead letters, want 1", len(dead["target/0/0"]))
	}
}

func TestMissingValuesFollowTheSetting(t *testing.T) {
	for missing, wantFinite := range map[string]int{"impute": 5, "pass": 4} {
		t.Run(missing, func(t *testing.T) {
			r := newRig(t, func(c *config.Config) { c.Features.Missing = missing })
			r.warm()
			message, id := r.messageWithNaN()
			r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: message})
			records := r.awaitRows(0)
			out := records[slices.IndexFunc(records, func(p placed) bool { return slices.Contains(ids(p.Value), id) })]
			if finite := values(out.Value, samples.Features).RawMatrix().Rows; finite != wantFinite || len(r.read(r.cfg.Topics.Dead)) > 0 {
				t.Errorf("%d finite rows came out, want %d and no dead letter", finite, wantFinite)
			}
			r.eventually("all rows but that one are admitted", func() bool { return r.admitted() == len(r.truth)-1 })
		})
	}
}

func TestOutputTooLargeForItsTopicIsCut(t *testing.T) {
	t.Parallel()
	brokers, name := kafkatest.Brokers(t), kafkatest.Name(t)
	client := must(kafkaio.Dial(t.Context(), kafkaio.Options{Brokers: brokers}))
	defer client.Close()
	for _, topic := range []string{".mapped", ".dead"} {
		must(client.Ensure(t.Context(), kafkaio.TopicSpec{Name: name + topic, Partitions: 3, MaxMessageBytes: 20000}))
	}
	r := newRigOn(t, brokers, func(c *config.Config) { c.Name = name })
	junk := bytes.Repeat([]byte("junk "), 10000)
	wideRow := samples.Message(r.clean(1), codec.Values{Name: "note", Data: []string{string(junk)}})
	r.publish(r.cfg.Topics.Source, 3, kafkaio.Record{Value: r.sourceMessage(2000)},
		kafkaio.Record{Value: junk}, kafkaio.Record{Value: wideRow}, kafkaio.Record{Key: junk, Value: []byte("x")})
	r.sendTarget(600)
	r.start()

	parts := r.awaitRows(0)
	var order []int
	for i, part := range parts {
		order = append(order, ids(part.Value)...)
		if want := fmt.Sprintf("%d/%d", i+1, len(parts)); part.Header(delivery.HeaderPart) != want || part.partition != 0 {
			t.Errorf("record %d is part %q on partition %d, want %s on 0", i, part.Header(delivery.HeaderPart), part.partition, want)
		}
	}
	if len(parts) < 4 || !slices.IsSorted(order) {
		t.Errorf("%d parts, in order: %v", len(parts), slices.IsSorted(order))
	}
	dead := r.awaitDead(3)
	for origin, want := range map[string][]byte{"source/3/1": junk, "source/3/2": wideRow, "source/3/3": []byte("x")} {
		var joined []byte
		for _, part := range dead[origin] {
			joined = append(joined, part.Value...)
		}
		if !bytes.Equal(joined, want) {
			t.Errorf("the parts of %s join to %d bytes, want the %d that came", origin, len(joined), len(want))
		}
	}
}
