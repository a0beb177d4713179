// Package broker runs a one-node Kafka stand-in, kfake, inside the process. It
// is for trying otstream out and for a single host: it has no replication and
// no authentication. It deletes by age or size only with Options.Retention, or
// from a topic that sets retention.ms or retention.bytes.
package broker

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/twmb/franz-go/pkg/kfake"
)

// Options configure a broker.
type Options struct {
	// Listen is a host:port. The host defaults to 127.0.0.1, and port 0 or an
	// empty address picks a free port.
	Listen string
	// Dir keeps topics and offsets across restarts, and is locked while the
	// broker runs. If it is empty they are kept in memory.
	Dir string
	// Retention, unless zero, is the retention.ms of the topics that set none
	// and are not compacted. The folder does not remember it.
	Retention time.Duration
	// Extra options override the usual ones. They are for tests.
	Extra []kfake.Opt
}

// Broker is a running broker.
type Broker struct {
	cluster *kfake.Cluster
	dir     string
	lock    *flock.Flock // nil without a folder
	// expires is set if topics have a retention.ms by default.
	expires bool

	stopSupervisor func()
}

// Start starts a broker, which accepts connections once Start returns.
func Start(o Options) (*Broker, error) { return start(o, compactEvery) }

func start(o Options, compactEvery time.Duration) (*Broker, error) {
	host, port, err := net.SplitHostPort(cmp.Or(o.Listen, ":0"))
	if err != nil {
		return nil, fmt.Errorf("embedded broker: %q is not of the form host:port", o.Listen)
	}
	host = cmp.Or(host, "127.0.0.1")
	address := net.JoinHostPort(host, port)
	options := []kfake.Opt{
		kfake.NumBrokers(1),
		kfake.DefaultNumPartitions(1),
		kfake.GroupMinSessionTimeout(minSessionTimeout),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return listen(address) }),
		kfake.BrokerConfigs(map[string]string{
			"log.cleaner.backoff.ms": "3153600000000", // a century: see watchWrites
			// kfake's default of a week would also apply to compacted topics.
			"log.retention.ms":           "-1",
			"default.replication.factor": "1",
		}),
	}
	b := &Broker{dir: o.Dir, expires: o.Retention > 0}
	if o.Dir != "" {
		if b.lock, err = lock(o.Dir); err != nil {
			return nil, fmt.Errorf("embedded broker: %w", err)
		}
		if err = restore(o.Dir); err == nil {
			err = errors.Join(abortAbandoned(o.Dir), resumeEmptied(o.Dir))
		}
		if err != nil {
			b.unlock()
			return nil, fmt.Errorf("embedded broker: %w", err)
		}
		options = append(options, kfake.DataDir(o.Dir))
	}
	if b.cluster, err = kfake.NewCluster(append(options, o.Extra...)...); err != nil {
		b.unlock()
		return nil, fmt.Errorf("embedded broker: %w", err)
	}
	_, port, _ = net.SplitHostPort(b.Addr())
	bound := net.JoinHostPort(host, port)
	if b.stopSupervisor, err = supervise(b.cluster, bound); err != nil {
		b.cluster.Close()
		b.unlock()
		return nil, fmt.Errorf("embedded broker: %w", err)
	}
	b.watchWrites(compactEvery)
	b.spareCompactedTopics()
	if b.expires {
		if err := setDefaultRetention(bound, o.Retention); err != nil {
			b.Close()
			return nil, fmt.Errorf("embedded broker: set the retention: %w", err)
		}
	}
	return b, nil
}

// Addr returns the host:port that clients connect to.
func (b *Broker) Addr() string { return b.cluster.ListenAddrs()[0] }

// Cluster returns the broker's controls, for tests. Only Close may close it.
func (b *Broker) Cluster() *kfake.Cluster { return b.cluster }

// Close saves the broker's state, stops it and unlocks its folder.
func (b *Broker) Close() {
	b.stopSupervisor()
	b.cluster.Close()
	b.unlock()
}

func lock(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	l := flock.New(filepath.Join(dir, "lock"))
	locked, err := l.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("%s is in use by another broker (stop it, or choose another folder)", dir)
	}
	return l, err
}

func (b *Broker) unlock() {
	if b.lock != nil {
		b.lock.Close()
	}
}

// listen opens the port. kfake advertises its listener's address, and 0.0.0.0
// is of no use to a client, so that is replaced with the host's name.
func listen(address string) (net.Listener, error) {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	bound := l.Addr().(*net.TCPAddr)
	if !bound.IP.IsUnspecified() {
		return l, nil
	}
	host, err := os.Hostname()
	if err != nil {
		l.Close()
		return nil, err
	}
	return namedListener{l, hostPort(net.JoinHostPort(host, strconv.Itoa(bound.Port)))}, nil
}

type namedListener struct {
	net.Listener
	name hostPort
}

func (l namedListener) Addr() net.Addr { return l.name }

type hostPort string

func (hostPort) Network() string  { return "tcp" }
func (h hostPort) String() string { return string(h) }
