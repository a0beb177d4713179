package broker

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A copy of a running broker's folder is what a kill would leave.
func TestATransactionThatACrashLeftOpenStaysAborted(t *testing.T) {
	for name, lost := range map[string]int64{"whole index": 0, "torn entry": 1, "missing entry": indexEntryBytes} {
		t.Run(name, func(t *testing.T) { crashInTransactions(t, lost) })
	}
}

// crashInTransactions has each crash lose the last bytes of the index.
func crashInTransactions(t *testing.T, lost int64) {
	dir := t.TempDir()
	b := ok(Start(Options{Dir: dir}))(t)
	t.Cleanup(func() { b.Close() })
	c := dial(t, b.Addr())
	restart := func() {
		left, address := t.TempDir(), b.Addr()
		ok(0, os.CopyFS(left, os.DirFS(dir)))(t)
		b.Close()
		index := filepath.Join(left, live, "rows-0", "0"+indexSuffix)
		size := ok(os.Stat(index))(t).Size()
		ok(0, os.Truncate(index, size-lost))(t)
		b, dir = ok(Start(Options{Dir: left, Listen: address}))(t), left
		// In a short index, each later entry would describe an earlier batch.
		if got := ok(os.Stat(index))(t).Size(); got < size {
			t.Errorf("the index has %d bytes of %d", got, size)
		}
	}
	ok(c.Ensure(t.Context(), kafkaio.TopicSpec{Name: "rows", Partitions: 2}))(t)
	group := ok(c.Join(kafkaio.GroupOptions{Group: "group", Topic: "rows"}))(t)
	t.Cleanup(group.Close)
	write := func(value string) *kafkaio.Transactions {
		txn, _, err := ok(group.Next(t.Context()))(t).Transactions(t.Context(), 0)
		ok(0, err)(t)
		ok(0, txn.Publish(t.Context(), "rows", 0, []kafkaio.Record{{Value: []byte(value)}}))(t)
		return txn
	}
	ok(0, write("a").End(t.Context()))(t)
	abandoned := write("aborted")
	restart()
	if err := abandoned.Publish(t.Context(), "rows", 1, []kafkaio.Record{{}}); !errors.Is(err, kafkaio.ErrFenced) {
		t.Errorf("going on gave %v", err)
	}
	if err := abandoned.End(t.Context()); !errors.Is(err, kafkaio.ErrFenced) {
		t.Errorf("its commit gave %v", err)
	}
	ok(0, write("b").End(t.Context()))(t)
	for range 2 {
		if got := contents(t, c, "rows", 0); got != "0:=a 4:=b" {
			t.Errorf("the topic has %s", got)
		}
		restart()
	}
}
