package kafkaio

import (
	"context"
	"errors"
	"math"
	"sync"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// noProducerID is in the batches of a producer that is not idempotent.
const noProducerID = -1

// A producer numbers its batches, so that a broker drops one that it has had already.
// It has one batch in flight, and is not safe for concurrent use.
type producer struct {
	client *Client
	// transactionalID is nil outside transactions.
	transactionalID *string
	id              int64
	epoch           int16
	// sequences holds the number of each partition's next record. It is nil until the producer has asked for an id.
	sequences map[topicPartition]int32
	// waited says that the next request has waited out a throttle already, and is not to wait for a later one.
	waited bool
}

type topicPartition struct {
	topic     string
	partition int
}

// A batchStamp is what a batch says of its producer.
type batchStamp struct {
	id            int64
	epoch         int16
	sequence      int32
	transactional bool
}

var anonymous = batchStamp{id: noProducerID, epoch: -1, sequence: -1}

func (p *producer) stamp(to topicPartition) batchStamp {
	if p.id == noProducerID {
		return anonymous
	}
	return batchStamp{p.id, p.epoch, p.sequences[to], p.transactionalID != nil}
}

func (p *producer) advance(to topicPartition, records int) {
	p.sequences[to] = (p.sequences[to] + int32(records)) & math.MaxInt32 // as a broker wraps it
}

func (p *producer) become(id int64, epoch int16) {
	p.id, p.epoch, p.sequences = id, epoch, map[topicPartition]int32{}
}

// identify gives a new producer an id, or none if the cluster does not allow that.
func (p *producer) identify(ctx context.Context, broker int32) error {
	const firstVersion = 0
	offered, err := p.client.offers(ctx, broker, protocol.InitProducerId, firstVersion)
	if err != nil {
		return err
	}
	if offered {
		r, err := askWithin[*kmsg.InitProducerIDResponse](ctx, p.client, broker, requestTimeout,
			&kmsg.InitProducerIDRequest{TransactionTimeoutMillis: math.MaxInt32, ProducerID: noProducerID, ProducerEpoch: -1})
		if err != nil {
			return err
		}
		if r.ErrorCode == 0 {
			p.become(r.ProducerID, r.ProducerEpoch)
			return nil
		}
		if err := kafka.Error(r.ErrorCode); transient(err) {
			return err
		}
	}
	p.client.producers.warning.Do(func() {
		p.client.log.Warn("the cluster gives this user no producer id, so a retry may repeat records (before Kafka 2.8 it takes IdempotentWrite on the cluster)")
	})
	p.become(noProducerID, -1)
	return nil
}

// disowned reports whether a broker no longer takes a producer's id, epoch or sequence numbers.
func disowned(err error) bool {
	code, _ := errors.AsType[kafka.Error](err)
	switch code {
	case kafka.OutOfOrderSequenceNumber, kafka.UnknownProducerId, kafka.InvalidProducerIDMapping, kafka.InvalidProducerEpoch, kafka.ProducerFenced:
		return true
	default:
		return false
	}
}

// idleProducers lets calls that overlap each have a producer, and those that do not share one.
type idleProducers struct {
	mu      sync.Mutex
	idle    []*producer
	warning sync.Once
}

func (s *idleProducers) take(c *Client) *producer {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.idle) - 1
	if last < 0 {
		return &producer{client: c}
	}
	p := s.idle[last]
	s.idle = s.idle[:last]
	return p
}

// giveBack takes only a producer whose last batch was acknowledged. After any
// other, a broker might take its next batch for a repeat, and drop it.
func (s *idleProducers) giveBack(p *producer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, p)
}
