package kafkaio

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

var ann = Security{Mechanism: "plain", Username: "ann", Password: "sesame"}

func brokerForAnn(t *testing.T) *kafkatest.Broker {
	return kafkatest.Embedded(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", ann.Username, ann.Password))
}

// reconnect makes a call that needs a new connection.
func (f *fixture) reconnect() error {
	f.transport.CloseIdleConnections()
	return f.retry(f.ctx, "look up", f.topic, func() error {
		_, err := f.lookUp(f.ctx, f.topic)
		return err
	})
}

func TestConnectionsDroppedDuringSASLAreRetriedOnceTheCredentialsHaveWorked(t *testing.T) {
	t.Parallel()
	b := brokerForAnn(t)
	var last <-chan struct{}
	for n := 2; n <= 6; n++ { // had the first not worked, so many would be a refusal
		last = b.Fail(kafkatest.Fault{Request: kmsg.SASLAuthenticate, N: n})
	}
	f := setUpWith(t, Options{Brokers: b.Brokers(), Security: ann}, TopicSpec{})
	<-last
	for n := 1; n <= 4; n++ {
		last = b.Fail(kafkatest.Fault{Request: kmsg.SASLAuthenticate, N: n})
	}
	must(t, f.reconnect())
	<-last
}

func TestAPasswordThatStopsWorkingIsAnError(t *testing.T) {
	t.Parallel()
	b := brokerForAnn(t)
	f := setUpWith(t, Options{Brokers: b.Brokers(), Security: ann}, TopicSpec{})
	b.ControlKey(int16(kmsg.SASLAuthenticate), func(r kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		return &kmsg.SASLAuthenticateResponse{Version: r.GetVersion(), ErrorCode: int16(kafka.SASLAuthenticationFailed)}, nil, true
	})
	if err := f.reconnect(); !says(err, "refused the SASL username or password") {
		t.Errorf("got %v", err)
	}
}

func TestNoRequestIsLostToTheEndOfASessionOnApacheKafka(t *testing.T) {
	t.Parallel()
	brokers := kafkatest.Expiring(t)
	password, err := os.ReadFile(filepath.Join(os.Getenv("OTSTREAM_TEST_CLUSTER_DIR"), "password"))
	must(t, err)
	admin := Security{Mechanism: "plain", Username: "admin", Password: strings.TrimSpace(string(password))}
	f := setUpWith(t, Options{Brokers: brokers, Security: admin}, TopicSpec{})
	gen := f.next(f.join())
	const session = 10 * time.Second
	start := time.Now()
	f.await("the first sessions to end", func() bool {
		_, err := f.lookUp(f.ctx, f.topic) // which tries once
		must(t, errors.Join(err, gen.live.Err()))
		return time.Since(start) > session+2*heartbeatEvery
	})
}

func TestAHeartbeatThatLostItsConnectionIsRepeated(t *testing.T) {
	t.Parallel()
	b := kafkatest.Embedded(t)
	f := setUp(t, b.Brokers(), TopicSpec{})
	var heartbeats atomic.Int32
	b.ControlKey(int16(kmsg.Heartbeat), func(kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		return nil, errors.New("hang up"), heartbeats.Add(1) <= 3
	})
	gen := f.next(f.join())
	f.await("a heartbeat after one that was answered", func() bool {
		must(t, gen.live.Err())
		return heartbeats.Load() > 4
	})
}

func TestACoordinatorThatKeepsHangingUpEndsTheGenerationEarlyInTheSession(t *testing.T) {
	t.Parallel()
	b := kafkatest.Embedded(t)
	f := setUp(t, b.Brokers(), TopicSpec{})
	b.ControlKey(int16(kmsg.Heartbeat), func(kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		return nil, errors.New("hang up"), true
	})
	const session = 6 * time.Second
	g, err := f.Join(GroupOptions{Group: f.topic, Topic: f.topic, SessionTimeout: session})
	must(t, err)
	defer g.Close()
	if gen := f.next(g); lasts(gen.live, session*3/4) {
		t.Error("the generation goes on")
	}
}
