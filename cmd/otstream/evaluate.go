package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/evaluate"
)

func newEvaluate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "evaluate --model MODEL --source FILE --target FILE",
		Short: "Judge a model beside doing nothing and a z-score",
		Long: `Measure how far the source lies from the target: unadapted, z-scored and mapped.
With --label or --response, also score nearest neighbours, a linear model and a
forest that are frozen on the target, or your own model with --predict. Only that
is evidence that the map helps. Give source rows that the model has not seen, or
fit it with --hold-out. With --by, or a model that has keys, it also judges each
key. The exit status is 0 whatever the verdict.`,
		Example: `  otstream fit --source live.csv --target training.csv --label gas --hold-out 0.25 --out model.arrow
  otstream evaluate --model model.arrow --source live.csv --target training.csv --label gas --html report.html
  otstream evaluate --model model.arrow --source live.csv --target training.csv --label gas --predict 'python predict.py'`,
	}
	var o evaluate.Options
	flags := cmd.Flags()
	flags.StringVar(&o.Model, "model", "", "the model `file`")
	flags.StringVar(&o.Source, "source", "", "the `file` of rows to map")
	flags.StringVar(&o.Target, "target", "", "the `file` of rows that they should resemble")
	predict := flags.String("predict", "", "your own model: a `command` that gets a Parquet file's path as its last argument, and prints one prediction a line; no shell runs it")
	flags.DurationVar(&o.Predict.Timeout, "predict-timeout", time.Minute, "how long each run of --predict may take")
	html := flags.String("html", "", "an .html `file` for the report, with histograms and a projection")
	asJSON := flags.Bool("json", false, "print JSON")
	fileFlags(cmd, &o.Read)
	require(cmd, "model", "source", "target")
	return action(cmd, []string{"label", "response", "by", "max-move", "seed"}, func(c call) (err error) {
		if o.Predict.Words, err = shellquote.Split(*predict); err != nil {
			return wrongCallf("--predict: %w", err)
		}
		if flags.Changed("predict") && len(o.Predict.Words) == 0 {
			return wrongCallf("--predict names no command")
		}
		if o.Predict.Timeout <= 0 {
			return wrongCallf("--predict-timeout must be above 0")
		}
		if *html != "" {
			if err := checkPagePath(*html); err != nil {
				return err
			}
		}
		o.Label, o.Response, o.By, o.Seed, o.MaxMove = c.cfg.Label, c.cfg.Response, c.cfg.By, uint64(c.cfg.Learn.Seed), c.cfg.MaxMove
		o.Read.Missing = append(o.Read.Missing, c.cfg.Features.MissingValues...)
		report, err := evaluate.Files(c.Context(), o)
		if err != nil {
			return err
		}
		// The page comes first, as a reader such as head may end the process by closing its output.
		if *html != "" {
			page, err := report.HTML()
			if err == nil {
				err = renameio.WriteFile(*html, page, 0o666)
			}
			if err != nil {
				return err
			}
		}
		if !*asJSON {
			return report.WriteText(c.OutOrStdout())
		}
		encoder := json.NewEncoder(c.OutOrStdout())
		encoder.SetEscapeHTML(false)
		return encoder.Encode(report)
	})
}

// checkPagePath refuses a bad path before the work is done.
func checkPagePath(path string) error {
	// No data file has these extensions, so a slip cannot overwrite one.
	if !slices.Contains([]string{".html", ".htm"}, strings.ToLower(filepath.Ext(path))) {
		return wrongCallf("--html %s does not end in .html", path)
	}
	if err := dataset.CheckOutputs(nil, path); err != nil {
		return err
	}
	trial, err := renameio.TempFile(filepath.Dir(path), path)
	if err != nil {
		return wrongCallf("--html %s cannot be written: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	return trial.Cleanup()
}
