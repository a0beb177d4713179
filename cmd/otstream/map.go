package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/pipeline"
)

func newMap() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "map --model MODEL --in FILE --out FILE",
		Short:   "Apply a model to a file",
		Example: "  otstream map --model model.arrow --in history.parquet --out mapped.parquet",
	}
	var o pipeline.MapOptions
	cmd.Flags().StringVar(&o.Model, "model", "", "the model `file`")
	cmd.Flags().StringVar(&o.In, "in", "", "the `file` to map")
	cmd.Flags().StringVar(&o.Out, "out", "", "the `file` to write; its extension gives its format")
	cmd.Flags().StringVar(&o.Rejects, "rejects", "", "the `file` for rows that cannot be mapped (default: OUT with .rejects before its extension)")
	cmd.Flags().BoolVar(&o.Inverse, "inverse", false, "map from the target back to the source")
	fileFlags(cmd, &o.Read)
	require(cmd, "model", "in", "out")
	return action(cmd, []string{"missing"}, func(c call) error {
		result, err := pipeline.Map(c.Context(), c.cfg, o)
		if err != nil {
			return err
		}
		fmt.Fprintf(c.OutOrStdout(), "mapped %d rows to %s with model %s\n", result.Mapped, o.Out, result.Version)
		if result.Rejected > 0 {
			fmt.Fprintf(c.OutOrStdout(), "rejected %d rows to %s; the first: %s\n", result.Rejected, result.Rejects, result.Cause)
		}
		return nil
	})
}
