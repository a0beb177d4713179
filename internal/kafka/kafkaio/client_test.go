package kafkaio

import (
	"bytes"
	"context"
	"errors"
	"net"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/otstream/otstream/internal/kafka/broker"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

// misnamed is a listener that advertises another address.
type misnamed struct {
	net.Listener
	name net.Addr
}

func (l misnamed) Addr() net.Addr { return l.name }

func TestDialExplainsAnAbsentBroker(t *testing.T) {
	t.Parallel()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	// This port stays ours, so that no other test's broker can take it.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	kafkatest.Embedded(t, kfake.ListenFn(func(string, string) (net.Listener, error) { return misnamed{l, silent.Addr()}, nil }))
	var dials sync.WaitGroup
	cases := map[string]string{
		"localhost":            "host:port",
		"kafka://localhost:1x": "host:port",
		silent.Addr().String(): "no Kafka broker answered",
		l.Addr().String():      "advertised.listeners",
	}
	for address, cause := range cases {
		dials.Go(func() {
			_, err := Dial(t.Context(), Options{Brokers: []string{address}})
			if !says(err, cause) || errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s: got %v, want %q", address, err, cause)
			}
		})
	}
	dials.Wait()
}

// Not parallel: another test could take the port while the broker is down.
func TestCallsOutlastABrokerRestart(t *testing.T) {
	options := broker.Options{Dir: t.TempDir()}
	b, err := broker.Start(options)
	must(t, err)
	options.Listen = b.Addr()
	f := setUp(t, []string{b.Addr()}, TopicSpec{})
	g := f.join()
	gen := f.next(g)
	f.put("before")
	must(t, gen.Commit(f.ctx, 0, Position{1, NoEpoch}))
	b.Close()
	published := make(chan error)
	go func() { published <- f.Publish(f.ctx, f.topic, 0, []Record{{Value: []byte("during")}}) }()
	f.awaitRebalance(gen)
	b, err = broker.Start(options)
	must(t, err)
	defer b.Close()
	defer g.Close()
	must(t, <-published)
	f.expect(f.readFrom(f.next(g).Offsets[0].Next), "during")
}

// Not parallel: it looks at the goroutines of the whole process.
func TestCloseEndsAFetchThatWasGivenUp(t *testing.T) {
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	f.put("only")
	cursor := f.Cursor(f.topic, 0, 0)
	f.drain(cursor)
	ctx, cancel := context.WithCancel(f.ctx)
	var fetching sync.WaitGroup
	fetching.Go(func() { _, _ = cursor.Fetch(ctx, time.Hour) })
	waiting := func() bool {
		stacks := make([]byte, 1<<20)
		return bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("kafkaio.readResponse"))
	}
	f.await("the fetch to reach the broker", waiting)
	cancel()
	fetching.Wait()
	f.Close()
	f.await("the fetch's connection to end", func() bool { return !waiting() })
}
