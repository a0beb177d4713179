package kafkaio

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

// namesOnly checks that there is a warning, and that each names the quota.
func namesOnly(t *testing.T, logs *observer.ObservedLogs, quota string) {
	t.Helper()
	if n := logs.FilterMessageSnippet(quota).Len(); n == 0 || n != logs.Len() {
		t.Errorf("want only warnings of %s, got %v", quota, logs.All())
	}
}

// throttle makes a broker answer the next request of a kind as it does when over a quota.
func throttle(b *kafkatest.Broker, key kmsg.Key, d time.Duration) {
	b.ControlKey(int16(key), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind()
		response.(kmsg.SetThrottleResponse).SetThrottle(int32(d.Milliseconds()))
		if r, ok := response.(*kmsg.ProduceResponse); ok {
			r.Topics = []kmsg.ProduceResponseTopic{{Partitions: make([]kmsg.ProduceResponseTopicPartition, 1)}}
		}
		return response, nil, true
	})
}

func TestAThrottleIsWaitedOut(t *testing.T) {
	t.Parallel()
	const d = 200 * time.Millisecond
	for key, quota := range map[kmsg.Key]string{kmsg.Produce: "producer_byte_rate", kmsg.Fetch: "consumer_byte_rate"} {
		b := kafkatest.Embedded(t)
		core, logs := observer.New(zap.WarnLevel)
		f := setUpWith(t, Options{Brokers: b.Brokers(), Log: zap.New(core)}, TopicSpec{})
		throttle(b, key, d)
		start := time.Now()
		f.put("one", "two")
		if got := f.readFrom(0); len(got.Records) == 0 || time.Since(start) < d {
			t.Errorf("%s: read %d records after %s", key.Name(), len(got.Records), time.Since(start))
		}
		namesOnly(t, logs, quota)
	}
}

func TestAThrottleHoldsUpNoAcknowledgementNoFetchAndNoClose(t *testing.T) {
	t.Parallel()
	b := kafkatest.Embedded(t)
	f := setUp(t, b.Brokers(), TopicSpec{})
	f.put("one")
	throttle(b, kmsg.Produce, time.Hour)
	f.put("acknowledged, and dropped by the test")
	f.expect(f.readFrom(0), "one")
	f.Close()
	must(t, f.ctx.Err())
}

// The throttle is that of any broker, since the dead topic may have another leader.
func TestATransactionOpensOnlyOnceAThrottleHasPassed(t *testing.T) {
	t.Parallel()
	b := kafkatest.Embedded(t)
	f := setUp(t, b.Brokers(), TopicSpec{})
	txn := f.takeOver(f.next(f.join()), Earliest)
	leaders, err := f.lookUp(f.ctx, f.topic)
	must(t, err)
	b.ControlKey(int16(kmsg.AddPartitionsToTxn), func(kmsg.Request) (kmsg.Response, error, bool) {
		b.DropControl()
		if _, throttled := f.Throttled(time.Now()); throttled {
			t.Error("the transaction was opened during a throttle")
		}
		// Another partition, which waited as well, writes first.
		f.throttles.note(quota{leaders[0], protocol.Produce}, &produce.Response{ThrottleTimeMs: 3_600_000}, f.log)
		return nil, nil, false
	})
	f.throttles.note(quota{leaders[0] + 1, protocol.Produce}, &produce.Response{ThrottleTimeMs: 300}, f.log)
	ctx, cancel := context.WithTimeout(f.ctx, requestTimeout)
	defer cancel()
	must(t, txn.Publish(ctx, f.topic, 0, []Record{{Value: []byte("a")}}))

	ctx, cancel = context.WithTimeout(f.ctx, 100*time.Millisecond)
	defer cancel()
	if err := txn.Publish(ctx, f.topic, 0, []Record{{}}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second write, during the throttle, gave %v", err)
	}
	must(t, txn.End(f.ctx))
	f.expectCommitted("a")
}

func TestAFetchThatAQuotaWithholdsAsksForLess(t *testing.T) {
	t.Parallel()
	b := kafkatest.Embedded(t)
	f := setUp(t, b.Brokers(), TopicSpec{})
	f.put("one")
	b.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		return &kmsg.FetchResponse{Version: request.GetVersion(), ThrottleMillis: 1}, nil, request.(*kmsg.FetchRequest).MaxBytes > 100_000
	})
	f.expect(f.readFrom(0), "one")
}

// underQuota returns a fixture with no quota, and one on its topic for a new user with a quota of 100 KB/s.
func underQuota(t *testing.T, quota string) (free, limited *fixture, logs *observer.ObservedLogs) {
	brokers := kafkatest.Expiring(t)
	free = setUp(t, kafkatest.Brokers(t), TopicSpec{MaxMessageBytes: 4 << 20})
	admin, user := kadm.NewClient(free.peer()), free.topic
	altered, err := admin.AlterClientQuotas(free.ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: &user}}, Ops: []kadm.AlterClientQuotaOp{{Key: quota, Value: 100_000}},
	}})
	must(t, err)
	must(t, altered[0].Err)
	_, err = admin.CreateACLs(free.ctx, kadm.NewACLs().Allow("User:"+user).Topics(free.topic).Groups(free.topic).
		ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll))
	must(t, err)
	// Brokers apply changes in order, so one that knows this topic knows the quota and the ACLs.
	_, err = free.Ensure(free.ctx, TopicSpec{Name: free.topic + ".marker", Partitions: 1})
	must(t, err)
	core, logs := observer.New(zap.WarnLevel)
	c, err := Dial(free.ctx, Options{Brokers: brokers, Log: zap.New(core), Security: bearing(OAuth{TokenFile: fileOf(t, kafkatest.Token(user, time.Hour))})})
	must(t, err)
	t.Cleanup(c.Close)
	return free, &fixture{c, t, free.ctx, free.topic}, logs
}

func TestQuotasOnApacheKafka(t *testing.T) {
	t.Parallel()
	var both sync.WaitGroup // these only wait, so they share one of the slots for parallel tests
	defer both.Wait()
	both.Go(func() {
		t.Run("produce", func(t *testing.T) {
			free, limited, logs := underQuota(t, "producer_byte_rate")
			gen := limited.next(limited.join())
			// A broker allows ten seconds' worth, so this is throttled for longer than requestTimeout.
			large := strings.Repeat("x", 2_700_000)
			limited.put(large, "next")
			must(t, gen.live.Err())
			free.expect(free.readFrom(0), large, "next")
			namesOnly(t, logs, "producer_byte_rate")
		})
	})
	both.Go(func() {
		t.Run("fetch", func(t *testing.T) {
			free, limited, logs := underQuota(t, "consumer_byte_rate")
			var values []string
			for i := range 12 {
				values = append(values, fmt.Sprint(i, strings.Repeat("x", 100_000)))
			}
			free.put(values...)
			limited.expect(limited.readFrom(0), values...)
			namesOnly(t, logs, "consumer_byte_rate")
		})
	})
}
