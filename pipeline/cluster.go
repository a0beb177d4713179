package pipeline

import (
	"context"
	"fmt"
	"os"
	"strings"

	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

func dial(ctx context.Context, cfg config.Config, log *zap.Logger) (*kafkaio.Client, error) {
	if len(cfg.Brokers) == 0 {
		return nil, fmt.Errorf("%w: no brokers are set (give --brokers HOST:PORT)", config.ErrInvalid)
	}
	password := cfg.SASL.Password
	if cfg.SASL.PasswordFile != "" {
		text, err := os.ReadFile(cfg.SASL.PasswordFile)
		if err != nil {
			return nil, fmt.Errorf("%w: sasl.password_file: %w", config.ErrInvalid, err)
		}
		password = strings.TrimRight(string(text), "\r\n")
	}
	return kafkaio.Dial(ctx, kafkaio.Options{Brokers: cfg.Brokers, Log: log, Security: kafkaio.Security{
		TLS: cfg.TLS.Enabled, CAFile: cfg.TLS.CAFile, CertFile: cfg.TLS.CertFile, KeyFile: cfg.TLS.KeyFile,
		Mechanism: strings.ToLower(cfg.SASL.Mechanism), Username: cfg.SASL.Username, Password: password,
	}})
}

// topics describes a fleet's data topics.
type topics struct{ source, target, mapped, dead kafkaio.Topic }

// topicSpecs lists a fleet's topics, the source first, as they are created.
func topicSpecs(cfg config.Config, sourcePartitions int) []kafkaio.TopicSpec {
	t := cfg.Topics
	store := func(name string) kafkaio.TopicSpec {
		return kafkaio.TopicSpec{Name: name, Partitions: 1, Replicas: t.Replicas, MaxMessageBytes: t.MaxStateBytes, Compact: true}
	}
	return []kafkaio.TopicSpec{
		dataTopic(cfg, t.Source, sourcePartitions), dataTopic(cfg, t.Target, 1),
		dataTopic(cfg, t.Mapped, sourcePartitions), dataTopic(cfg, t.Dead, 1),
		store(t.State), store(t.Models),
	}
}

func dataTopic(cfg config.Config, name string, partitions int) kafkaio.TopicSpec {
	return kafkaio.TopicSpec{Name: name, Partitions: partitions, Replicas: cfg.Topics.Replicas, MaxMessageBytes: cfg.Topics.MaxMessageBytes}
}

// ensureTopics creates the topics that are missing and checks those that exist.
func ensureTopics(ctx context.Context, client *kafkaio.Client, cfg config.Config) (topics, error) {
	source, err := client.Ensure(ctx, dataTopic(cfg, cfg.Topics.Source, cfg.Topics.Partitions))
	if err != nil {
		return topics{}, err
	}
	found := map[string]kafkaio.Topic{}
	for _, spec := range topicSpecs(cfg, source.Partitions)[1:] {
		if found[spec.Name], err = client.Ensure(ctx, spec); err != nil {
			return topics{}, err
		}
		if err := checkTopic(spec, found[spec.Name]); err != nil {
			return topics{}, err
		}
	}
	return topics{source, found[cfg.Topics.Target], found[cfg.Topics.Mapped], found[cfg.Topics.Dead]}, nil
}

// checkTopic refuses a topic on which the fleet would lose its state.
func checkTopic(spec kafkaio.TopicSpec, t kafkaio.Topic) error {
	switch {
	case spec.Compact && t.Partitions != 1:
		return fmt.Errorf("topic %s has %d partitions and must have 1 (delete it, and a worker creates it anew)", t.Name, t.Partitions)
	case spec.Compact && !t.Compacted:
		return fmt.Errorf("topic %s would lose the fleet's state to retention (set its cleanup.policy to compact)", t.Name)
	case t.Room() < leastRoom:
		return fmt.Errorf("topic %s takes messages of only %d bytes (raise its max.message.bytes to at least %d)", t.Name, t.MaxMessageBytes, 2*leastRoom)
	}
	return nil
}

// endOffsets returns where each partition of a topic ends.
func endOffsets(ctx context.Context, client *kafkaio.Client, topic kafkaio.Topic) (map[int]int64, error) {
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
