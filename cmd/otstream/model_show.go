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
	"github.com/otstream/otstream/internal/jobs/topics"
	"github.com/otstream/otstream/pipeline"
)

func newModelShow() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show [FILE | VERSION]", Short: "Show what a model does to each feature, and what was chosen and why", Args: cobra.MaximumNArgs(1),
		Example: "  otstream model show model.arrow\n  otstream model show model.arrow --key pump-7\n  otstream model show --brokers 127.0.0.1:9092 --name gas",
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON, with every feature and key")
	top := cmd.Flags().Uint("top", 32, "list the `number` of features and keys that move most, or all for 0")
	file := cmd.Flags().String("file", "", "a model `file`, for one whose name could be a version")
	key := keyFlag(cmd, "show the map of one `key`, in place of the shared map")
	return action(cmd, []string{"brokers", "name"}, func(c call) (err error) {
		var info pipeline.ModelInfo
		withKeys := new(codec.Model) // holds the keys to show, if there are any
		name := c.version()
		if isFile := !models.IsVersion(name) || len(c.cfg.Brokers) == 0 && output.Exists(name); isFile || *file != "" {
			info, withKeys, err = describeFile(cmp.Or(*file, name))
		} else {
			err = withFleet(c, func(c call, fleet *pipeline.Fleet) error {
				if info, err = fleet.Model(c.Context(), name); err != nil || !cmd.Flags().Changed("key") {
					return err
				}
				file, err := topics.ModelWithKey(c.Context(), c.cfg, info.Version, *key, c.log)
				if err == nil {
					withKeys = file.Model
				}
				return err
			})
		}
		if err != nil {
			return err
		}
		shown := shownModel{ModelInfo: info}
		if !cmd.Flags().Changed("key") {
			shown.KeysInfo = models.DescribeKeys(withKeys)
		} else if shown.Key, err = models.DescribeKey(withKeys, *key); err != nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(c.OutOrStdout()).Encode(shown.forJSON())
		}
		return shown.print(c.OutOrStdout(), *top)
	})
}

// describeFile is pipeline.DescribeModel, with the model too. The path may be a pipe, so it is read once.
func describeFile(path string) (pipeline.ModelInfo, *codec.Model, error) {
	file, err := models.Read(path)
	if err != nil {
		return pipeline.ModelInfo{}, nil, err
	}
	m := file.Model
	info := pipeline.ModelInfo{
		Version: file.Version, Bytes: len(file.Data), Features: file.Columns(), Notes: m.Notes, Markers: m.Markers, MaxMove: m.MaxMove,
		Effects: m.Effects(), ShiftUnit: "target deviations",
	}
	if m.Deviations == nil {
		info.ShiftUnit = "raw units"
	}
	if m.Target != nil {
		info.TargetRows, _ = m.Target.Rows.Dims()
	}
	return info, m, nil
}

// A shownModel is a model with all of its keys, with one, or with none.
type shownModel struct {
	pipeline.ModelInfo
	*models.KeysInfo
	Key *models.KeyInfo `json:"key,omitempty"`
}

func (s shownModel) print(out io.Writer, top uint) error {
	if err := printModel(out, s.ModelInfo); err != nil {
		return err
	}
	if s.Key != nil {
		return printKey(out, s.ModelInfo, s.Key, top)
	}
	if err := printEffects(out, s.ModelInfo, "the source's mean", top); err != nil || s.KeysInfo == nil {
		return err
	}
	return printKeys(out, s.KeysInfo, top)
}

func printModel(out io.Writer, m pipeline.ModelInfo) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	line := func(name, value string) { fmt.Fprintf(table, "%s\t%s\n", printable(name), printable(value)) }
	line("version", m.Version)
	if !m.Published.IsZero() {
		line("published", m.Published.UTC().Format(time.RFC3339))
		line("status", modelStatus(m))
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
func printEffects(out io.Writer, m pipeline.ModelInfo, at string, top uint) error {
	effects := first(m.Effects, top)
	fmt.Fprintf(out, "\nAt %s, in %s", at, m.ShiftUnit)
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
