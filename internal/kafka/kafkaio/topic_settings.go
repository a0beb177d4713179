package kafkaio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/describeconfigs"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
)

// defaultMessageBytes is Kafka's own default for max.message.bytes.
const defaultMessageBytes = 1<<20 + 12

var retentionSettings = [...]string{"retention.ms", "retention.bytes"}

// A limit is the value of one of retentionSettings. The zero limit is one that is not known.
type limit struct {
	value int64 // negative for no limit
	known bool
	own   bool // the topic's, and not the cluster's default
}

func parseLimit(text string, own bool) limit {
	value, err := strconv.ParseInt(text, 10, 64)
	return limit{value, err == nil, own && err == nil}
}

// below reports whether l is known to keep less than other.
func (l limit) below(other limit) bool {
	kept := func(l limit) int64 {
		if l.value < 0 {
			return math.MaxInt64
		}
		return l.value
	}
	return l.known && other.known && kept(l) < kept(other)
}

// RetentionWarning says how a topic keeps less than the spec's Source, or returns "".
func (s TopicSpec) RetentionWarning(t Topic) string {
	var cures []string
	for i, name := range retentionSettings {
		if s.Source != nil && t.retention[i].below(s.Source.retention[i]) {
			cures = append(cures, fmt.Sprintf("its %s from %d to %d", name, t.retention[i].value, s.Source.retention[i].value))
		}
	}
	if cures == nil {
		return ""
	}
	return fmt.Sprintf("it keeps less than %s, whose timestamps its records carry, so output may be deleted before it is read (change %s)",
		s.Source.Name, strings.Join(cures, " and "))
}

// settingsRequest is a DescribeConfigs that answers for a broker that lacks it,
// which would only close the connection.
type settingsRequest struct{ *describeconfigs.Request }

func (r settingsRequest) exchange(conn io.ReadWriter, version int16) (any, error) {
	if version == 0 { // not offered, or older than Kafka 1.1, and silent on which values are defaults
		refused := describeconfigs.ResponseResource{ErrorCode: int16(kafka.UnsupportedVersion), ErrorMessage: "the broker does not offer DescribeConfigs"}
		return &describeconfigs.Response{Resources: []describeconfigs.ResponseResource{refused}}, nil
	}
	return protocol.RoundTrip(conn, version, 0, clientID, r.Request)
}

// readSettings fills in a topic's settings, or returns why the cluster withholds them.
func (c *Client) readSettings(ctx context.Context, t *Topic) (withheld, err error) {
	r, err := ask[*describeconfigs.Response](ctx, c, anyBroker, settingsRequest{&describeconfigs.Request{
		Resources: []describeconfigs.RequestResource{{
			ResourceType: int8(kafka.ResourceTypeTopic),
			ResourceName: t.Name,
			ConfigNames:  append([]string{"cleanup.policy", "max.message.bytes"}, retentionSettings[:]...),
		}},
	}})
	if err != nil {
		return nil, err
	}
	if len(r.Resources) != 1 {
		return nil, errEmptyResponse
	}
	resource := r.Resources[0]
	if err := check(resource.ErrorCode, resource.ErrorMessage, "DescribeConfigs on the topic"); err != nil {
		if transient(err) {
			return nil, err
		}
		return err, nil
	}
	entries := map[string]describeconfigs.ResponseConfigEntry{}
	for _, e := range resource.ConfigEntries {
		entries[e.ConfigName] = e
	}
	if t.MaxMessageBytes, err = strconv.Atoi(entries["max.message.bytes"].ConfigValue); err != nil {
		return errors.New("the broker's answer has no max.message.bytes"), nil
	}
	policy := entries["cleanup.policy"].ConfigValue
	t.Compacted, t.DropsByKey = policy == "compact", strings.Contains(policy, "compact")
	for i, name := range retentionSettings {
		t.retention[i] = parseLimit(entries[name].ConfigValue, entries[name].ConfigSource == int8(kmsg.ConfigSourceDynamicTopicConfig))
		if t.Compacted {
			t.retention[i] = limit{value: -1, known: true, own: true}
		}
	}
	return nil, nil
}

// assumeSettings stands in for settings that are withheld, and warns if they are the first. c.mu must be held.
func (c *Client) assumeSettings(t *Topic, withheld error) {
	before, seen := c.topics[t.Name]
	// To take a topic for compacted only makes ReadToEnd read on, while the opposite could miss a key.
	t.Assumed, t.MaxMessageBytes, t.Compacted = true, defaultMessageBytes, !seen || before.Compacted
	for _, other := range c.topics {
		if other.Assumed {
			return
		}
	}
	c.log.Warn("a topic's settings cannot be read, so messages are kept to Kafka's default limit whatever it allows, and its cleanup and retention go unchecked",
		zap.String("topic", t.Name), zap.Int("max.message.bytes", defaultMessageBytes), zap.Error(withheld))
}
