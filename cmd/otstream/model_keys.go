package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/internal/fleet/changelog"
	"github.com/otstream/otstream/internal/jobs/topics"
)

func newModelKeys() *cobra.Command {
	cmd := &cobra.Command{
		Use: "keys", Short: "List a fleet's keys, with those that moved most first",
		Example: "  otstream model keys --brokers 127.0.0.1:9092 --name gas --limit 10",
	}
	limit := cmd.Flags().Uint("limit", 32, "the `number` of keys to list, or 0 for all")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return action(cmd, []string{"brokers", "name"}, func(c call) error {
		keys, err := topics.Keys(c.Context(), c.cfg, c.log)
		if err != nil {
			return err
		}
		if *asJSON {
			for i, k := range keys {
				keys[i].Key = changelog.Spell(k.Key)
			}
			return json.NewEncoder(c.OutOrStdout()).Encode(first(keys, *limit))
		}
		return printStoredKeys(c.OutOrStdout(), keys, *limit)
	})
}

func printStoredKeys(out io.Writer, all []topics.StoredKey, limit uint) error {
	keys := first(all, limit)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY\tMOVED\tROWS\tRECIPE\tHELD\tLAST SEEN\tPARTITION")
	for _, k := range keys {
		held := "no"
		if k.Held {
			held = "yes"
		}
		fmt.Fprintf(table, "%s\t%.2f\t%d\t%s\t%s\t%s\t%s\n",
			printableKey(k.Key), k.Moved, k.Rows, printable(k.Recipe), held, k.LastSeen.Format(time.RFC3339), strings.Trim(fmt.Sprint(k.Partitions), "[]"))
	}
	if left := len(all) - len(keys); left > 0 {
		fmt.Fprintf(table, "and %d more, which moved less (--limit 0 lists all)\n", left)
	}
	if slices.ContainsFunc(keys, func(k topics.StoredKey) bool { return len(k.Partitions) > 1 }) {
		fmt.Fprintln(table, "A key in several partitions has a map in each. Its line is of the first, where it was seen last.")
	}
	return table.Flush()
}
