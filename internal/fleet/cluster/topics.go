package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// Topics describes a fleet's data topics.
type Topics struct{ Source, Target, Mapped, Dead kafkaio.Topic }

// TopicSpecs lists a fleet's topics, the source first, as they are created beside that source.
func TopicSpecs(cfg config.Config, source kafkaio.Topic) []kafkaio.TopicSpec {
	t := cfg.Topics
	store := func(name string) kafkaio.TopicSpec {
		return kafkaio.TopicSpec{Name: name, Partitions: 1, Replicas: t.Replicas, MaxMessageBytes: t.MaxStateBytes, Compact: true}
	}
	specs := []kafkaio.TopicSpec{
		DataTopic(cfg, t.Source, source.Partitions), DataTopic(cfg, t.Target, 1),
		OutputTopic(cfg, t.Mapped, source.Partitions, source), OutputTopic(cfg, t.Dead, 1, source),
		store(t.State), store(t.Models),
	}
	if cfg.By != "" && !cfg.MapOnly {
		keys := store(t.Keys)
		keys.Partitions, keys.Grows = source.Partitions, true
		specs = append(specs, keys)
	}
	if cfg.ID != "" && cfg.LateLabels() {
		specs = append(specs, DataTopic(cfg, t.Labels, source.Partitions))
	}
	return specs
}

// DataTopic is how a topic for rows is created.
func DataTopic(cfg config.Config, name string, partitions int) kafkaio.TopicSpec {
	return kafkaio.TopicSpec{Name: name, Partitions: partitions, Replicas: cfg.Topics.Replicas, MaxMessageBytes: cfg.Topics.MaxMessageBytes}
}

// OutputTopic is how a topic for a source's mapped rows or dead letters is created.
func OutputTopic(cfg config.Config, name string, partitions int, source kafkaio.Topic) kafkaio.TopicSpec {
	spec := DataTopic(cfg, name, partitions)
	spec.Source = &source
	return spec
}

// EnsureTopics creates the topics that are missing and checks those that exist.
func EnsureTopics(ctx context.Context, client *kafkaio.Client, cfg config.Config) (Topics, error) {
	source, err := client.Ensure(ctx, DataTopic(cfg, cfg.Topics.Source, cfg.Topics.Partitions))
	if err != nil {
		return Topics{}, err
	}
	found := map[string]kafkaio.Topic{}
	for _, spec := range TopicSpecs(cfg, source)[1:] {
		if found[spec.Name], err = client.Ensure(ctx, spec); err != nil {
			return Topics{}, err
		}
		if err := CheckTopic(spec, found[spec.Name]); err != nil {
			return Topics{}, err
		}
	}
	return Topics{Source: source, Target: found[cfg.Topics.Target], Mapped: found[cfg.Topics.Mapped], Dead: found[cfg.Topics.Dead]}, nil
}

// CheckTopic refuses a topic on which the fleet would lose its state or its output.
func CheckTopic(spec kafkaio.TopicSpec, t kafkaio.Topic) error {
	switch {
	case spec.Compact && !spec.Grows && t.Partitions != 1:
		return fmt.Errorf("topic %s has %d partitions and must have 1 (delete it, and a worker creates it anew)", t.Name, t.Partitions)
	case spec.Compact && !t.Compacted && !t.Assumed:
		return fmt.Errorf("topic %s would lose the fleet's state to retention (set its cleanup.policy to compact)", t.Name)
	case spec.Source != nil && t.DropsByKey:
		return fmt.Errorf("topic %s is compacted, and would lose output: records keep their source's key, and only a key's last would stay (set its cleanup.policy to delete)", t.Name)
	case t.Room() < delivery.LeastRoom:
		return fmt.Errorf("topic %s takes messages of only %d bytes (raise its max.message.bytes to at least %d)", t.Name, t.MaxMessageBytes, 2*delivery.LeastRoom)
	}
	return nil
}

// EndOffsets returns where each partition of a topic ends.
func EndOffsets(ctx context.Context, client *kafkaio.Client, topic kafkaio.Topic) (map[int]int64, error) {
	ends := make(map[int]int64, topic.Partitions)
	for partition := range topic.Partitions {
		_, end, err := client.Bounds(ctx, topic.Name, partition)
		if err != nil {
			return nil, fmt.Errorf("find the end of %s: %w", topic.Name, err)
		}
		ends[partition] = end
	}
	return ends, nil
}

// FindLabels describes the labels topic, and returns its id. A topic that is missing has no partitions, and is not created.
func FindLabels(ctx context.Context, client *kafkaio.Client, cfg *config.Config) (topic kafkaio.Topic, id string, err error) {
	if topic, err = client.Describe(ctx, cfg.Topics.Labels); err == nil {
		id, err = client.TopicID(ctx, topic.Name)
	} else if errors.Is(err, kafkaio.ErrNoTopic) {
		err = nil
	}
	return topic, id, err
}
