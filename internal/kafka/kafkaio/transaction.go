package kafkaio

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
)

const (
	// transactionTimeout is Kafka's default. It ends only the transactions of
	// partitions that nobody takes over, since a new owner aborts them at once.
	transactionTimeout = time.Minute
	// A transaction cannot begin until the brokers have marked the end of the last, which takes
	// about a round trip between them. So it is tried again sooner than other requests are.
	markerPause, markerTries = time.Millisecond, 50
	// fencedCommitVersion is the first of TxnOffsetCommit that has the group's generation (KIP-447). It came with Kafka 2.5.
	fencedCommitVersion = 3
)

// TransactionalPrefix starts the transactional ids of a group's members.
func TransactionalPrefix(group string) string { return group + "/" }

// Transactions publishes the output of one source partition, and commits it together with the partition's
// offset. After an error it must not be used, and what it has not committed is aborted. It is not safe for concurrent use.
//
// A zombie is fenced twice. Each partition has a transactional id, whose epoch its next owner
// raises, and each commit names the generation of the group.
type Transactions struct {
	generation  *Generation
	partition   int
	producer    producer
	coordinator coordinator
	// added lists the partitions that the open transaction writes to.
	added []topicPartition
	// unanswered says that a request may yet reach a broker. Before Kafka's second
	// version of transactions (KIP-890), only a new epoch keeps it out of the next transaction.
	unanswered bool
}

// Transactions ends any transaction of a partition's earlier owners, and returns the offset
// that is then committed, or Earliest. That takes the place of the one in Offsets.
func (g *Generation) Transactions(ctx context.Context, partition int) (t *Transactions, committed Position, err error) {
	client, o := g.group.client, g.group.options
	id := fmt.Sprintf("%s%s/%d", TransactionalPrefix(o.Group), o.Topic, partition)
	t = &Transactions{
		generation: g, partition: partition, coordinator: coordinator{key: id, transactional: true},
		producer: producer{client: client, transactionalID: &id, id: noProducerID, epoch: -1},
	}
	err = g.group.atCoordinator(ctx, "use transactions in group", func(coordinator int32) error {
		offered, err := client.offers(ctx, coordinator, protocol.TxnOffsetCommit, fencedCommitVersion)
		if err == nil && !offered {
			return permanent{errors.New("the cluster lacks the transactions of Kafka 2.5 (set delivery to at_least_once)")}
		}
		return err
	})
	if err == nil {
		err = t.raiseEpoch(ctx)
	}
	if err != nil {
		return nil, Position{}, t.fenced(err)
	}
	var offsets map[int]Position
	err = g.group.atCoordinator(ctx, "read the offsets of group", func(coordinator int32) (err error) {
		offsets, err = g.group.committed(ctx, coordinator, []int32{int32(partition)}, true)
		return err
	})
	return t, offsets[partition], err
}

// raiseEpoch fences the id's other holders. Once it has an epoch, it fails if it is itself fenced.
func (t *Transactions) raiseEpoch(ctx context.Context) error {
	p := &t.producer
	request := &kmsg.InitProducerIDRequest{
		TransactionalID: p.transactionalID, TransactionTimeoutMillis: int32(transactionTimeout.Milliseconds()), ProducerID: p.id, ProducerEpoch: p.epoch,
	}
	err := inTransaction(ctx, t, &t.coordinator, "start the transactions of", request, func(r *kmsg.InitProducerIDResponse) error {
		switch e := kafka.Error(r.ErrorCode); e {
		case 0:
			p.become(r.ProducerID, r.ProducerEpoch)
		case kafka.InvalidTransactionTimeout:
			return refusal{fmt.Sprintf("the broker's transaction.max.timeout.ms is under the %s that a transaction may take", transactionTimeout), e}
		}
		return check(r.ErrorCode, "", "")
	})
	t.unanswered = false // any such request is of an earlier epoch
	return err
}

// Publish is [Client.Publish] within the open transaction, or a new one. A retry repeats nothing.
func (t *Transactions) Publish(ctx context.Context, topic string, partition int, records []Record) error {
	if len(t.added) == 0 {
		// A throttle may outlast a transaction, and which leaders this one will write to is not known yet.
		if err := t.producer.client.throttles.waitToProduce(ctx); err != nil {
			return err
		}
		t.producer.waited = true
	}
	if err := t.add(ctx, topicPartition{topic, partition}); err != nil {
		return t.fenced(err)
	}
	return t.fenced(t.producer.publish(ctx, topic, partition, records))
}

