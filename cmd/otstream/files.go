package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/dataset"
)

// fileFlags gives a command the flags that say how to read its data files. They
// are checked before the command runs.
func fileFlags(cmd *cobra.Command, o *codec.FileOptions) {
	flags := cmd.Flags()
	flags.StringArrayVar(&o.Missing, "missing-value", nil, "a `marker` that stands for a missing value, such as -200; may be repeated")
	flags.StringVar(&o.Separator, "separator", "", "the `character` between a text file's cells, tab, or spaces for aligned columns (default: worked out)")
	flags.StringVar(&o.Decimal, "decimal", "", "a text file's decimal `mark`, . or , (default: worked out)")
	flags.IntVar(&o.HeaderLine, "header-line", 0, "the `line` of a text file's header, from 1, or -1 for none (default: worked out)")
	flags.StringVar(&o.Encoding, "encoding", "", "a text file's `encoding`, such as windows-1252 (default: UTF-8)")
	flags.StringVar(&o.Format, "format", "", "the `format` of standard input, and of files whose extension names none, such as csv or parquet")
	cmd.PreRunE = func(*cobra.Command, []string) error { return o.Validate() }
}

// escapeFlag gives a command that writes CSV the flag that keeps its text from being run.
func escapeFlag(cmd *cobra.Command, escape *bool) {
	cmd.Flags().BoolVar(escape, "escape-formulas", false, "in CSV and TSV, put ' before text that a spreadsheet would run as a formula")
}

// quotedPatterns refuses arguments, which is what a shell makes of a flag's pattern.
func quotedPatterns(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%q belongs to no flag (put quotes around a pattern, so that the shell leaves it whole)", args[0])
	}
	return nil
}

// resultsOf returns where to print the results of writing a file, and what to call it.
func (c call) resultsOf(path string) (io.Writer, string) {
	if path == dataset.Stdio {
		return c.ErrOrStderr(), "standard output"
	}
	return c.OutOrStdout(), path
}
