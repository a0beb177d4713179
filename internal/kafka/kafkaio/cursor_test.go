package kafkaio

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

// transact opens a transaction and writes a batch in it. A value "k=v" has the key k.
func (f *fixture) transact(p *kgo.Client, values ...string) (end func(kgo.TransactionEndTry)) {
	f.t.Helper()
	must(f.t, p.BeginTransaction())
	var records []*kgo.Record
	for _, v := range values {
		key, _, _ := strings.Cut(v, "=")
		records = append(records, kgo.KeyStringRecord(key, v))
	}
	must(f.t, p.ProduceSync(f.ctx, records...).FirstErr())
	return func(how kgo.TransactionEndTry) { must(f.t, p.EndTransaction(f.ctx, how)) }
}

func (f *fixture) awaitEnd(want int64) {
	f.t.Helper()
	f.await("the stable end", func() bool {
		_, end, err := f.Bounds(f.ctx, f.topic, 0)
		must(f.t, err)
		return end == want
	})
}

func TestOnlyCommittedRecordsAreRead(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	p, q := f.peer(kgo.TransactionalID(f.topic+"p")), f.peer(kgo.TransactionalID(f.topic+"q"))
	f.put("plain")
	endP := f.transact(p, "aborted", "aborted")
	endQ := f.transact(q, "interleaved")
	f.put("held back")
	f.awaitEnd(1)
	cursor := f.Cursor(f.topic, 0, Earliest)
	f.expect(f.drain(cursor), "plain")

	endP(kgo.TryAbort)
	endQ(kgo.TryCommit)
	f.transact(p, "after an abort")(kgo.TryCommit)
	f.transact(p, "aborted at the end")(kgo.TryAbort)
	f.awaitEnd(11)
	for _, got := range []Fetched{f.drain(cursor), f.readFrom(2)} {
		f.expect(got, "interleaved", "held back", "after an abort")
		if got.Next != 11 {
			t.Errorf("stopped at %d, before the last marker", got.Next)
		}
	}
}

// cleanable returns a cluster, and a function that hurries its compaction and
// retention. Apache Kafka, as the script sets it up, needs no hurrying.
func cleanable(t *testing.T) (brokers []string, clean func()) {
	if kafkatest.Real() {
		return kafkatest.Brokers(t), func() {}
	}
	b := kafkatest.Embedded(t)
	return b.Brokers(), b.Compact
}

func TestACompactedTopicIsReadToItsEnd(t *testing.T) {
	t.Parallel()
	brokers, compact := cleanable(t)
	f := setUp(t, brokers, TopicSpec{Compact: true})
	// Kafka keeps each producer's last batch even when it has no record left,
	// so these become a run of empty batches.
	for i := range 4 {
		must(t, f.peer().ProduceSync(f.ctx, kgo.KeyStringRecord("a", strconv.Itoa(i))).FirstErr())
	}
	p := f.peer(kgo.TransactionalID(f.topic))
	f.transact(p, "kept", "a=its batch's tail")(kgo.TryCommit)
	f.transact(p, "kept=aborted")(kgo.TryAbort)
	f.awaitEnd(9)
	// Rewrites fill the segments that Ensure chose, with no help from the test.
	rewrite := []Record{{Key: []byte("a"), Value: make([]byte, 900_000)}}
	for range 20 {
		must(t, f.Publish(f.ctx, f.topic, 0, rewrite))
	}
	var got Fetched
	f.await("compaction", func() bool {
		compact()
		got = f.readFrom(0)
		return len(got.Records) <= 4
	})
	first, last := got.Records[0], got.Records[len(got.Records)-1]
	if string(first.Value) != "kept" || first.Offset != 4 || got.Records[1].Offset < 9 || last.Offset != 28 {
		t.Errorf("read %q at %d, then %d, and ended at %d", first.Value, first.Offset, got.Records[1].Offset, last.Offset)
	}
	for offset := range int64(9) {
		if from := f.readFrom(offset); from.Next != 29 || from.Rewound {
			t.Errorf("from %d: stopped at %d, rewound %t", offset, from.Next, from.Rewound)
		}
	}
}

func TestOffsetsOutsideTheLogAreReported(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	f.put("a", "b", "c", "d")
	r, err := (&kmsg.DeleteRecordsRequest{TimeoutMillis: 10_000, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: f.topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 3}},
	}}}).RequestWith(f.ctx, f.peer())
	must(t, err)
	must(t, check(r.Topics[0].Partitions[0].ErrorCode, "", ""))
	for offset, want := range map[int64]Fetched{Earliest: {}, 1: {Lost: 2}, 3: {}, 99: {Rewound: true}} {
		got := f.readFrom(offset)
		f.expect(got, "d")
		if got.Lost != want.Lost || got.Rewound != want.Rewound {
			t.Errorf("from %d: lost %d, rewound %t", offset, got.Lost, got.Rewound)
		}
	}
}

