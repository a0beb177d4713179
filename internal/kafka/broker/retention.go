package broker

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// kfake applies a topic's retention.ms and retention.bytes whenever it compacts, and
// in two ways deletes more than Kafka. Requests are amended so that it has no occasion to.

// Where a record batch has its checksum, the bytes that this covers, and its greatest timestamp.
const (
	checksumAt     = 17
	checkedFrom    = 21
	maxTimestampAt = 35
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ageInOrder keeps a batch from expiring before those ahead of it, all of which kfake would
// delete with it. It raises the greatest timestamp in the batch's header to its partition's,
// though not past the present, so one wrong clock cannot stop retention. Records keep their own.
func (b *Broker) ageInOrder(request *kmsg.ProduceRequest) {
	for _, t := range request.Topics {
		if t.Topic == "" { // from version 13, a request has only the id
			if info := b.cluster.TopicIDInfo(t.TopicID); info != nil {
				t.Topic = info.Topic
			}
		}
		for _, p := range t.Partitions {
			if info := b.cluster.PartitionInfo(t.Topic, p.Partition); info != nil {
				raiseMaxTimestamp(p.Records, min(info.MaxTimestamp, time.Now().UnixMilli()))
			}
		}
	}
}

// raiseMaxTimestamp leaves a damaged batch as it is, for kfake to refuse.
func raiseMaxTimestamp(batch []byte, least int64) {
	if len(batch) < maxTimestampAt+8 || int64(binary.BigEndian.Uint64(batch[maxTimestampAt:])) >= least {
		return
	}
	if binary.BigEndian.Uint32(batch[checksumAt:]) == crc32.Checksum(batch[checkedFrom:], castagnoli) {
		binary.BigEndian.PutUint64(batch[maxTimestampAt:], uint64(least))
		binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[checkedFrom:], castagnoli))
	}
}

// setDefaultRetention sets the broker's log.retention.ms, once the compacted topics
// of its folder are safe from it. spareCompactedTopics must be in force.
func setDefaultRetention(address string, retention time.Duration) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, broker := context.Background(), client.SeedBrokers()[0]
	all, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	var changes []kmsg.IncrementalAlterConfigsRequestResource
	for _, t := range all.Topics { // liftLimits fills in an empty change, if the topic is compacted
		changes = append(changes, kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: *t.Topic})
	}
	changes = append(changes, kmsg.IncrementalAlterConfigsRequestResource{
		ResourceType: kmsg.ConfigResourceTypeBroker,
		Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "log.retention.ms", Value: new(strconv.FormatInt(retention.Milliseconds(), 10))}},
	})
	for i := range changes { // one at a time, so that a failure stops the last
		response, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: changes[i : i+1]}).RequestWith(ctx, broker)
		if err == nil {
			err = kerr.ErrorForCode(response.Resources[0].ErrorCode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// spareCompactedTopics lifts the limits of a topic whose cleanup.policy is compact alone,
// which Kafka would ignore. Of two values for a setting, kfake takes the later.
func (b *Broker) spareCompactedTopics() {
	for _, key := range []kmsg.Key{kmsg.CreateTopics, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs} {
		b.cluster.ControlKey(int16(key), func(request kmsg.Request) (kmsg.Response, error, bool) {
			b.liftLimits(request)
			return nil, nil, false
		})
	}
}

func (b *Broker) liftLimits(request kmsg.Request) {
	switch request := request.(type) {
	case *kmsg.CreateTopicsRequest:
		for i, t := range request.Topics {
			request.Topics[i].Configs = withoutLimits(b.expires, nil, t.Configs, func(c *kmsg.CreateTopicsRequestTopicConfig) (*string, **string) { return &c.Name, &c.Value })
		}
	case *kmsg.AlterConfigsRequest:
		for i, r := range request.Resources {
			request.Resources[i].Configs = withoutLimits(b.expires, nil, r.Configs, func(c *kmsg.AlterConfigsRequestResourceConfig) (*string, **string) { return &c.Name, &c.Value })
		}
	case *kmsg.IncrementalAlterConfigsRequest:
		for i, r := range request.Resources {
			if info := b.cluster.TopicInfo(r.ResourceName); info != nil && r.ResourceType == kmsg.ConfigResourceTypeTopic {
				request.Resources[i].Configs = withoutLimits(b.expires, info.Configs, r.Configs, func(c *kmsg.IncrementalAlterConfigsRequestResourceConfig) (*string, **string) {
					return &c.Name, &c.Value
				})
			}
		}
	}
}

// withoutLimits extends the changes to a topic's settings, if they leave it compacted and limited,
// by its own settings or by a broker that expires records by default.
func withoutLimits[C any](expires bool, before map[string]*string, changes []C, fields func(*C) (name *string, value **string)) []C {
	after := map[string]*string{}
	maps.Copy(after, before)
	for i := range changes {
		name, value := fields(&changes[i])
		after[*name] = *value
	}
	if policy := after["cleanup.policy"]; policy == nil || *policy != "compact" {
		return changes
	}
	for _, limit := range []string{"retention.ms", "retention.bytes"} {
		if after[limit] != nil || expires && limit == "retention.ms" {
			var lift C
			name, value := fields(&lift)
			*name, *value = limit, new("-1")
			changes = append(changes, lift)
		}
	}
	return changes
}
