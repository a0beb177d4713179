package kafkaio

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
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
	if len(alone.Offsets) != 2 || alone.Offsets[0].Next >= 0 {
		t.Fatalf("a new group has offsets %v", alone.Offsets)
	}
	b := f.join()
	f.awaitRebalance(alone)
	for p := range 2 { // a member that is draining can still commit
		must(t, alone.Commit(f.ctx, p, Position{5, NoEpoch}))
	}
	genA, genB := f.next(a), f.next(b)
	for _, gen := range []*Generation{genA, genB} {
		if len(gen.Offsets) != 1 || gen.Offsets[0].Next+gen.Offsets[1].Next != 5 {
			t.Fatalf("a member of two has offsets %v", gen.Offsets)
		}
		for p := range gen.Offsets {
			must(t, gen.Commit(f.ctx, p, Position{9, NoEpoch}))
		}
	}
	paused := *alone // as a member that has not heard of the rebalance
	paused.held = f.ctx
	for _, stale := range []*Generation{alone, &paused} {
		if err := stale.Commit(f.ctx, 0, Position{1, NoEpoch}); !errors.Is(err, ErrFenced) {
			t.Errorf("a stale commit gave %v", err)
		}
	}
	b.Close()
	f.awaitRebalance(genA)
	if got := f.next(a).Offsets; got[0].Next != 9 || got[1].Next != 9 {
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
	f.expect(f.drain(f.Cursor(f.topic, 2, gen.Offsets[2].Next)), "new")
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

func TestCloseLeavesAGroupThatItWasStillJoining(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{Partitions: 2})
	stays := f.join()
	slow := f.next(stays)
	leaves := f.join()
	f.awaitRebalance(slow)
	leaves.Close()
	if got := f.next(stays).Offsets; len(got) != 2 {
		t.Errorf("the only member has offsets %v", got)
	}
}

func TestACutRequestLeavesNoSecondMember(t *testing.T) {
	t.Parallel()
	for _, request := range []kmsg.Key{kmsg.JoinGroup, kmsg.SyncGroup, kmsg.OffsetFetch} {
		for _, applied := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s applied=%t", request.Name(), applied), func(t *testing.T) {
				t.Parallel()
				b := kafkatest.Embedded(t)
				f := setUp(t, b.Brokers(), TopicSpec{})
				g := f.join()
				before := f.next(g)
				cut := b.Fail(kafkatest.Fault{Request: request, N: 1, Applied: applied})
				after := f.next(g)
				<-cut
				if members := b.GroupInfo(f.topic).Members; len(members) != 1 || after.member != before.member {
					t.Errorf("member %s became %s, in a group of %d", before.member, after.member, len(members))
				}
			})
		}
	}
}

func TestARemovedMemberJoinsAgain(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	g := f.join()
	gen := f.next(g)
	_, err := (&kmsg.LeaveGroupRequest{Group: f.topic, Members: []kmsg.LeaveGroupRequestMember{{MemberID: gen.member}}}).RequestWith(f.ctx, f.peer())
	must(t, err)
	f.awaitRebalance(gen)
	if got := f.next(g).Offsets; len(got) != 1 {
		t.Errorf("the only member has offsets %v", got)
	}
}

func TestASilentCoordinatorEndsTheGenerationWithinASession(t *testing.T) {
	t.Parallel()
	b := kafkatest.Embedded(t)
	f := setUp(t, b.Brokers(), TopicSpec{})
	b.ControlKey(int16(kmsg.Heartbeat), func(kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		return nil, nil, true
	})
	gen := f.next(f.join())
	start := time.Now()
	f.awaitRebalance(gen)
	if waited := time.Since(start); waited < time.Second || waited > defaultSessionTimeout {
		t.Errorf("it ended after %s", waited)
	}
}

func TestOffsetsThatCannotBeReadAreNotTakenForNone(t *testing.T) {
	t.Parallel()
	b := kafkatest.Embedded(t)
	f := setUp(t, b.Brokers(), TopicSpec{})
	g := f.join()
	must(t, f.next(g).Commit(f.ctx, 0, Position{5, NoEpoch}))
	b.ControlKey(int16(kmsg.OffsetFetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return &kmsg.OffsetFetchResponse{Version: request.GetVersion(), Topics: []kmsg.OffsetFetchResponseTopic{{
			Topic: f.topic, Partitions: []kmsg.OffsetFetchResponseTopicPartition{{Offset: -1, ErrorCode: int16(kafka.GroupLoadInProgress)}},
		}}}, nil, true
	})
	if got := f.next(g).Offsets[0].Next; got != 5 {
		t.Errorf("the offset is %d, want 5", got)
	}
}

// Earlier releases join through kafka-go's ConsumerGroup, and a rolling upgrade
// puts both kinds in one group. The first to join is the leader.
func TestAGroupIsSharedWithEarlierReleases(t *testing.T) {
	t.Parallel()
	for _, leads := range []bool{false, true} {
		t.Run(fmt.Sprint("leads=", leads), func(t *testing.T) {
			t.Parallel()
			f := setUp(t, kafkatest.Brokers(t), TopicSpec{Partitions: 2})
			var g *Group
			var alone *Generation
			if leads {
				g = f.join()
				alone = f.next(g)
			}
			earlier, err := kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
				ID: f.topic, Topics: []string{f.topic}, Brokers: f.brokers, HeartbeatInterval: heartbeatEvery,
				GroupBalancers: []kafka.GroupBalancer{kafka.RangeGroupBalancer{}},
			})
			must(t, err)
			defer earlier.Close()
			var next *kafka.Generation
			joined := func() bool { // a new cluster has no coordinator at first
				next, err = earlier.Next(f.ctx)
				return err == nil
			}
			if leads {
				f.awaitRebalance(alone)
			} else {
				f.await("the first member", joined)
				g = f.join()
			}
			ours := f.next(g).Offsets
			f.await("the second generation", joined)
			theirs := next.Assignments[f.topic]
			if len(ours) != 1 || len(theirs) != 1 || ours[1-theirs[0].ID].Next != Earliest {
				t.Errorf("the members have %v and %v", ours, theirs)
			}
		})
	}
}
