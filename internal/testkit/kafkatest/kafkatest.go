// Package kafkatest gives tests a Kafka cluster, and ways to make it fail.
package kafkatest

import (
	"crypto/rand"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/otstream/otstream/internal/kafka/broker"
)

const brokersVariable = "OTSTREAM_TEST_BROKERS"

// Real reports whether Brokers returns a real cluster.
func Real() bool { return os.Getenv(brokersVariable) != "" }

// Brokers returns the cluster in OTSTREAM_TEST_BROKERS. If that is unset, each
// call starts an embedded broker that lasts as long as the test.
func Brokers(t testing.TB) []string {
	t.Helper()
	if Real() {
		return strings.Split(os.Getenv(brokersVariable), ",")
	}
	return Embedded(t).Brokers()
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns a new prefix for topics and groups, unique across runs.
func Name(t testing.TB) string {
	name := notInNames.ReplaceAllString(strings.ToLower(t.Name()), "-")
	return name[:min(len(name), 60)] + "-" + strings.ToLower(rand.Text()[:8])
}

// Broker is an embedded broker whose requests can be made to fail.
type Broker struct {
	*kfake.Cluster

	mu    sync.Mutex
	traps []*trap
}

// Embedded starts an embedded broker that lasts as long as the test, whatever
// OTSTREAM_TEST_BROKERS says.
func Embedded(t testing.TB, options ...kfake.Opt) *Broker {
	t.Helper()
	b := new(Broker)
	listen := kfake.ListenFn(func(network, address string) (net.Listener, error) {
		l, err := net.Listen(network, address)
		return listener{l, b}, err
	})
	started, err := broker.Start(broker.Options{Extra: append([]kfake.Opt{listen}, options...)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Close)
	b.Cluster = started.Cluster()
	return b
}

// Brokers returns the broker's addresses.
func (b *Broker) Brokers() []string { return b.ListenAddrs() }
