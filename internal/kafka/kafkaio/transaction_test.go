package kafkaio

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

// takeOver starts the transactions of partition 0, and checks the offset that they find.
func (f *fixture) takeOver(gen *Generation, want int64) *Transactions {
	f.t.Helper()
	txn, committed, err := gen.Transactions(f.ctx, 0)
	if must(f.t, err); committed.Next != want {
		f.t.Fatalf("the committed offset is %d, want %d", committed.Next, want)
	}
	return txn
}

func (f *fixture) putIn(txn *Transactions, value string) error {
	return txn.Publish(f.ctx, f.topic, 0, []Record{{Value: []byte(value)}})
}

// expectCommitted waits for the markers, which follow a commit.
func (f *fixture) expectCommitted(want ...string) {
	f.t.Helper()
	f.await("the transactions to end", func() bool {
		stable, found := f.Offsets(f.ctx, f.topic, []int{0}, LastStable)[0]
		return found && stable > 0 && stable == f.Offsets(f.ctx, f.topic, []int{0}, HighWatermark)[0]
	})
	f.expect(f.readFrom(Earliest), want...)
}

func TestANewOwnerAbortsAndFencesTheLast(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	gen := f.next(f.join())
	zombie := f.takeOver(gen, Earliest)
	must(t, f.putIn(zombie, "a"))
	f.expect(f.readFrom(Earliest))
	must(t, zombie.Commit(f.ctx, Position{1, NoEpoch}))
	must(t, f.putIn(zombie, "aborted"))
	must(t, zombie.addOffset(f.ctx, Position{2, NoEpoch}))

	owner := f.takeOver(gen, 1)
	if published, ended := f.putIn(zombie, "late"), zombie.End(f.ctx); !errors.Is(published, ErrFenced) || !errors.Is(ended, ErrFenced) {
		t.Errorf("the zombie's publish gave %v, and its commit %v", published, ended)
	}
	must(t, f.putIn(owner, "b"))
	must(t, owner.End(f.ctx))
	f.expectCommitted("a", "b")
	must(t, f.takeOver(gen, 1).Commit(f.ctx, Position{7, NoEpoch})) // without output
	f.takeOver(gen, 7)
}

// This zombie wakes after the new owner has started, so it has the newer epoch.
func TestAnEarlierGenerationCannotCommitATransaction(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	group := f.join()
	old := f.next(group)
	f.join()
	f.awaitRebalance(old)
	current := f.next(group)
	zombie := f.takeOver(old, Earliest)
	must(t, f.putIn(zombie, "aborted"))
	if err := zombie.Commit(f.ctx, Position{5, NoEpoch}); !errors.Is(err, ErrFenced) {
		t.Errorf("the commit gave %v", err)
	}
	f.takeOver(current, Earliest)
	f.expectCommitted()
}

func TestALostAnswerRepeatsNothingInATransaction(t *testing.T) {
	t.Parallel()
	for _, request := range []kmsg.Key{kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		for _, applied := range []bool{false, true} {
			b := kafkatest.Embedded(t)
			f := setUp(t, b.Brokers(), TopicSpec{})
			hit, gen := b.Fail(kafkatest.Fault{Request: request, N: 1, Applied: applied}), f.next(f.join())
			txn := f.takeOver(gen, Earliest)
			epoch := txn.producer.epoch
			for i, value := range []string{"a", "b"} {
				must(t, f.putIn(txn, value))
				must(t, txn.Commit(f.ctx, Position{int64(i + 1), NoEpoch}))
			}
			// A request that is still on its way must not count in the second transaction.
			if raised := txn.producer.epoch > epoch; raised != (request != kmsg.InitProducerID && request != kmsg.Produce) {
				t.Errorf("%s: the epoch went from %d to %d", request.Name(), epoch, txn.producer.epoch)
			}
			<-hit
			f.expectCommitted("a", "b")
			f.takeOver(gen, 2)
		}
	}
}

func TestPublishingGoesOnWithoutTheProducersID(t *testing.T) {
	t.Parallel()
	for _, fault := range []kfake.Fault{
		{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.ClusterAuthorizationFailed, Count: -1},
		{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.UnknownProducerID, Count: 1},
		{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.OutOfOrderSequenceNumber, Count: 2},
	} {
		b := kafkatest.Embedded(t)
		f := setUp(t, b.Brokers(), TopicSpec{})
		b.Fault(fault)
		f.put("a", "b")
		f.expect(f.readFrom(Earliest), "a", "b")
	}
}

func TestATransactionalIDThatIsDeniedIsNamed(t *testing.T) {
	t.Parallel()
	b := kafkatest.Embedded(t)
	f := setUp(t, b.Brokers(), TopicSpec{})
	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.TransactionalIDAuthorizationFailed, Count: -1})
	if _, _, err := f.next(f.join()).Transactions(f.ctx, 0); !says(err, f.topic+"/0: permission denied: this user needs Write on the transactional id") {
		t.Errorf("got %v", err)
	}
}
