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
// writes a line for each that is sound, and returns the faults of the others. Last
// it lists the topics and ACLs with which a worker needs no permission to create.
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
	source, err := client.Describe(ctx, cfg.Topics.Source)
	if err != nil { // the loop reports it
		source = kafkaio.Topic{Name: cfg.Topics.Source, Partitions: cfg.Topics.Partitions}
	}
	var toCreate []string
	for _, spec := range cluster.TopicSpecs(cfg, source) {
		topic, err := client.Describe(ctx, spec.Name)
		switch {
		case errors.Is(err, kafkaio.ErrNoTopic), kafkaio.IsDenied(err): // without an ACL, the cluster does not say whether it exists
			plan, refusal := client.Plan(ctx, spec)
			toCreate = append(toCreate, creationLine(spec, plan))
			if !kafkaio.IsDenied(err) {
				err = reportMissing(spec, plan, refusal, out)
			}
		case err == nil:
			err = cluster.CheckTopic(spec, topic)
			if err == nil && spec.Name == cfg.Topics.State {
				err = checkState(ctx, client, &cfg, file)
			}
			if err == nil {
				reportSound(spec, topic, out)
			}
		}
		faults = append(faults, err)
	}
	if cfg.ID == "" && cfg.LateLabels() {
		faults = append(faults, checkLabels(ctx, client, &cfg, out))
	}
	fmt.Fprint(out, "\nFor workers that may not create topics, an administrator must:\n", strings.Join(toCreate, ""))
	for _, acl := range cluster.ACLs(cfg) {
		fmt.Fprintf(out, "  allow %s on %s %s\n", acl.Operations, acl.Resource, acl.Name)
	}
	return errors.Join(faults...)
}

func creationLine(spec kafkaio.TopicSpec, plan kafkaio.Plan) string {
	parts := []string{fmt.Sprint("partitions ", spec.Partitions)}
	if spec.Replicas > 0 {
		parts = append(parts, fmt.Sprint("replicas ", spec.Replicas))
	}
	return fmt.Sprintf("  create %s with %s\n", spec.Name, strings.Join(append(parts, plan.Settings...), ", "))
}

func reportMissing(spec kafkaio.TopicSpec, plan kafkaio.Plan, refusal error, out io.Writer) error {
	if refusal != nil {
		return fmt.Errorf("topic %s is missing, and `run` could not create it: %w", spec.Name, refusal)
	}
	fmt.Fprintf(out, "topic %s: missing, so `run` creates it\n", spec.Name)
	for _, concession := range plan.Concessions {
		fmt.Fprintf(out, "warning: topic %s: %s\n", spec.Name, concession)
	}
	return nil
}

func reportSound(spec kafkaio.TopicSpec, topic kafkaio.Topic, out io.Writer) {
	assumed := ""
	if topic.Assumed {
		assumed = " (assumed)"
	}
	fmt.Fprintf(out, "topic %s: ok, partitions %d, max.message.bytes %d%s\n", topic.Name, topic.Partitions, topic.MaxMessageBytes, assumed)
	if spec.Grows && topic.Partitions < spec.Partitions {
		fmt.Fprintf(out, "topic %s: the source has %d partitions, so `run` adds the rest, which needs Alter on the topic\n", topic.Name, spec.Partitions)
	}
	if warning := spec.RetentionWarning(topic); warning != "" {
		fmt.Fprintf(out, "warning: topic %s: %s\n", topic.Name, warning)
	}
}

// checkState tests the settings and the model file, if there is one, against what the fleet has stored.
func checkState(ctx context.Context, client *kafkaio.Client, cfg *config.Config, file *models.File) error {
	store, err := cluster.OpenStore(ctx, client, cfg.Topics.State)
	if err == nil {
		err = cluster.CheckState(store.View(), *cfg)
	}
	if err == nil && file != nil {
		err = cluster.CheckModelFile(store.View(), cfg, file)
	}
	return err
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
