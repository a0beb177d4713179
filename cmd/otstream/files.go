package main

import (
	"github.com/spf13/cobra"

	"github.com/otstream/otstream/codec"
)

// fileFlags gives a command the flags that say how to read its data files. They
// are checked before the command runs.
func fileFlags(cmd *cobra.Command, o *codec.FileOptions) {
	flags := cmd.Flags()
	flags.StringArrayVar(&o.Missing, "missing-value", nil, "a `marker` that stands for a missing value, such as -200; may be repeated")
	flags.StringVar(&o.Separator, "separator", "", "the `character` between a text file's cells, or tab (default: worked out)")
	flags.StringVar(&o.Decimal, "decimal", "", "a text file's decimal `mark`, . or , (default: worked out)")
	flags.IntVar(&o.HeaderLine, "header-line", 0, "the `line` of a text file's header, from 1, or -1 for none (default: worked out)")
	flags.StringVar(&o.Encoding, "encoding", "", "a text file's `encoding`, such as windows-1252 (default: UTF-8)")
	cmd.PreRunE = func(*cobra.Command, []string) error { return o.Validate() }
}
