package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
)

const (
	exitFailure   = 1
	exitWrongCall = 2
)

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "otstream",
		Short: "Map drifting sensor and feature streams back onto a classifier's training data",
		Long: `otstream learns a map T from source rows to target rows by optimal transport,
and applies it to Kafka streams and to files. To feed a frozen classifier, the
source is the live, drifting data and the target is its training data.`,
		Example:       "  otstream demo",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(newDemo(), newFit(), newEvaluate(), newMap(), newBackfill(), newRun(), newBroker(), newProduce(), newConsume(), newStatus(), newModel(), newCheck())
	addCompletions(root)
	return root
}

// A failure is an error of a command's work, and not of how it was called.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// wrongCall is an error in the flags or arguments that only a command can see.
type wrongCall struct{ error }

func wrongCallf(format string, args ...any) error { return wrongCall{fmt.Errorf(format, args...)} }

// execute runs a command line and returns its exit code.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintln(stderr, "otstream: interrupted")
		return exitFailure
	}
	fmt.Fprintln(stderr, "otstream:", err)
	switch {
	case errors.Is(err, config.ErrInvalid) || errors.Is(err, codec.ErrSelection):
		return exitWrongCall
	case errors.As(err, new(wrongCall)) || !errors.As(err, new(failure)):
		fmt.Fprintf(stderr, "See `%s --help`.\n", cmd.CommandPath())
		return exitWrongCall
	}
	return exitFailure
}

// require marks flags as required.
func require(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		if err := cmd.MarkFlagRequired(name); err != nil {
			panic(err)
		}
	}
}
