package kafkaio

import (
	"context"
	"encoding/base64"
	"slices"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// identityVersion is the first version of a metadata request that gives topics'
// ids. It came with Kafka 2.8, and is past those of kafka-go.
const identityVersion = 10

// A topicID tells a topic from earlier ones of its name. It is zero if the broker has none.
type topicID [16]byte

func (id topicID) String() string {
	if id == (topicID{}) {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:]) // as Kafka's tools print it
}

// TopicID returns what tells a topic from earlier ones of its name, or "" before Kafka 2.8.
func (c *Client) TopicID(ctx context.Context, topic string) (string, error) {
	var id topicID
	err := c.atLeader(ctx, "identify", topic, 0, func(leader int32) (err error) {
		id, err = c.topicID(ctx, leader, topic)
		return err
	})
	return id.String(), err
}

// offers reports whether a broker knows a version of a request.
func (c *Client) offers(ctx context.Context, broker int32, key protocol.ApiKey, version int16) (bool, error) {
	versions, err := ask[*apiversions.Response](ctx, c, broker, &apiversions.Request{})
	return err == nil && slices.ContainsFunc(versions.ApiKeys, func(k apiversions.ApiKeyResponse) bool {
		return k.ApiKey == int16(key) && k.MinVersion <= version && version <= k.MaxVersion
	}), err
}

func (c *Client) topicID(ctx context.Context, broker int32, topic string) (topicID, error) {
	if offered, err := c.offers(ctx, broker, protocol.Metadata, identityVersion); !offered {
		return topicID{}, err
	}
	request := &kmsg.MetadataRequest{Version: identityVersion, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	r, err := askWithin[*kmsg.MetadataResponse](ctx, c, broker, requestTimeout, fixedVersion{request})
	if err != nil {
		return topicID{}, err
	}
	if len(r.Topics) != 1 {
		return topicID{}, errEmptyResponse
	}
	return r.Topics[0].TopicID, check(r.Topics[0].ErrorCode, "", "Describe on the topic")
}
