package kafkaio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/createtopics"
	"github.com/segmentio/kafka-go/protocol/metadata"
	"go.uber.org/zap"
)

// Kafka never compacts the open segment, which by default takes 1 GiB or a week.
// Compacted topics get these instead, so that a worker has little to read at start.
const (
	segmentBytes        = 16 << 20
	segmentAge          = 10 * time.Minute
	defaultSegmentBytes = 1 << 30
)

// laterSegmentAges are tried if segmentAge is refused.
var laterSegmentAges = []time.Duration{time.Hour, 4 * time.Hour, 24 * time.Hour}

// A Plan is how a topic is created.
type Plan struct {
	Settings []string // each as name=value
	// Concessions has a sentence for each setting that the cluster refused.
	Concessions []string
}

// A preference is a setting that a topic can do without, and its values from best to worst.
type preference struct {
	name   string
	values []string
	cost   string // of not getting the best
}

func (p preference) at(i int) string { return p.name + "=" + p.values[i] }

// Plan returns how Ensure would create a topic, or why it could not, and changes
// nothing. With an error, the plan has the settings that were asked for first.
func (c *Client) Plan(ctx context.Context, spec TopicSpec) (Plan, error) {
	return c.negotiate(ctx, spec, true)
}

func (c *Client) create(ctx context.Context, spec TopicSpec) error {
	plan, err := c.negotiate(ctx, spec, false)
	if errors.Is(err, kafka.TopicAlreadyExists) {
		return nil
	}
	for _, concession := range plan.Concessions {
		c.log.Warn(concession, zap.String("topic", spec.Name))
	}
	return err
}

// negotiate asks for a topic with the best of every preference. If the cluster refuses
// that, it starts from the required settings and adds each preference in turn, at the
// first value that validates, or not at all. So no refusal's text has to be understood.
func (c *Client) negotiate(ctx context.Context, spec TopicSpec, validateOnly bool) (Plan, error) {
	var best, agreed Plan
	if spec.Compact {
		agreed.Settings = []string{"cleanup.policy=compact"}
	}
	preferences := slices.Concat(spec.preferences(), c.retentionPreferences(ctx, spec))
	best.Settings = slices.Clone(agreed.Settings)
	for _, p := range preferences {
		best.Settings = append(best.Settings, p.at(0))
	}
	if _, err := c.requestTopic(ctx, spec, best.Settings, validateOnly); !refusesSettings(err) {
		return best, err
	}
	for _, p := range preferences {
		outcome := "the cluster's default"
		var refusal error
		for i := range p.values {
			settings := append(slices.Clone(agreed.Settings), p.at(i))
			_, err := c.requestTopic(ctx, spec, settings, true)
			if err == nil {
				agreed.Settings, outcome = settings, p.values[i]
				break
			}
			if !refusesSettings(err) {
				return best, err
			}
			refusal = cmp.Or(refusal, errors.Unwrap(err))
		}
		if refusal != nil {
			agreed.Concessions = append(agreed.Concessions, fmt.Sprintf("%s is refused, so the topic gets %s, and %s (%v)", p.at(0), outcome, p.cost, refusal))
		}
	}
	if _, err := c.requestTopic(ctx, spec, agreed.Settings, validateOnly); err != nil {
		return best, err
	}
	return agreed, nil
}

func refusesSettings(err error) bool {
	return errors.Is(err, kafka.PolicyViolation) || errors.Is(err, kafka.InvalidConfiguration)
}

// preferences lists the settings that do not depend on the cluster, the most useful first.
func (s TopicSpec) preferences() (all []preference) {
	if s.Source != nil {
		all = append(all, preference{"cleanup.policy", []string{"delete"}, "is of no use if that compacts"})
	}
	if s.MaxMessageBytes > 0 {
		sizes := powersOfTwo(defaultMessageBytes, s.MaxMessageBytes)
		slices.Reverse(sizes)
		all = append(all, preference{"max.message.bytes", slices.Insert(sizes, 0, strconv.Itoa(s.MaxMessageBytes)), "takes no larger message"})
	}
	if s.Compact {
		const cost = "is compacted later"
		size := max(segmentBytes, s.MaxMessageBytes) // a segment must hold the largest batch
		var ages []string
		for _, age := range append([]time.Duration{segmentAge}, laterSegmentAges...) {
			ages = append(ages, strconv.FormatInt(age.Milliseconds(), 10))
		}
		all = append(all,
			preference{"segment.bytes", slices.Insert(powersOfTwo(size, defaultSegmentBytes), 0, strconv.Itoa(size)), cost},
			preference{"segment.ms", ages, cost})
	}
	return all
}

// powersOfTwo lists those strictly between two numbers, in ascending order.
func powersOfTwo(low, high int) (powers []string) {
	for n := 1; n < high; n *= 2 {
		if n > low {
			powers = append(powers, strconv.Itoa(n))
		}
	}
	return powers
}

// retentionPreferences copies the limits that the Source has of its own, but for
// those where the cluster's default is known to keep as much.
func (c *Client) retentionPreferences(ctx context.Context, spec TopicSpec) (all []preference) {
	for i, name := range retentionSettings {
		if spec.Source == nil || !spec.Source.retention[i].own {
			continue
		}
		wanted := spec.Source.retention[i]
		defaults, _ := c.requestTopic(ctx, spec, nil, true) // a fault recurs in the request that counts
		if usual := parseLimit(defaults[name], false); !usual.known || usual.below(wanted) {
			all = append(all, preference{name, []string{strconv.FormatInt(wanted.value, 10)}, "may keep less than " + spec.Source.Name})
		}
	}
	return all
}

// requestTopic sends a CreateTopics. It returns all the settings that the topic
// gets, if the cluster tells them: Kafka does from 2.4, to those who may DescribeConfigs.
func (c *Client) requestTopic(ctx context.Context, spec TopicSpec, settings []string, validateOnly bool) (map[string]string, error) {
	if spec.Partitions > math.MaxInt32 || spec.Replicas > math.MaxInt16 {
		return nil, fmt.Errorf("create topic %s: %d partitions of %d replicas are more than Kafka allows", spec.Name, spec.Partitions, spec.Replicas)
	}
	topic := createtopics.RequestTopic{Name: spec.Name, NumPartitions: int32(cmp.Or(spec.Partitions, -1)), ReplicationFactor: int16(cmp.Or(spec.Replicas, -1))}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, createtopics.RequestConfig{Name: name, Value: value})
	}
	effective := map[string]string{}
	err := c.retry(ctx, "create topic", spec.Name, func() error {
		cluster, err := ask[*metadata.Response](ctx, c, anyBroker, &metadata.Request{TopicNames: []string{}})
		if err != nil {
			return err
		}
		r, err := ask[*createtopics.Response](ctx, c, cluster.ControllerID, &createtopics.Request{
			TimeoutMs: int32(brokerTimeout.Milliseconds()), Topics: []createtopics.RequestTopic{topic}, ValidateOnly: validateOnly,
		})
		if err != nil {
			return err
		}
		if len(r.Topics) != 1 {
			return errEmptyResponse
		}
		for _, config := range r.Topics[0].Configs {
			effective[config.Name] = config.Value
		}
		return check(r.Topics[0].ErrorCode, r.Topics[0].ErrorMessage, "Create on the topic, unless it is created beforehand")
	})
	return effective, err
}