func (t *Transactions) add(ctx context.Context, to topicPartition) error {
	if slices.Contains(t.added, to) {
		return nil
	}
	if t.unanswered && len(t.added) == 0 {
		if err := t.raiseEpoch(ctx); err != nil {
			return err
		}
	}
	t.added = append(t.added, to)
	request := &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: t.coordinator.key, ProducerID: t.producer.id, ProducerEpoch: t.producer.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: to.topic, Partitions: []int32{int32(to.partition)}}},
	}
	return inTransaction(ctx, t, &t.coordinator, "add "+to.topic+" to the transaction", request, func(r *kmsg.AddPartitionsToTxnResponse) error {
		if len(r.Topics) != 1 || len(r.Topics[0].Partitions) != 1 {
			return errEmptyResponse
		}
		return check(r.Topics[0].Partitions[0].ErrorCode, "", "Write on the topic")
	})
}

// Commit makes what was published visible, and records the position from which the partition resumes,
// both or neither. It returns ErrFenced if the partition has another owner, or the transaction has timed out.
func (t *Transactions) Commit(ctx context.Context, at Position) error {
	if len(t.added) == 0 {
		return t.generation.Commit(ctx, t.partition, at)
	}
	if err := t.addOffset(ctx, at); err != nil {
		return t.fenced(err)
	}
	return t.End(ctx)
}

func (t *Transactions) addOffset(ctx context.Context, at Position) error {
	g, p := t.generation, &t.producer
	o := g.group.options
	add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: t.coordinator.key, ProducerID: p.id, ProducerEpoch: p.epoch, Group: o.Group}
	err := inTransaction(ctx, t, &t.coordinator, "add the group to the transaction", add, func(r *kmsg.AddOffsetsToTxnResponse) error {
		return check(r.ErrorCode, "", groupACL)
	})
	if err != nil {
		return err
	}
	commit := &kmsg.TxnOffsetCommitRequest{
		TransactionalID: t.coordinator.key, ProducerID: p.id, ProducerEpoch: p.epoch,
		Group: o.Group, Generation: int32(g.ID), MemberID: g.member,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: o.Topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Partition: int32(t.partition), Offset: at.Next, LeaderEpoch: at.Epoch},
		}}},
	}
	return inTransaction(ctx, t, &g.group.coordinator, "commit for group", commit, func(r *kmsg.TxnOffsetCommitResponse) error {
		if len(r.Topics) != 1 || len(r.Topics[0].Partitions) != 1 {
			return errEmptyResponse
		}
		code := r.Topics[0].Partitions[0].ErrorCode
		if isOver(code) {
			return permanent{ErrFenced}
		}
		return check(code, "", groupACL)
	})
}

// End is Commit that leaves the offset as it is.
func (t *Transactions) End(ctx context.Context) error {
	if len(t.added) == 0 {
		return nil
	}
	t.added = t.added[:0]
	request := &kmsg.EndTxnRequest{TransactionalID: t.coordinator.key, ProducerID: t.producer.id, ProducerEpoch: t.producer.epoch, Commit: true}
	return t.fenced(inTransaction(ctx, t, &t.coordinator, "commit the transaction", request, func(r *kmsg.EndTxnResponse) error {
		return check(r.ErrorCode, "", "")
	}))
}

// inTransaction repeats a request to a coordinator until read accepts its response.
func inTransaction[R kmsg.Response](ctx context.Context, t *Transactions, to *coordinator, action string, request kmsg.Request, read func(R) error) error {
	client := t.producer.client
	return to.retry(ctx, client, action, func(node int32) error {
		for range markerTries {
			r, err := askWithin[R](ctx, client, node, requestTimeout, request)
			if err != nil {
				t.unanswered = true
				return err
			}
			if err := read(r); !errors.Is(err, kafka.ConcurrentTransactions) || !lasts(ctx, markerPause) {
				return err
			}
		}
		return errors.New("the last transaction has not ended yet")
	})
}

// fenced turns the brokers' ways to say that the transaction is lost into ErrFenced.
func (t *Transactions) fenced(err error) error {
	if !disowned(err) && !errors.Is(err, kafka.InvalidTransactionState) {
		return err
	}
	t.producer.client.log.Warn("a transaction was fenced or timed out, so the partition's owner resumes from the last commit", zap.Error(err))
	return ErrFenced
}
