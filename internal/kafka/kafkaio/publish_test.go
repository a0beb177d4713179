package kafkaio

import (
	"bytes"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

func TestRecordsSurviveUnchanged(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	now := time.UnixMilli(time.Now().UnixMilli())
	want := []Record{
		{Offset: 0, Time: now},
		{Offset: 1, Time: now.Add(-time.Hour), Key: []byte{}, Value: []byte{}},
		{Offset: 2, Time: time.UnixMilli(0), Key: []byte("k"), Value: []byte("v"),
			Headers: []Header{{"a", nil}, {"", []byte{}}, {"a", []byte("last")}}},
		{Offset: 3, Time: now, Value: bytes.Repeat([]byte("ab"), sharedValueBytes), Headers: []Header{{"after", []byte("a piece")}}},
		{Offset: 4, Time: now, Value: bytes.Repeat([]byte("c"), sharedValueBytes)},
	}
	must(t, f.Publish(f.ctx, f.topic, 0, want))
	if got := f.readFrom(Earliest).Records; !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v\nwant %#v", got, want)
	}
	if got := f.readFrom(2).Records; len(got) != 3 || got[0].Header("a") != "last" {
		t.Errorf("from the middle of the batch: %v", got)
	}
	fetches := f.peer(kgo.ConsumeTopics(f.topic)).PollFetches(f.ctx)
	if fetches.NumRecords() != len(want) {
		t.Fatalf("another library read %d records: %v", fetches.NumRecords(), fetches.Err())
	}
	for i, r := range fetches.Records() {
		if w := want[i]; !reflect.DeepEqual([][]byte{r.Key, r.Value}, [][]byte{w.Key, w.Value}) || !r.Timestamp.Equal(w.Time) || len(r.Headers) != len(w.Headers) {
			t.Errorf("another library read %+v, want %+v", r, w)
		}
	}
}

func TestPublishKeepsUnderTheLimit(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{MaxMessageBytes: 20_000})
	var records []Record
	var want []string
	for i := range 3000 {
		want = append(want, strconv.Itoa(i)+strings.Repeat("x", i%100))
		records = append(records, Record{Value: []byte(want[i])})
	}
	must(t, f.Publish(f.ctx, f.topic, 0, records))
	f.configure("max.message.bytes", 5000) // behind the client's back
	must(t, f.Publish(f.ctx, f.topic, 0, records))
	f.expect(f.readFrom(Earliest), append(want, want...)...)

	topic, err := f.Describe(f.ctx, f.topic)
	must(t, err)
	full := strings.Repeat("y", topic.Room()-Record{}.Size())
	over := []Record{{Value: []byte(full)}, {Value: []byte(full + "y")}, {Value: []byte("after")}}
	if err := f.Publish(f.ctx, f.topic, 0, over); !errors.Is(err, ErrTooLarge) || !says(err, "max.message.bytes is 5000") {
		t.Errorf("got %v, want ErrTooLarge with the setting", err)
	}
	f.expect(f.readFrom(6000), full)
	f.configure("max.message.bytes", 6000)
	must(t, f.Publish(f.ctx, f.topic, 0, over[1:]))
}

func TestARefusedTimeIsReplaced(t *testing.T) {
	t.Parallel()
	if !kafkatest.Real() {
		t.Skip("the embedded broker accepts any time")
	}
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	f.configure("message.timestamp.after.max.ms", time.Hour.Milliseconds()) // the default only from Kafka 4
	past := time.UnixMilli(time.Now().UnixMilli()).Add(-time.Minute)
	must(t, f.Publish(f.ctx, f.topic, 0, []Record{{Time: past}, {Time: past.AddDate(1, 0, 0)}, {Time: past}}))
	got := f.readFrom(Earliest).Records
	if len(got) != 3 || got[0].Time != past || got[2].Time != past || time.Until(got[1].Time) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestCutConnectionsAreRetriedAndRepeatNothing(t *testing.T) {
	t.Parallel()
	for _, applied := range []bool{false, true} {
		b := kafkatest.Embedded(t)
		f := setUp(t, b.Brokers(), TopicSpec{})
		hits := []<-chan struct{}{
			b.Fail(kafkatest.Fault{Request: kafkatest.Produce, Topic: f.topic, N: 2, Applied: applied}),
			b.Fail(kafkatest.Fault{Request: kafkatest.Fetch, N: 1, Applied: applied}),
			b.Fail(kafkatest.Fault{Request: kafkatest.Commit, N: 1, Applied: applied}),
		}
		f.put("a", "b", "c")
		f.expect(f.readFrom(Earliest), "a", "b", "c")
		must(t, f.next(f.join()).Commit(f.ctx, 0, Position{2, NoEpoch}))
		if got := b.GroupInfo(f.topic).Commits[f.topic][0].Offset; got != 2 {
			t.Errorf("committed %d, want 2", got)
		}
		for i, hit := range hits {
			select {
			case <-hit:
			default:
				t.Errorf("fault %d never struck", i)
			}
		}
	}
}
