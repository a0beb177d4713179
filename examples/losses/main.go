// Losses trains two small models with the losses of package ot/loss: a
// classifier from bags of labels, and a sequence model from targets with
// insertions and deletions. See README.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

func main() {
	if command().Execute() != nil {
		os.Exit(1)
	}
}

func command() *cobra.Command {
	var seeds uint64
	cmd := &cobra.Command{
		Use:   "losses [FILE...]",
		Short: "Train a classifier from bags of labels, and a sequence model by alignment",
		Long: "Train a classifier from bags of labels, and a sequence model by alignment.\n\n" +
			"Each FILE is a table of numbers with a column \"label\". The default is\n" +
			"digits/usps.parquet and digits/mnist.parquet in the folder OTSTREAM_DATA.",
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, files []string) error {
			if seeds == 0 {
				return errors.New("--seeds must be at least 1")
			}
			if len(files) == 0 {
				files = digitFiles()
			}
			if err := reportBags(cmd.Context(), cmd.OutOrStdout(), files, seeds); err != nil {
				return err
			}
			return reportSequences(cmd.Context(), cmd.OutOrStdout(), seeds)
		},
	}
	cmd.Flags().Uint64Var(&seeds, "seeds", 1, "how many runs to average")
	return cmd
}

func digitFiles() []string {
	data := os.Getenv("OTSTREAM_DATA")
	if data == "" {
		return nil
	}
	return []string{filepath.Join(data, "digits", "usps.parquet"), filepath.Join(data, "digits", "mnist.parquet")}
}

func reportBags(ctx context.Context, out io.Writer, files []string, seeds uint64) error {
	if len(files) == 0 {
		fmt.Fprint(out, "Skipping the bags: name a file, or set OTSTREAM_DATA.\n\n")
	}
	for _, file := range files {
		all, err := readTable(file)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: test accuracy (bags of 1 are full supervision)\n%8s %14s %16s\n", filepath.Base(file), "bag size", "matching loss", "labels as given")
		for size := 1; size <= 32; size *= 2 {
			var mean bagScore
			for seed := range seeds {
				score, err := scoreBags(ctx, all, size, seed)
				if err != nil {
					return err
				}
				mean.matched += score.matched / float64(seeds)
				mean.asGiven += score.asGiven / float64(seeds)
			}
			fmt.Fprintf(out, "%8d %14.1f %16.1f\n", size, mean.matched, mean.asGiven)
		}
		fmt.Fprintln(out)
	}
	return nil
}

func reportSequences(ctx context.Context, out io.Writer, seeds uint64) error {
	fmt.Fprintf(out, "Cipher: test accuracy (the rate is that of insertions, and again of deletions)\n%9s %5s %14s %14s %14s\n",
		"sequences", "rate", "position-wise", "alignment", "with Gumbel")
	for _, sequences := range []int{32, 128, 512} {
		for _, rate := range []float64{0.1, 0.2} {
			fmt.Fprintf(out, "%9d %5.1f", sequences, rate)
			for column, objective := range []sequenceLoss{positionWise, aligned, aligned} {
				mean := 0.0
				for seed := range seeds {
					score, err := scoreSequences(ctx, sequences, rate, objective, column == 2, seed)
					if err != nil {
						return err
					}
					mean += score / float64(seeds)
				}
				fmt.Fprintf(out, " %14.1f", mean)
			}
			fmt.Fprintln(out)
		}
	}
	return nil
}
