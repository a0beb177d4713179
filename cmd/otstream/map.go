package main

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/mapfiles"
)

func newMap() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "map (--model MODEL | --learn --target FILE) --in FILE --out FILE",
		Short: "Map files with a model, or learn while mapping a history that drifts",
		Long: `Map a file, a folder or a pattern, keeping the order of rows and the other columns.
A folder keeps its shape. The output appears when all of it is written, and the
same command resumes a run that was interrupted.`,
		Example: `  otstream map --model model.arrow --in history.parquet --out mapped.parquet
  otstream map --model model.arrow --in 'history/**/*.csv' --out mapped --out-format parquet
  otstream map --learn --target training.parquet --in history --out mapped
  otstream map --learn --by device --target training.parquet --in history --out mapped
  zcat day.csv.gz | otstream map --model model.arrow --in - --format csv --out -`,
		Args: quotedPatterns,
	}
	var o mapfiles.Options
	flags := cmd.Flags()
	flags.StringVar(&o.Model, "model", "", "the model `file`")
	flags.StringVar(&o.In, "in", "", "the `file`, folder or quoted pattern to map, or - for standard input")
	flags.StringVar(&o.Out, "out", "", "the `file` or folder to write, or - for standard output")
	flags.StringVar(&o.OutFormat, "out-format", "", "the `format` of standard output or of a folder's files (default: the input's)")
	flags.StringVar(&o.Rejects, "rejects", "", "the `file` or folder for rows that cannot be mapped (default: OUT with .rejects before its extension)")
	flags.BoolVar(&o.Inverse, "inverse", false, "map from the target back to the source")
	learn := flags.Bool("learn", false, "learn from the rows in their order while mapping them, as a worker would have")
	flags.StringVar(&o.Target, "target", "", "with --learn, the `file`, folder or pattern of rows to map onto")
	flags.StringVar(&o.Labels, "labels", "", "with --learn, a `file`, folder or pattern of more labels or responses, each with its row's --id or with the features")
	mostRejected := flags.Float64("max-rejected", 0, "fail if more than this `share` of the rows is rejected, from 0 to 1 (default: no limit)")
	escapeFlag(cmd, &o.EscapeFormulas)
	fileFlags(cmd, &o.Read)
	require(cmd, "in", "out")
	learning := []string{"label", "response", "id", "features", "ignore", "map", "sigma", "seed"}
	return action(cmd, append([]string{"by", "missing", "max-move", "keep-raw", "annotate"}, learning...), func(c call) error {
		if *learn == (o.Model != "") || *learn != (o.Target != "") {
			return wrongCallf("give either --model, or --learn with --target")
		}
		for _, name := range append(learning, "labels") {
			if flags.Changed(name) && !*learn {
				return wrongCallf("--%s needs --learn: a model has its own features and settings", name)
			}
		}
		if !(*mostRejected >= 0 && *mostRejected <= 1) {
			return wrongCallf("--max-rejected is a share of the rows, from 0 to 1, and not %v", *mostRejected)
		}
		if os.Getenv("GOGC") == "" {
			// The heap is a few large buffers, so collecting often is cheap and steadies the peak.
			debug.SetGCPercent(25)
		}
		o.Stdout = c.OutOrStdout()
		var result mapfiles.Result
		err := c.withProgress("mapping", func(p dataset.Progress) (err error) {
			o.Progress = p
			result, err = mapfiles.Run(c.Context(), c.cfg, o, c.log)
			return err
		})
		if err != nil {
			return err
		}
		out, name := c.resultsOf(o.Out)
		if printMapped(out, name, result); flags.Changed("max-rejected") {
			return result.CheckRejects(*mostRejected)
		}
		if result.Mapped == 0 && result.Rejected > 0 {
			c.log.Warn("every row was rejected, so the output has none (--max-rejected makes this a failure); the first: " + printable(result.Cause))
		}
		return nil
	})
}

func printMapped(out io.Writer, name string, r mapfiles.Result) {
	if r.Files > 1 {
		name = fmt.Sprintf("%d files in %s", r.Files, name)
	}
	model := "model " + r.Version
	if r.Models > 1 {
		model = fmt.Sprintf("%d models in turn", r.Models)
	}
	fmt.Fprintf(out, "mapped %d rows to %s with %s\n", r.Mapped, name, model)
	if r.Resumed > 0 {
		fmt.Fprintf(out, "resumed: an earlier run had finished %d of the files\n", r.Resumed)
	}
	if r.Rejected > 0 {
		fmt.Fprintf(out, "rejected %d rows to %s; the first: %s\n", r.Rejected, r.Rejects, printable(r.Cause))
	}
}
