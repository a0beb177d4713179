package main

import (
	"github.com/spf13/cobra"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/demo"
	"github.com/otstream/otstream/pipeline"
)

func newDemo() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch two workers keep a frozen classifier accurate on a drifting stream",
		Long: `Start the embedded broker and two workers, stream a simulated sensor array whose
channels drift into each other, and show a frozen classifier's accuracy over time.
With files, stream the source in its order; its labels are used only for scoring.`,
		Example: "  otstream demo\n  otstream demo --devices 30\n  otstream demo --source live.parquet --target training.parquet --label label",
	}
	source := cmd.Flags().String("source", "", "a `file` of drifting rows, with labels")
	target := cmd.Flags().String("target", "", "a `file` of the classifier's training rows, with labels")
	devices := cmd.Flags().Int("devices", 0, "simulate this `number` of devices, and learn a map for each")
	var read codec.FileOptions
	fileFlags(cmd, &read)
	cmd.MarkFlagsRequiredTogether("source", "target")
	cmd.MarkFlagsMutuallyExclusive("source", "devices")
	return action(cmd, []string{"label", "features", "ignore", "seed"}, func(c call) error {
		if cmd.Flags().Changed("devices") {
			if *devices < 1 || *devices > demo.MostDevices {
				return wrongCallf("--devices takes 1 to %d", demo.MostDevices)
			}
			return demo.Devices(c.Context(), pipeline.Run, c.cfg, *devices, c.OutOrStdout())
		}
		if *source == "" {
			return demo.Simulated(c.Context(), pipeline.Run, c.cfg, c.OutOrStdout())
		}
		if c.cfg.Label == "" {
			return wrongCallf("--source and --target need --label, to score the classifier")
		}
		return demo.Files(c.Context(), pipeline.Run, c.cfg, *source, *target, read, c.OutOrStdout())
	})
}
