package kafkaio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/createpartitions"
	"github.com/segmentio/kafka-go/protocol/createtopics"
	"github.com/segmentio/kafka-go/protocol/describeconfigs"
	"github.com/segmentio/kafka-go/protocol/metadata"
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
}

// Topic describes a topic as it is.
type Topic struct {
	Name                        string
	Partitions, MaxMessageBytes int
	Compacted                   bool // compacted, and never deleted by age or size
}

// Room returns the largest [Record.Size] that the topic accepts.
func (t Topic) Room() int { return t.MaxMessageBytes - batchHeaderSize }

// Describe returns a topic's present settings, or ErrNoTopic.
func (c *Client) Describe(ctx context.Context, name string) (Topic, error) {
	return c.describe(ctx, name, false)
}

// Ensure creates a topic unless it exists, and describes it. An existing topic
// is left as it is unless it Grows, and needs no permission to create.
func (c *Client) Ensure(ctx context.Context, spec TopicSpec) (Topic, error) {
	t, err := c.Describe(ctx, spec.Name)
	if err == nil && spec.Grows && t.Partitions < spec.Partitions {
		if err := c.retry(ctx, "add partitions to", spec.Name, func() error { return c.grow(ctx, spec) }); err != nil {
			return Topic{}, fmt.Errorf("topic %s has %d partitions and needs %d: %w", t.Name, t.Partitions, spec.Partitions, err)
		}
		t.Partitions = spec.Partitions // a broker that has not heard yet is asked again
	}
	if !errors.Is(err, ErrNoTopic) {
		return t, err
	}
	if err := c.retry(ctx, "create topic", spec.Name, func() error { return c.create(ctx, spec) }); err != nil {
		return Topic{}, err
	}
	return c.describe(ctx, spec.Name, true)
}

// describe waits for a missing topic if it is expected.
func (c *Client) describe(ctx context.Context, name string, expected bool) (Topic, error) {
	if !topicName.MatchString(name) {
		return Topic{}, fmt.Errorf("topic %q: a name has 1 to 249 letters, digits, dots, hyphens and underscores", name)
	}
	t := Topic{Name: name}
	err := c.retry(ctx, "describe topic", name, func() error {
		leaders, err := c.lookUp(ctx, name)
		c.mu.Lock()
		_, seen := c.topics[name]
		c.mu.Unlock()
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
		return c.readConfig(ctx, &t)
	})
	if err != nil {
		return Topic{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.topics[name] = t
	return t, nil
}

func (c *Client) readConfig(ctx context.Context, t *Topic) error {
	r, err := ask[*describeconfigs.Response](ctx, c, anyBroker, &describeconfigs.Request{
		Resources: []describeconfigs.RequestResource{{
			ResourceType: int8(kafka.ResourceTypeTopic),
			ResourceName: t.Name,
			ConfigNames:  []string{"cleanup.policy", "max.message.bytes"},
		}},
	})
	if err != nil {
		return err
	}
	if len(r.Resources) != 1 {
		return errEmptyResponse
	}
	resource := r.Resources[0]
	if err := check(resource.ErrorCode, resource.ErrorMessage, "DescribeConfigs on the topic"); err != nil {
		return err
	}
	values := map[string]string{}
	for _, e := range resource.ConfigEntries {
		values[e.ConfigName] = e.ConfigValue
	}
	t.Compacted = values["cleanup.policy"] == "compact"
	if t.MaxMessageBytes, err = strconv.Atoi(values["max.message.bytes"]); err != nil {
		return permanent{fmt.Errorf("max.message.bytes: %w", err)}
	}
	return nil
}

func (c *Client) create(ctx context.Context, spec TopicSpec) error {
	if spec.Partitions > math.MaxInt32 || spec.Replicas > math.MaxInt16 {
		return permanent{fmt.Errorf("%d partitions of %d replicas are more than Kafka allows", spec.Partitions, spec.Replicas)}
	}
	cluster, err := ask[*metadata.Response](ctx, c, anyBroker, &metadata.Request{TopicNames: []string{}})
	if err != nil {
		return err
	}
	r, err := ask[*createtopics.Response](ctx, c, cluster.ControllerID, &createtopics.Request{
		TimeoutMs: int32(brokerTimeout.Milliseconds()),
		Topics: []createtopics.RequestTopic{{
			Name:              spec.Name,
			NumPartitions:     int32(cmp.Or(spec.Partitions, -1)),
			ReplicationFactor: int16(cmp.Or(spec.Replicas, -1)),
			Configs:           spec.configs(),
		}},
	})
	if err != nil {
		return err
	}
	if len(r.Topics) != 1 {
		return errEmptyResponse
	}
	err = check(r.Topics[0].ErrorCode, r.Topics[0].ErrorMessage, "Create on the topic, unless it is created beforehand")
	if errors.Is(err, kafka.TopicAlreadyExists) {
		return nil
	}
	return err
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

func (s TopicSpec) configs() (configs []createtopics.RequestConfig) {
	set := func(name, value string) {
		configs = append(configs, createtopics.RequestConfig{Name: name, Value: value})
	}
	if s.MaxMessageBytes > 0 {
		set("max.message.bytes", strconv.Itoa(s.MaxMessageBytes))
	}
	if s.Compact {
		set("cleanup.policy", "compact")
		// Kafka never compacts the open segment, which by default takes 1 GiB
		// or a week. A segment must still hold the largest batch.
		set("segment.bytes", strconv.Itoa(max(16<<20, s.MaxMessageBytes)))
		set("segment.ms", "600000")
	}
	return configs
}
