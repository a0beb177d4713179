package main

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/otstream/otstream/internal/jobs/evaluate"
)

func newEvaluate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "evaluate --model MODEL --source FILE --target FILE",
		Short: "Judge a model beside doing nothing and a z-score",
		Long: `Measure how far the source lies from the target: unadapted, z-scored and mapped.
With labels in both files, also score a classifier that is frozen on the target,
which is the only evidence that the map helps. Give source rows that the model
has not seen, or fit it with --hold-out. With --by, or a model that has keys,
it also judges each key. The exit status is 0 whatever the verdict.`,
		Example: `  otstream fit --source live.csv --target training.csv --label gas --hold-out 0.25 --out model.arrow
  otstream evaluate --model model.arrow --source live.csv --target training.csv --label gas --html report.html`,
	}
	var o evaluate.Options
	flags := cmd.Flags()
	flags.StringVar(&o.Model, "model", "", "the model `file`")
	flags.StringVar(&o.Source, "source", "", "the `file` of rows to map")
	flags.StringVar(&o.Target, "target", "", "the `file` of rows that they should resemble")
	html := flags.String("html", "", "an .html `file` for the report, with histograms and a projection")
	asJSON := flags.Bool("json", false, "print JSON")
	fileFlags(cmd, &o.Read)
	require(cmd, "model", "source", "target")
	return action(cmd, []string{"label", "by", "max-move", "seed"}, func(c call) error {
		// No data file has these extensions, so a slip cannot overwrite one.
		if *html != "" && !slices.Contains([]string{".html", ".htm"}, strings.ToLower(filepath.Ext(*html))) {
			return wrongCallf("--html %q does not end in .html", *html)
		}
		o.Label, o.By, o.Seed, o.MaxMove = c.cfg.Label, c.cfg.By, uint64(c.cfg.Learn.Seed), c.cfg.MaxMove
		o.Read.Missing = append(o.Read.Missing, c.cfg.Features.MissingValues...)
		report, err := evaluate.Files(o)
		switch {
		case err != nil:
		case *asJSON:
			err = json.NewEncoder(c.OutOrStdout()).Encode(report)
		default:
			err = report.WriteText(c.OutOrStdout())
		}
		if err != nil || *html == "" {
			return err
		}
		page, err := report.HTML()
		if err != nil {
			return err
		}
		return renameio.WriteFile(*html, page, 0o666)
	})
}
