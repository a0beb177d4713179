package kafkaio

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

// join uses a session that outlasts the test, so nothing passes by timing out.
func (f *fixture) join() *Group {
	f.t.Helper()
	g, err := f.Join(GroupOptions{Group: f.topic, Topic: f.topic, SessionTimeout: 3 * time.Minute})
	must(f.t, err)
	f.t.Cleanup(g.Close)
	return g
}

func (f *fixture) next(g *Group) *Generation {
	f.t.Helper()
	gen, err := g.Next(f.ctx)
	must(f.t, err)
	return gen
}

func (f *fixture) awaitRebalance(gen *Generation) {
	f.t.Helper()
	gen.Run(func(ctx context.Context) { f.await("a rebalance", func() bool { return ctx.Err() != nil }) })
}

func TestPartitionsChangeHands(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{Partitions: 2})
	a := f.join()
	alone := f.next(a)
	if len(alone.Offsets) != 2 || alone.Offsets[0] >= 0 {
		t.Fatalf("a new group has offsets %v", alone.Offsets)
	}
	b := f.join()
	f.awaitRebalance(alone)
	for p := range 2 { // a member that is draining can still commit
		must(t, alone.Commit(f.ctx, p, 5))
	}
	genA, genB := f.next(a), f.next(b)
	for _, gen := range []*Generation{genA, genB} {
		if len(gen.Offsets) != 1 || gen.Offsets[0]+gen.Offsets[1] != 5 {
			t.Fatalf("a member of two has offsets %v", gen.Offsets)
		}
		for p := range gen.Offsets {
			must(t, gen.Commit(f.ctx, p, 9))
		}
	}
	paused := *alone // as a member that has not heard of the rebalance
	paused.held = f.ctx
	for _, stale := range []*Generation{alone, &paused} {
		if err := stale.Commit(f.ctx, 0, 1); !errors.Is(err, ErrFenced) {
			t.Errorf("a stale commit gave %v", err)
		}
	}
	b.Close()
	f.awaitRebalance(genA)
	if got := f.next(a).Offsets; got[0] != 9 || got[1] != 9 {
		t.Errorf("the last member has offsets %v, want 9 and 9", got)
	}
}

func TestAddedPartitionsAreAssigned(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	g := f.join()
	gen := f.next(g)
	r, err := (&kmsg.CreatePartitionsRequest{TimeoutMillis: 10_000,
		Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: f.topic, Count: 3}}}).RequestWith(f.ctx, f.peer())
	must(t, err)
	must(t, check(r.Topics[0].ErrorCode, "", ""))
	for len(gen.Offsets) != 3 {
		f.awaitRebalance(gen)
		gen = f.next(g)
	}
	must(t, f.Publish(f.ctx, f.topic, 2, []Record{{Value: []byte("new")}}))
	f.expect(f.drain(f.Cursor(f.topic, 2, gen.Offsets[2])), "new")
}

func TestCloseDoesNotWaitForARebalance(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	slow := f.next(f.join())
	waiting := f.join()
	f.awaitRebalance(slow) // which never rejoins
	waiting.Close()
	must(t, f.ctx.Err())
	if _, err := waiting.Next(f.ctx); err == nil || f.ctx.Err() != nil {
		t.Errorf("Next after Close gave %v", err)
	}
}

func TestARefusedSessionTimeoutNamesTheSetting(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	g, err := f.Join(GroupOptions{Group: f.topic, Topic: f.topic, SessionTimeout: 24 * time.Hour})
	must(t, err)
	defer g.Close()
	if _, err := g.Next(f.ctx); !says(err, "group.max.session.timeout.ms") {
		t.Errorf("got %v", err)
	}
}
