package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/jobs/output"
	"github.com/otstream/otstream/pipeline"
)

func newModelShow() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show [FILE | VERSION]", Short: "Show what a model does to each feature, and what was chosen and why", Args: cobra.MaximumNArgs(1),
		Example: "  otstream model show model.arrow\n  otstream model show --brokers 127.0.0.1:9092 --name gas",
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON, with every feature")
	top := cmd.Flags().Uint("top", 32, "list the `number` of features that move most, or all for 0")
	file := cmd.Flags().String("file", "", "a model `file`, for one whose name could be a version")
	return action(cmd, []string{"brokers", "name"}, func(c call) (err error) {
		var info pipeline.ModelInfo
		name := c.version()
		if isFile := !models.IsVersion(name) || len(c.cfg.Brokers) == 0 && output.Exists(name); isFile || *file != "" {
			info, err = pipeline.DescribeModel(cmp.Or(*file, name))
		} else {
			err = withFleet(c, func(c call, fleet *pipeline.Fleet) error {
				info, err = fleet.Model(c.Context(), name)
				return err
			})
		}
		switch {
		case err != nil:
			return err
		case *asJSON:
			return json.NewEncoder(c.OutOrStdout()).Encode(info)
		}
		if err := printModel(c.OutOrStdout(), info); err != nil {
			return err
		}
		return printEffects(c.OutOrStdout(), info, *top)
	})
}

func printModel(out io.Writer, m pipeline.ModelInfo) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	line := func(name, value string) { fmt.Fprintf(table, "%s\t%s\n", printable(name), printable(value)) }
	line("version", m.Version)
	if !m.Published.IsZero() {
		line("published", m.Published.UTC().Format(time.RFC3339))
		line("status", status(m))
	}
	const mostNames = 16
	names := strings.Join(m.Features[:min(len(m.Features), mostNames)], ", ")
	if len(m.Features) > mostNames {
		names += fmt.Sprintf(" and %d more", len(m.Features)-mostNames)
	}
	line("features", names)
	if len(m.Markers) > 0 {
		line("markers", strings.Join(m.Markers, ", "))
	}
	if m.MaxMove > 0 {
		line("max_move", fmt.Sprint(m.MaxMove))
	}
	if m.TargetRows > 0 {
		line("target_rows", fmt.Sprint(m.TargetRows))
	}
	for _, key := range slices.Sorted(maps.Keys(m.Notes)) {
		line(key, m.Notes[key])
	}
	return table.Flush()
}

// printEffects lists the top features, or all for 0.
func printEffects(out io.Writer, m pipeline.ModelInfo, top uint) error {
	effects := m.Effects
	if top > 0 && top < uint(len(effects)) {
		effects = effects[:top]
	}
	fmt.Fprintf(out, "\nAt the source's mean, in %s", m.ShiftUnit)
	if m.MaxMove > 0 {
		fmt.Fprint(out, ", before max_move")
	}
	fmt.Fprintln(out, "; those that move most come first:")
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FEATURE\tGAIN\tSHIFT\tMIXING\tMIXES IN")
	for _, e := range effects {
		fmt.Fprintf(table, "%s\t%.4g\t%+.2f\t%.2f\t%s\n", printable(e.Feature), e.Gain, e.Shift, e.Mixing, mixes(e))
	}
	if left := len(m.Effects) - len(effects); left > 0 {
		fmt.Fprintf(table, "and %d more of the %d features, which move less (--top 0 lists all)\n", left, len(m.Effects))
	}
	return table.Flush()
}

// mixes names the features that one takes most from, the largest first.
func mixes(e codec.Effect) string {
	names := slices.Sorted(maps.Keys(e.From))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(math.Abs(e.From[b]), math.Abs(e.From[a])) })
	for i, name := range names {
		names[i] = fmt.Sprintf("%+.2f %s", e.From[name], printable(name))
	}
	return cmp.Or(strings.Join(names, ", "), "-")
}
