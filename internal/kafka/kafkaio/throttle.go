package kafkaio

import (
	"context"
	"sync"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"
	"go.uber.org/zap"
)

// A broker that finds a client over a quota answers at once, with a time for
// which it will not read from that connection (KIP-219). Quotas on bytes are
// kept by each broker, and apart for produce and fetch.
type quota struct {
	broker  int32
	request protocol.ApiKey
}

// throttles remembers until when each quota is exceeded. The zero value is ready.
type throttles struct {
	mu            sync.Mutex
	until, warned map[quota]time.Time
}

// cure names the quotas that such requests count against.
func (q quota) cure() string {
	name := "consumer_byte_rate"
	if q.request == protocol.Produce {
		name = "producer_byte_rate"
	}
	return "raise " + name + ", or else request_percentage"
}

// throttleOf returns the throttle in the response to a produce or a fetch.
// Others are throttled only for the broker's time, by a second at most.
func throttleOf(response any) time.Duration {
	switch r := response.(type) {
	case *produce.Response:
		return time.Duration(r.ThrottleTimeMs) * time.Millisecond
	case *fetchResponse:
		return time.Duration(r.ThrottleMillis) * time.Millisecond
	}
	return 0
}

// note records the throttle in a response, and returns it.
func (t *throttles) note(q quota, response any, log *zap.Logger) time.Duration {
	d := throttleOf(response)
	if d <= 0 {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.until == nil {
		t.until, t.warned = map[quota]time.Time{}, map[quota]time.Time{}
	}
	now := time.Now()
	if until := now.Add(d); until.After(t.until[q]) {
		t.until[q] = until
	}
	if now.Sub(t.warned[q]) >= warnEvery {
		t.warned[q] = now
		log.Warn("waiting, since a broker finds this client over its quota ("+q.cure()+")",
			zap.Int32("broker", q.broker), zap.Duration("throttle", d))
	}
	return d
}

// wait waits out the present throttle, but not a later one, which could starve the caller.
func (t *throttles) wait(ctx context.Context, q quota) error {
	t.mu.Lock()
	until := t.until[q]
	t.mu.Unlock()
	return waitUntil(ctx, until)
}

// waitToProduce waits out the present throttles of produce requests, at every broker.
func (t *throttles) waitToProduce(ctx context.Context) error {
	var last time.Time
	t.mu.Lock()
	for q, until := range t.until {
		if q.request == protocol.Produce && until.After(last) {
			last = until
		}
	}
	t.mu.Unlock()
	return waitUntil(ctx, last)
}

func waitUntil(ctx context.Context, until time.Time) error {
	if d := time.Until(until); d > 0 && !lasts(ctx, d) {
		return ctx.Err()
	}
	return nil
}

// Throttled reports whether a broker has throttled the client at any time from since on,
// and says which quota to raise for the throttle that ends last.
func (c *Client) Throttled(since time.Time) (cure string, throttled bool) {
	c.throttles.mu.Lock()
	defer c.throttles.mu.Unlock()
	for q, until := range c.throttles.until {
		if until.After(since) {
			since, cure = until, q.cure()
		}
	}
	return cure, cure != ""
}
