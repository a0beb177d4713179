package main

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/fit"
	"github.com/otstream/otstream/pipeline"
)

func newFit() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "fit --source FILE --target FILE --out MODEL",
		Short:   "Learn a map from one file's rows to another's",
		Example: "  otstream fit --source live.parquet --target training.parquet --label label --out model.arrow\n  otstream fit --paired --id sample --source new.csv --target old.csv --out model.arrow",
		Args:    quotedPatterns,
	}
	var o fit.Options
	flags := cmd.Flags()
	flags.StringVar(&o.Source, "source", "", "the `file`, folder or quoted pattern of rows to be mapped, or - for standard input")
	flags.StringVar(&o.Target, "target", "", "the `file`, folder or quoted pattern of rows to map them onto")
	flags.StringVar(&o.Out, "out", "", "the model `file` to write")
	flags.StringVar(&o.Labels, "labels", "", "a `file`, folder or pattern of more labels or responses, each with its row's --id or with the features")
	flags.Float64Var(&o.HoldOut, "hold-out", 0, "the `share` of the source's rows to keep out of the fit, for evaluate")
	method := flags.String("method", "minibatch", "minibatch, as the worker learns, or joint, the paper's problem on all rows")
	noBias := flags.Bool("no-bias", false, "fit a map with no constant term")
	flags.Float64Var(&o.LambdaGamma, "lambda-gamma", 0, "weight of the transport cost (default: chosen)")
	flags.Float64Var(&o.LambdaMap, "lambda-map", 0, "weight of the map's regulariser (default: chosen)")
	flags.IntVar(&o.MaxIterations, "max-iter", 0, "most Frank-Wolfe steps: in all for joint, per split for minibatch")
	flags.Float64Var(&o.Tolerance, "tolerance", 0, "relative duality gap at which a joint fit stops")
	flags.StringVar(&o.Plan, "plan", "", "a `file` for a joint or an aligned fit's coupling, with columns source, target and mass")
	flags.BoolVar(&o.Aligned, "aligned", false, "the files record one run: couple their rows in time order, through lag, dropouts and different clocks")
	flags.IntVar(&o.Band, "band", 0, "with --aligned, the most `rows` by which either file gets ahead, beyond what their lengths force (default: any)")
	flags.BoolVar(&o.Paired, "paired", false, "the files hold the same samples, measured on two instruments: row by row, or by --id")
	fileFlags(cmd, &o.Read)
	require(cmd, "source", "target", "out")
	return action(cmd, []string{"label", "response", "id", "by", "bag", "features", "ignore", "max-move", "map", "sigma", "seed"}, func(c call) error {
		if o.Joint = *method == "joint"; !o.Joint && *method != "minibatch" {
			return wrongCallf("--method %q is not one of minibatch, joint", *method)
		}
		given := map[string]float64{"lambda-gamma": o.LambdaGamma, "lambda-map": o.LambdaMap, "tolerance": o.Tolerance, "max-iter": float64(o.MaxIterations)}
		for name, value := range given {
			if flags.Changed(name) && (!(value > 0) || math.IsInf(value, 1)) {
				return wrongCallf("--%s must be a finite number above 0", name)
			}
		}
		c.cfg.Learn.Bias = c.cfg.Learn.Bias && !*noBias
		var file *models.File
		err := c.withProgress("reading", func(p dataset.Progress) (err error) {
			o.Progress = p
			file, err = fit.Run(c.Context(), c.cfg, o, c.log)
			return err
		})
		if err != nil {
			return err
		}
		model := file.Model
		err = printModel(c.OutOrStdout(), pipeline.ModelInfo{
			Version: file.Version, Features: file.Columns(), Notes: model.Notes, Markers: model.Markers, MaxMove: model.MaxMove,
		})
		if err != nil || model.By == "" {
			return err
		}
		const mostKeys = 5
		return printKeys(c.OutOrStdout(), models.DescribeKeys(model), mostKeys)
	})
}
