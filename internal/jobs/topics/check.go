package topics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// Check tests, without changing anything, that a worker could start: its model
// file, the registry, the brokers, the topics, and the state that the fleet has stored. It
// writes a line for each that is sound, and returns the faults of the others.
func Check(ctx context.Context, cfg config.Config, log *zap.Logger, out io.Writer) error {
	if err := cfg.Validate(); err != nil {
		return err
	}
	cfg = cfg.Resolved()
	fmt.Fprintln(out, "settings: ok")
	var faults []error
	file, err := models.Given(cfg)
	if err != nil {
		faults = append(faults, err)
	} else if file != nil {
		fmt.Fprintf(out, "model %s: ok, version %s\n", cfg.Model, file.Version)
	}
	if err := checkRegistry(ctx, &cfg, log, out); err != nil {
		faults = append(faults, err)
	}
	if len(cfg.Brokers) == 0 {
		fmt.Fprintln(out, "brokers: none set, so `run` starts the embedded one")
		return errors.Join(faults...)
	}
	client, err := cluster.Dial(ctx, cfg, log)
	if err != nil {
		return errors.Join(append(faults, err)...)
	}
	defer client.Close()
	fmt.Fprintf(out, "brokers %s: ok\n", strings.Join(cfg.Brokers, ","))
	sourcePartitions := 0
	for _, spec := range cluster.TopicSpecs(cfg, cfg.Topics.Partitions) {
		topic, err := client.Describe(ctx, spec.Name)
		if errors.Is(err, kafkaio.ErrNoTopic) {
			fmt.Fprintf(out, "topic %s: missing, so `run` creates it\n", spec.Name)
			continue
		}
		if err == nil {
			err = cluster.CheckTopic(spec, topic)
		}
		if err == nil && spec.Name == cfg.Topics.State {
			var store *cluster.Store
			if store, err = cluster.OpenStore(ctx, client, spec.Name); err == nil {
				err = cluster.CheckState(store.View(), cfg)
			}
			if err == nil && file != nil {
				err = cluster.CheckModelFile(store.View(), &cfg, file)
			}
		}
		if err != nil {
			faults = append(faults, err)
			continue
		}
		fmt.Fprintf(out, "topic %s: ok, partitions %d, max.message.bytes %d\n", topic.Name, topic.Partitions, topic.MaxMessageBytes)
		if spec.Name == cfg.Topics.Source {
			sourcePartitions = topic.Partitions
		} else if spec.Grows && topic.Partitions < sourcePartitions {
			fmt.Fprintf(out, "topic %s: the source has %d partitions, so `run` adds the rest, which needs Alter on the topic\n", topic.Name, sourcePartitions)
		}
	}
	if cfg.ID == "" && cfg.LateLabels() {
		faults = append(faults, checkLabels(ctx, client, &cfg, out))
	}
	return errors.Join(faults...)
}

// checkLabels tells of a labels topic that the fleet can do without.
func checkLabels(ctx context.Context, client *kafkaio.Client, cfg *config.Config, out io.Writer) error {
	switch topic, _, err := cluster.FindLabels(ctx, client, cfg); {
	case kafkaio.IsDenied(err):
		fmt.Fprintf(out, "topic %s: not permitted, so `run` does without late labels\n", cfg.Topics.Labels)
	case err != nil:
		return err
	case topic.Partitions == 0:
		fmt.Fprintf(out, "topic %s: missing, so `run` does without late labels until it is there\n", cfg.Topics.Labels)
	default:
		fmt.Fprintf(out, "topic %s: ok, partitions %d; without --id, a label needs its row's features\n", topic.Name, topic.Partitions)
	}
	return nil
}

func checkRegistry(ctx context.Context, cfg *config.Config, log *zap.Logger, out io.Writer) error {
	decoder, err := delivery.NewDecoder(cfg, log)
	if err != nil {
		return err
	}
	used, err := decoder.CheckRegistry(ctx)
	if err != nil {
		return fmt.Errorf("ask the schema registry: %w", err)
	}
	if used {
		fmt.Fprintln(out, "schema registry: ok")
	}
	return nil
}
