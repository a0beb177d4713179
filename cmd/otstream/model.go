package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/internal/jobs/topics"
	"github.com/otstream/otstream/pipeline"
)

func newModel() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "model",
		Short: "List, fetch, pin and reset a fleet's models",
		Long: `List, fetch, pin and reset a fleet's models. A VERSION is the value of an
otstream-model header, a unique start of one, or "current" for the model in service.`,
		Example: "  otstream model list --brokers 127.0.0.1:9092 --name gas",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newModelList(), newModelShow(), newModelKeys(), newModelGet(), newModelPin(), newModelUnpin(), newModelReset())
	return cmd
}

// fleetAction is action for a command that works on a fleet.
func fleetAction(cmd *cobra.Command, example string, run func(call, *pipeline.Fleet) error) *cobra.Command {
	cmd.Example = "  otstream model " + example + " --brokers 127.0.0.1:9092 --name gas"
	return action(cmd, []string{"brokers", "name"}, func(c call) error { return withFleet(c, run) })
}

func withFleet(c call, run func(call, *pipeline.Fleet) error) error {
	fleet, err := pipeline.OpenFleet(c.Context(), c.cfg, c.log)
	if err != nil {
		return err
	}
	defer fleet.Close()
	return run(c, fleet)
}

func (c call) version() string {
	if len(c.args) == 0 {
		return "current"
	}
	return c.args[0]
}

func newModelList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the models that the fleet keeps, oldest first"}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return fleetAction(cmd, "list", func(c call, fleet *pipeline.Fleet) error {
		models, err := fleet.Models(c.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(c.OutOrStdout()).Encode(append([]pipeline.ModelInfo{}, models...))
		}
		table := tabwriter.NewWriter(c.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "VERSION\tPUBLISHED\tBYTES\tSTATUS")
		for _, m := range models {
			fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", m.Version, m.Published.UTC().Format(time.RFC3339), m.Bytes, modelStatus(m))
		}
		return table.Flush()
	})
}

func modelStatus(m pipeline.ModelInfo) string {
	switch {
	case m.Pinned && m.Current:
		return "current, pinned"
	case m.Pinned:
		return "pinned"
	case m.Current:
		return "current"
	}
	return "past"
}

// printable quotes text that would move a terminal's cursor or break a table.
func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

func newModelGet() *cobra.Command {
	cmd := &cobra.Command{Use: "get VERSION --out MODEL", Short: "Save a model as a file", Args: cobra.ExactArgs(1)}
	out := cmd.Flags().String("out", "", "the model `file` to write")
	key := keyFlag(cmd, "add the map that one `key` has now")
	allKeys := cmd.Flags().Bool("all-keys", false, "add the maps that all keys have now")
	cmd.MarkFlagsMutuallyExclusive("key", "all-keys")
	require(cmd, "out")
	return fleetAction(cmd, "get current --out model.arrow", func(c call, fleet *pipeline.Fleet) error {
		if cmd.Flags().Changed("key") {
			version, err := topics.SaveKey(c.Context(), c.cfg, c.version(), *key, *out, c.log)
			return c.done(err, "saved model %s, with key %q, to %s", version, *key, *out)
		}
		if *allKeys {
			version, keys, err := topics.SaveAllKeys(c.Context(), c.cfg, c.version(), *out, c.log)
			return c.done(err, "saved model %s, with the maps of %d keys, to %s", version, keys, *out)
		}
		version, err := fleet.Save(c.Context(), c.version(), *out)
		return c.done(err, "saved model %s to %s", version, *out)
	})
}

func newModelPin() *cobra.Command {
	cmd := &cobra.Command{Use: "pin VERSION", Short: "Hold every worker on one model, to freeze or roll back", Args: cobra.ExactArgs(1)}
	return fleetAction(cmd, "pin current", func(c call, fleet *pipeline.Fleet) error {
		version, err := fleet.Pin(c.Context(), c.version())
		return c.done(err, "pinned model %s", version)
	})
}

func newModelUnpin() *cobra.Command {
	cmd := &cobra.Command{Use: "unpin", Short: "Return the fleet to its newest model"}
	return fleetAction(cmd, "unpin", func(c call, fleet *pipeline.Fleet) error {
		return c.done(fleet.Unpin(c.Context()), "unpinned")
	})
}

func newModelReset() *cobra.Command {
	cmd := &cobra.Command{Use: "reset --source | --target | --key KEY", Short: "Forget the source or one key, or replace the reference after retraining"}
	cmd.Flags().Bool("source", false, "forget all that was learned of the source")
	target := cmd.Flags().Bool("target", false, "also forget the reference; publish the new training data afterwards")
	key := keyFlag(cmd, "forget only what was learned of one `key`, as for a replaced sensor")
	cmd.MarkFlagsOneRequired("source", "target", "key")
	cmd.MarkFlagsMutuallyExclusive("key", "source")
	cmd.MarkFlagsMutuallyExclusive("key", "target")
	return fleetAction(cmd, "reset --target", func(c call, fleet *pipeline.Fleet) error {
		if cmd.Flags().Changed("key") {
			return c.done(topics.RestartKey(c.Context(), c.cfg, *key, c.log), "key %q starts anew", *key)
		}
		if *target {
			return c.done(fleet.ResetTarget(c.Context()), "forgot the reference; now publish the new training data to %s", c.cfg.Topics.Target)
		}
		return c.done(fleet.ResetSource(c.Context()), "forgot the source; the model in service stays until a new one is fitted")
	})
}
