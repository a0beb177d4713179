package broker

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

func ok[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func dial(t *testing.T, address string) *kafkaio.Client {
	t.Helper()
	c := ok(kafkaio.Dial(t.Context(), kafkaio.Options{Brokers: []string{address}}))(t)
	t.Cleanup(c.Close)
	return c
}

func open(t *testing.T, dir string) (*Broker, *kafkaio.Client) {
	t.Helper()
	b := ok(start(Options{Dir: dir}, time.Millisecond))(t)
	t.Cleanup(b.Close)
	return b, dial(t, b.Addr())
}

func put(ctx context.Context, c *kafkaio.Client, key, value string) error {
	return c.Publish(ctx, "state", 0, []kafkaio.Record{{Key: []byte(key), Value: []byte(value)}})
}

// contents lists a partition as "offset:key=value".
func contents(t *testing.T, c *kafkaio.Client, topic string, partition int) string {
	var all []string
	for r, err := range c.ReadToEnd(t.Context(), topic, partition, kafkaio.Earliest) {
		all = append(all, fmt.Sprintf("%d:%s=%s", ok(r, err)(t).Offset, r.Key, r.Value))
	}
	return strings.Join(all, " ")
}

func TestAddresses(t *testing.T) {
	b, _ := open(t, "")
	if !strings.HasPrefix(b.Addr(), "127.0.0.1:") {
		t.Errorf("listens on %s by default", b.Addr())
	}
	dir := t.TempDir()
	for listen, cause := range map[string]string{b.Addr(): "in use", "9092": "host:port"} {
		if _, err := Start(Options{Listen: listen, Dir: dir}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", listen, err, cause)
		}
	}
	open(t, dir) // the failures left it unlocked
}

func TestAFolderServesOneBroker(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	b, _ := open(t, dir)
	if _, err := Start(Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "in use by another broker") {
		t.Errorf("got %v", err)
	}
	b.Close()
	open(t, dir)
}

// The fixture is what the first release wrote. Never regenerate it: if a newer
// kfake cannot open it, users' folders need converting.
func TestAStoredFolderOpensWholeAndStillCompacts(t *testing.T) {
	dir := t.TempDir()
	ok(0, os.CopyFS(dir, os.DirFS("testdata/v1")))(t)
	b, c := open(t, dir)
	for _, want := range []kafkaio.Topic{
		{Name: "rows", Partitions: 2, MaxMessageBytes: 5000},
		{Name: "state", Partitions: 1, MaxMessageBytes: 6000, Compacted: true},
	} {
		if got := ok(c.Describe(t.Context(), want.Name))(t); got.Partitions != want.Partitions || got.MaxMessageBytes != want.MaxMessageBytes || got.Compacted != want.Compacted {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	got := contents(t, c, "rows", 0) + "|" + contents(t, c, "rows", 1) + "|" + contents(t, c, "state", 0)
	if want := "|0:k=one 1:k=two|0:a=old 1:a=new 2:b=kept"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := b.Cluster().GroupInfo("workers").Commits["rows"][1].Offset; got != 1 {
		t.Errorf("the committed offset is %d, want 1", got)
	}
	for start := time.Now(); !strings.HasPrefix(contents(t, c, "state", 0), "1:a=new 2:b=kept"); {
		if ok(0, put(t.Context(), c, "c", ""))(t); time.Since(start) > 30*time.Second {
			t.Fatal("never compacted")
		}
	}
}

func TestOldRecordsAreKept(t *testing.T) {
	b, c := open(t, "")
	for _, spec := range []kafkaio.TopicSpec{{Name: "rows"}, {Name: "state", Compact: true}} {
		ok(c.Ensure(t.Context(), spec))(t)
		ok(0, c.Publish(t.Context(), spec.Name, 0, []kafkaio.Record{{Key: []byte("k"), Time: time.Unix(1, 0)}}))(t)
		b.Cluster().Compact()
		if got := contents(t, c, spec.Name, 0); got != "0:k=" {
			t.Errorf("%s holds %q", spec.Name, got)
		}
	}
}

const childVariable = "OTSTREAM_TEST_BROKER_DIR"

// TestMain lets a test run a broker in a process that it can kill.
func TestMain(m *testing.M) {
	dir := os.Getenv(childVariable)
	if dir == "" {
		m.Run()
		return
	}
	b, err := start(Options{Dir: dir}, 0)
	if err != nil {
		panic(err)
	}
	fmt.Println(b.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin) // until the parent is gone
}

// The child compacts before nearly every write, so kills land inside compactions.
func TestAKillLosesNoAcknowledgedRecord(t *testing.T) {
	dir, acknowledged := t.TempDir(), 0
	for round := range 12 {
		child := exec.CommandContext(t.Context(), ok(os.Executable())(t))
		child.Env = append(os.Environ(), childVariable+"="+dir)
		ok(child.StdinPipe())(t)
		out := ok(child.StdoutPipe())(t)
		ok(0, child.Start())(t)
		c := dial(t, strings.TrimSpace(ok(bufio.NewReader(out).ReadString('\n'))(t)))
		ok(c.Ensure(t.Context(), kafkaio.TopicSpec{Name: "state", Compact: true}))(t)
		ok(0, put(t.Context(), c, "ballast"+strconv.Itoa(round%4), strings.Repeat("x", 900_000)))(t) // slows compaction
		stored := contents(t, c, "state", 0) + " "
		for i := range acknowledged {
			if !strings.Contains(stored, fmt.Sprintf(":%d=v ", i)) {
				t.Fatalf("round %d lost key %d of %d", round, i, acknowledged)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		for n := 0; put(ctx, c, strconv.Itoa(acknowledged), "v") == nil; n++ {
			if acknowledged++; n == 2 {
				time.AfterFunc(time.Duration(round)*700*time.Microsecond, func() {
					_ = child.Process.Kill()
					cancel()
				})
			}
		}
		cancel()
		_ = child.Wait()
	}
}