func TestRetentionCanEmptyAPartition(t *testing.T) {
	t.Parallel()
	brokers, clean := cleanable(t)
	f := setUp(t, brokers, TopicSpec{})
	f.put("a", "b")
	f.configure("retention.ms", 1)
	f.await("retention", func() bool {
		clean()
		first, _, err := f.Bounds(f.ctx, f.topic, 0)
		must(t, err)
		return first == 2
	})
	if got := f.readFrom(0); got.Lost != 2 || got.Next != 2 || len(got.Records) != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestEveryCompressionIsRead(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	var want []string
	for i, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		want = append(want, strings.Repeat(strconv.Itoa(i), 100_000))
		must(t, f.peer(kgo.ProducerBatchCompression(codec)).ProduceSync(f.ctx, kgo.StringRecord(want[i])).FirstErr())
	}
	if kafkatest.Real() { // which recompresses, with Java's encoders
		for _, codec := range []string{"gzip", "snappy", "lz4", "zstd"} {
			f.configure("compression.type", codec)
			want = append(want, strings.Repeat(codec, 50_000))
			f.put(want[len(want)-1])
		}
	}
	f.expect(f.readFrom(Earliest), want...)
}

func TestFetchesAreSmallButALargeRecordPasses(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{MaxMessageBytes: 8 << 20})
	large, small := strings.Repeat("l", 5<<20), strings.Repeat("s", 500_000)
	f.put(large)
	squeezer := f.peer(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for range 12 {
		must(t, squeezer.ProduceSync(f.ctx, kgo.StringRecord(small)).FirstErr())
	}
	cursor := f.Cursor(f.topic, 0, 0)
	got, err := cursor.Fetch(f.ctx, 0)
	must(t, err)
	f.expect(got, large)
	count := 0
	for got.Next < got.End {
		got, err = cursor.Fetch(f.ctx, 0)
		must(t, err)
		if count += len(got.Records); len(got.Records)*len(small) > fetchBytes+len(small) {
			t.Errorf("one fetch unpacked %d records", len(got.Records))
		}
	}
	if count != 12 {
		t.Errorf("read %d small records, want 12", count)
	}
}

func TestAWaitingFetchEndsWithItsContext(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	cursor := f.Cursor(f.topic, 0, 0)
	ctx, cancel := context.WithCancel(f.ctx)
	time.AfterFunc(50*time.Millisecond, cancel)
	if _, err := cursor.Fetch(ctx, time.Hour); !errors.Is(err, context.Canceled) || f.ctx.Err() != nil {
		t.Fatalf("got %v", err)
	}
	f.put("a")
	f.expect(f.drain(cursor), "a")
}

func TestLeadersAndCoordinatorsMayMove(t *testing.T) {
	t.Parallel()
	b := kafkatest.Embedded(t, kfake.NumBrokers(3))
	f := setUp(t, b.Brokers(), TopicSpec{})
	cursor := f.Cursor(f.topic, 0, Earliest)
	gen := f.next(f.join())
	for i := range int32(6) {
		must(t, b.MoveTopicPartition(f.topic, 0, i%3))
		b.RehashCoordinators()
		f.put(strconv.Itoa(int(i)))
		must(t, b.MoveTopicPartition(f.topic, 0, (i+1)%3))
		f.expect(f.drain(cursor), strconv.Itoa(int(i)))
		must(t, gen.Commit(f.ctx, 0, Position{int64(i), NoEpoch}))
	}
}

func TestReadToEnd(t *testing.T) {
	t.Parallel()
	// Each value fills a fetch, and "b" is rewritten while "a" is being read.
	for compact, want := range map[bool]string{false: "0 1 2 ", true: "0 2 3 4 "} {
		b := kafkatest.Embedded(t)
		f := setUp(t, b.Brokers(), TopicSpec{Compact: compact, MaxMessageBytes: fetchBytes})
		write := func(keys ...string) {
			for _, key := range keys {
				must(t, f.Publish(f.ctx, f.topic, 0, []Record{{Key: []byte(key), Value: make([]byte, fetchBytes*3/5)}}))
			}
		}
		for r, err := range f.ReadToEnd(f.ctx, f.topic, 0, Earliest) {
			t.Fatalf("an empty topic gave %v, %v", r, err)
		}
		write("a", "b", "c")
		got := ""
		for r, err := range f.ReadToEnd(f.ctx, f.topic, 0, Earliest) {
			must(t, err)
			if got += strconv.Itoa(int(r.Offset)) + " "; r.Offset == 0 {
				write("b", "d")
				b.Compact()
			}
		}
		if got != want {
			t.Errorf("compacted %t: read offsets %q, want %q", compact, got, want)
		}
	}
}

func TestReadAtYieldsOnlyTheRecordsAskedFor(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	f.put("a", "b")
	must(t, f.Publish(f.ctx, f.topic, 0, []Record{{Value: []byte("c")}, {Value: []byte("d")}, {Value: []byte("e")}}))
	f.put("f")
	got := ""
	for record, err := range f.ReadAt(f.ctx, f.topic, 0, []int64{0, 2, 4, 5, 99}) {
		must(t, err)
		got += string(record.Value)
	}
	if got != "acef" {
		t.Errorf("got %q", got)
	}
}

func TestALogThatIsShorterUnderTheSameLeaderIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	f.put("a", "b")
	got := f.drain(f.Resume(f.topic, 0, Position{Next: 5, Epoch: 0}))
	if f.expect(got, "a", "b"); !got.Rewound {
		t.Error("it is not reported")
	}
}
