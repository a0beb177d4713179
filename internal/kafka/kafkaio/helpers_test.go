package kafkaio

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap/zaptest"

	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

// fixture is a client and a new topic.
type fixture struct {
	*Client
	t     *testing.T
	ctx   context.Context
	topic string
}

func setUp(t *testing.T, brokers []string, spec TopicSpec) *fixture {
	t.Helper()
	return setUpWith(t, Options{Brokers: brokers, Log: zaptest.NewLogger(t)}, spec)
}

func setUpWith(t *testing.T, o Options, spec TopicSpec) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 90*time.Second)
	t.Cleanup(cancel)
	c, err := Dial(ctx, o)
	must(t, err)
	t.Cleanup(c.Close)
	spec.Name, spec.Partitions = kafkatest.Name(t), max(spec.Partitions, 1)
	_, err = c.Ensure(ctx, spec)
	must(t, err)
	return &fixture{c, t, ctx, spec.Name}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// put publishes each value as a batch of its own.
func (f *fixture) put(values ...string) {
	f.t.Helper()
	for _, v := range values {
		must(f.t, f.Publish(f.ctx, f.topic, 0, []Record{{Value: []byte(v)}}))
	}
}

// drain reads a cursor to the end, and sums its fetches.
func (f *fixture) drain(c *Cursor) (all Fetched) {
	f.t.Helper()
	for {
		got, err := c.Fetch(f.ctx, 10*time.Millisecond)
		must(f.t, err)
		all = Fetched{append(all.Records, got.Records...), got.Next, got.End, all.Lost + got.Lost, all.Rewound || got.Rewound}
		if got.Next == got.End {
			return all
		}
	}
}

func (f *fixture) readFrom(offset int64) Fetched {
	f.t.Helper()
	return f.drain(f.Cursor(f.topic, 0, offset))
}

func (f *fixture) expect(got Fetched, want ...string) {
	f.t.Helper()
	var values []string
	for _, r := range got.Records {
		values = append(values, string(r.Value))
	}
	if !slices.Equal(values, want) {
		f.t.Fatalf("read %.200q, want %.200q", values, want)
	}
}

func (f *fixture) await(what string, done func() bool) {
	f.t.Helper()
	for !done() {
		select {
		case <-f.ctx.Done():
			f.t.Fatalf("timed out waiting for %s", what)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// peer returns a client from another library, which writes to partition 0.
func (f *fixture) peer(options ...kgo.Opt) *kgo.Client {
	f.t.Helper()
	c, err := kgo.NewClient(append(options, kgo.SeedBrokers(f.brokers...),
		kgo.DefaultProduceTopic(f.topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	must(f.t, err)
	f.t.Cleanup(c.Close)
	return c
}

// configure changes a setting of the topic, and waits for it to take hold.
func (f *fixture) configure(name string, value any) {
	f.t.Helper()
	peer, text := f.peer(), fmt.Sprint(value)
	r, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: f.topic,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &text}},
	}}}).RequestWith(f.ctx, peer)
	must(f.t, err)
	must(f.t, check(r.Resources[0].ErrorCode, "", ""))
	f.await(name, func() bool {
		r, err := (&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: f.topic, ConfigNames: []string{name},
		}}}).RequestWith(f.ctx, peer)
		must(f.t, err)
		return *r.Resources[0].Configs[0].Value == text
	})
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }
