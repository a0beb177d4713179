package broker

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const anHour = "3600000"

// A tidyBroker applies retention before every write.
type tidyBroker struct {
	*testing.T
	broker *Broker
	client *kafkaio.Client
	peer   *kgo.Client // names topics by their ids
	admin  *kadm.Client
}

func openTidy(t *testing.T, dir string) *tidyBroker { return openTidyWith(t, Options{Dir: dir}) }

func openTidyWith(t *testing.T, o Options) *tidyBroker {
	b := ok(start(o, 0))(t)
	t.Cleanup(b.Close)
	peer := ok(kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.DisableClientMetrics()))(t)
	t.Cleanup(peer.Close)
	c := dial(t, b.Addr())
	ok(c.Ensure(t.Context(), kafkaio.TopicSpec{Name: "other"}))(t)
	return &tidyBroker{t, b, c, peer, kadm.NewClient(peer)}
}

func (b *tidyBroker) create(topic string, settings map[string]*string) {
	ok(b.admin.CreateTopic(b.Context(), 1, 1, settings, topic))(b.T)
}

func (b *tidyBroker) put(topic, key, value string, age time.Duration) {
	ok(0, b.client.Publish(b.Context(), topic, 0, []kafkaio.Record{{Key: []byte(key), Value: []byte(value), Time: time.Now().Add(-age)}}))(b.T)
}

func (b *tidyBroker) expect(topic, want string) {
	b.Helper()
	b.put("other", "", "", 0)
	if got := contents(b.T, b.client, topic, 0); got != want {
		b.Errorf("%s holds %q, want %q", topic, got, want)
	}
}

func TestRecordsExpireInTheOrderOfTheLog(t *testing.T) {
	for _, dir := range []string{"", t.TempDir()} {
		b := openTidy(t, dir)
		b.create("rows", map[string]*string{"retention.ms": new(anHour)})
		b.put("rows", "old", "", 2*time.Hour)
		b.put("rows", "new", "", 0)
		b.put("rows", "late", "", 2*time.Hour)
		ok(0, b.peer.ProduceSync(t.Context(), &kgo.Record{Topic: "rows", Key: []byte("1970"), Timestamp: time.Unix(1, 0)}).FirstErr())(t)
		b.expect("rows", "1:new= 2:late= 3:1970=")
		for r, err := range b.client.ReadToEnd(t.Context(), "rows", 0, 3) {
			if ok(r, err)(t).Time.Unix() != 1 {
				t.Errorf("a record's time became %v", r.Time)
			}
		}

		b.create("future", map[string]*string{"retention.ms": new("0")})
		b.put("future", "wrong clock", "", -time.Hour)
		b.put("future", "new", "", 0)
		b.expect("future", "")
	}
}

func TestALimitOnBytesBoundsTheFolder(t *testing.T) {
	const limit, segment, record = 50_000, 20_000, 10_000
	for _, dir := range []string{"", t.TempDir()} {
		b := openTidy(t, dir)
		b.create("rows", map[string]*string{"retention.bytes": new(strconv.Itoa(limit)), "segment.bytes": new(strconv.Itoa(segment))})
		for range 40 {
			b.put("rows", "", strings.Repeat("x", record), 0)
		}
		b.put("other", "", "", 0)
		if info := b.broker.Cluster().PartitionInfo("rows", 0); info.LogStartOffset != 36 {
			t.Errorf("kept %d bytes, from offset %d", info.NumBytes, info.LogStartOffset)
		}
		if dir == "" {
			continue
		}
		var size int64
		ok(0, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				size += info.Size()
			}
			return err
		}))(t)
		if size > limit+segment {
			t.Errorf("the folder holds %d bytes", size)
		}
	}
}

func TestACompactedTopicIgnoresRetention(t *testing.T) {
	b := openTidy(t, "")
	compact, limit := kadm.AlterConfig{Name: "cleanup.policy", Value: new("compact")}, kadm.AlterConfig{Name: "retention.ms", Value: new(anHour)}
	b.create("created", map[string]*string{compact.Name: compact.Value, "retention.bytes": new("1")})
	b.create("limited", map[string]*string{compact.Name: compact.Value})
	ok(b.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{limit}, "limited"))(t)
	b.create("compacted", map[string]*string{limit.Name: limit.Value})
	ok(b.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{compact}, "compacted"))(t)
	b.create("replaced", nil)
	ok(b.admin.AlterTopicConfigsState(t.Context(), []kadm.AlterConfig{compact, limit}, "replaced"))(t)
	b.create("both", map[string]*string{compact.Name: new("compact,delete"), limit.Name: limit.Value})
	for topic, want := range map[string]string{"created": "0:k=v", "limited": "0:k=v", "compacted": "0:k=v", "replaced": "0:k=v", "both": ""} {
		b.put(topic, "k", "v", 2*time.Hour)
		b.expect(topic, want)
	}
}

func TestTheBrokersRetentionHoldsForTopicsOfRowsWhileItIsSet(t *testing.T) {
	dir, compact := t.TempDir(), map[string]*string{"cleanup.policy": new("compact")}
	fill := func(b *tidyBroker, topic string, settings map[string]*string) {
		b.create(topic, settings)
		b.put(topic, "old", "", 2*time.Hour)
		b.put(topic, "new", "", 50*time.Minute)
	}
	const all, newer = "0:old= 1:new=", "1:new="
	b := openTidy(t, dir)
	fill(b, "rows", nil)
	fill(b, "state", compact)
	fill(b, "own", map[string]*string{"retention.ms": new("-1")})
	b.expect("rows", all)
	b.broker.Close()

	b = openTidyWith(t, Options{Dir: dir, Retention: time.Hour})
	fill(b, "later-rows", nil)
	fill(b, "later-state", compact)
	ok(b.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "retention.ms"}}, "later-state"))(t)
	for topic, want := range map[string]string{"rows": newer, "later-rows": newer, "state": all, "later-state": all, "own": all} {
		b.expect(topic, want)
	}
	b.broker.Close()

	b = openTidy(t, dir)
	fill(b, "last", nil)
	b.expect("last", all)
}

func TestAnEmptiedPartitionKeepsItsEnd(t *testing.T) {
	dir, crashed := t.TempDir(), t.TempDir()
	b := openTidy(t, dir)
	b.create("my-rows", map[string]*string{"retention.ms": new(anHour)})
	b.put("my-rows", "a", "", 2*time.Hour)
	b.put("my-rows", "b", "", 2*time.Hour)
	b.expect("my-rows", "")
	ok(0, os.CopyFS(crashed, os.DirFS(dir)))(t)
	b.broker.Close()
	for _, dir := range []string{dir, crashed} {
		openTidy(t, dir).broker.Close() // a run without a write
		b := openTidy(t, dir)
		b.put("my-rows", "c", "", 0)
		b.broker.Close()
		openTidy(t, dir).expect("my-rows", "2:c=")
	}
}

func TestADamagedBatchIsNotGivenANewChecksum(t *testing.T) {
	for _, size := range []int{0, maxTimestampAt, 100} {
		batch := make([]byte, size)
		if raiseMaxTimestamp(batch, 1); strings.Trim(string(batch), "\x00") != "" {
			t.Errorf("%d zeros became %x", size, batch)
		}
	}
}
