package kafkaio

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/createpartitions"
	"github.com/segmentio/kafka-go/protocol/metadata"
	"go.uber.org/zap"
)

// ErrNoTopic reports that a topic does not exist.
var ErrNoTopic = errors.New("no such topic")

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// TopicSpec describes a topic to create. A zero number takes the broker's default.
type TopicSpec struct {
	Name                                  string
	Partitions, Replicas, MaxMessageBytes int
	Compact                               bool
	// Grows lets Ensure add partitions to a topic that has fewer.
	Grows bool
	// Source is set for a topic of output, whose records carry the timestamps of
	// the source's. It is created to keep them at least as long.
	Source *Topic
}

// Topic describes a topic as it is.
type Topic struct {
	Name                        string
	Partitions, MaxMessageBytes int
	Compacted                   bool // compacted, and never deleted by age or size
	DropsByKey                  bool // compacted, whether or not it is also deleted by age or size
	// Assumed is set if the cluster does not tell the topic's settings. It then has
	// Kafka's default limit on messages, and is Compacted unless Ensure was asked otherwise.
	Assumed bool

	retention [len(retentionSettings)]limit
}

// Room returns the largest [Record.Size] that the topic accepts.
func (t Topic) Room() int { return t.MaxMessageBytes - batchHeaderSize }

// Limit states the limit on the topic's messages for an error, and whether it is only assumed.
func (t Topic) Limit() string {
	if t.Assumed {
		return fmt.Sprintf("max.message.bytes is assumed to be %d for want of DescribeConfigs", t.MaxMessageBytes)
	}
	return fmt.Sprintf("max.message.bytes is %d", t.MaxMessageBytes)
}

// Describe returns a topic's present settings, or ErrNoTopic.
func (c *Client) Describe(ctx context.Context, name string) (Topic, error) {
	return c.describe(ctx, name, false)
}

// Ensure creates a topic unless it exists, and describes it. An existing topic
// is left as it is unless it Grows, and needs no permission to create. It logs the
// settings that the cluster refused, and once that a topic keeps less than its Source.
func (c *Client) Ensure(ctx context.Context, spec TopicSpec) (Topic, error) {
	before, _ := c.lastSeen(spec.Name)
	t, err := c.Describe(ctx, spec.Name)
	if errors.Is(err, ErrNoTopic) {
		if err = c.create(ctx, spec); err == nil {
			t, err = c.describe(ctx, spec.Name, true)
		}
	}
	if err != nil {
		return Topic{}, err
	}
	if spec.Grows && t.Partitions < spec.Partitions {
		if err := c.retry(ctx, "add partitions to", spec.Name, func() error { return c.grow(ctx, spec) }); err != nil {
			return Topic{}, fmt.Errorf("topic %s has %d partitions and needs %d: %w", t.Name, t.Partitions, spec.Partitions, err)
		}
		t.Partitions = spec.Partitions // a broker that has not heard yet is asked again
	}
	if t.Assumed {
		t.Compacted = spec.Compact
		c.mu.Lock()
		c.topics[t.Name] = t
		c.mu.Unlock()
	}
	if warning := spec.RetentionWarning(t); warning != "" && t.retention != before.retention {
		c.log.Warn(warning, zap.String("topic", t.Name))
	}
	return t, nil
}

// lastSeen returns a topic as the client last described it, if it has.
func (c *Client) lastSeen(name string) (Topic, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t, seen := c.topics[name]
	return t, seen
}

// describe waits for a missing topic if it is expected.
func (c *Client) describe(ctx context.Context, name string, expected bool) (Topic, error) {
	if !topicName.MatchString(name) {
		return Topic{}, fmt.Errorf("topic %q: a name has 1 to 249 letters, digits, dots, hyphens and underscores", name)
	}
	t := Topic{Name: name}
	var withheld error
	err := c.retry(ctx, "describe topic", name, func() error {
		leaders, err := c.lookUp(ctx, name)
		_, seen := c.lastSeen(name)
		if !expected && errors.Is(err, kafka.UnknownTopicOrPartition) {
			// News of a topic reaches brokers at different times.
			if seen {
				pause(ctx, 5)
				leaders, err = c.lookUp(ctx, name)
			}
			if errors.Is(err, kafka.UnknownTopicOrPartition) {
				return permanent{ErrNoTopic}
			}
		}
		if err != nil {
			return err
		}
		t.Partitions = len(leaders)
		withheld, err = c.readSettings(ctx, &t)
		return err
	})
	if err != nil {
		return Topic{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if withheld != nil {
		c.assumeSettings(&t, withheld)
	}
	c.topics[name] = t
	return t, nil
}

func (c *Client) grow(ctx context.Context, spec TopicSpec) error {
	cluster, err := ask[*metadata.Response](ctx, c, anyBroker, &metadata.Request{TopicNames: []string{}})
	if err != nil {
		return err
	}
	r, err := ask[*createpartitions.Response](ctx, c, cluster.ControllerID, &createpartitions.Request{
		TimeoutMs: int32(brokerTimeout.Milliseconds()),
		Topics:    []createpartitions.RequestTopic{{Name: spec.Name, Count: int32(spec.Partitions)}},
	})
	if err != nil {
		return err
	}
	if len(r.Results) != 1 {
		return errEmptyResponse
	}
	err = check(r.Results[0].ErrorCode, r.Results[0].ErrorMessage, "Alter on the topic, unless the partitions are added beforehand")
	if errors.Is(err, kafka.InvalidPartitionNumber) {
		return nil // it has as many already
	}
	return err
}
