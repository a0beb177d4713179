package main

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/otstream/otstream/config"
)

var (
	callMention    = regexp.MustCompile(`^(?:otstream|model|fit|map|run|evaluate|produce|consume|backfill|status) `)
	flagMention    = regexp.MustCompile(`(?:^| )--?([a-z][\w-]*)`)
	scriptMention  = regexp.MustCompile(`^(\w+\.py)\b`)
	settingMention = regexp.MustCompile(`^([a-z_.]+): (.*)`)
)

// A sentence may name a part of a command, a flag or a setting, which cannot be run.
func TestTheManualsSentencesNameWhatExists(t *testing.T) {
	flags := flagsOf(newRoot())
	for _, source := range readAll("scripts/*.py", "bench/*.py", "examples/*/main.go", "internal/testkit/*/*.go", "cmd/otstream/*rig_test.go") {
		flags = append(flags, captures(regexp.MustCompile(`(?:add_argument\("--|[fF]lags?(?:\(\))?\.\w+\((?:&[\w.]+, )?")([\w-]+)"`), source)...)
	}
	for name, text := range manual() {
		for _, span := range spans(text) {
			if err := checkMention(span, flags); err != nil {
				t.Errorf("%s: %s: %v", name, span, err)
			}
		}
	}
	for _, span := range []string{
		"otstream mop", "model lost", "run --bye device", "otstream run --set learn.pul=1", "otstream model reset --key", "--max-mvoe 2",
		"fleet_lables.py", "fleet_labels.py --nope", "message.fromat: avro", "half_life: -64",
	} {
		if checkMention(span, flags) == nil {
			t.Errorf("%q passed", span)
		}
	}
}

func flagsOf(cmd *cobra.Command) []string {
	names := captures(flagMention, cmd.Flags().FlagUsages())
	for _, child := range cmd.Commands() {
		names = append(names, flagsOf(child)...)
	}
	return names
}

func checkMention(span string, flags []string) error {
	if setting := settingMention.FindStringSubmatch(span); setting != nil {
		load := func(key string) error {
			// Avro needs a registry.
			_, err := config.Load(config.Sources{Flags: []config.Setting{{Key: "registry.url", Value: "http://registry"}, {Key: key, Value: setting[2]}}})
			return err
		}
		if load("learn."+setting[1]) == nil {
			return nil
		}
		return load(setting[1])
	}
	if callMention.MatchString(span) {
		err := parseCall(span)
		// Without the program's name, the last flag may go without its value.
		namesFlag := err != nil && !strings.HasPrefix(span, "otstream ") && strings.Contains(err.Error(), "needs an argument")
		if namesFlag || errors.Is(err, errNotWhole) {
			return nil
		}
		return err
	}
	script := scriptMention.FindStringSubmatch(span)
	if script != nil && len(readAll("scripts/"+script[1], "examples/*/"+script[1])) == 0 {
		return errors.New("there is no such script")
	}
	for _, flag := range captures(flagMention, span) {
		if !wholeCommand.MatchString(span) && !slices.Contains(flags, flag) {
			return fmt.Errorf("no program has the flag %s", flag)
		}
	}
	return nil
}

var errNotWhole = errors.New("the call lacks a flag or an argument")

// parseCall parses a call of otstream and does not run it.
func parseCall(call string) error {
	args, err := shellquote.Split(strings.TrimPrefix(call, "otstream "))
	if err != nil {
		return err
	}
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(io.Discard)
	root.InitDefaultCompletionCmd()
	cmd, _, err := root.Find(args)
	if err != nil {
		return err
	}
	if cmd.HasSubCommands() {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var from config.Sources
		pairs, _ := cmd.Flags().GetStringArray("set") // not every command has it
		for _, pair := range pairs {
			key, value, _ := strings.Cut(pair, "=")
			from.Flags = append(from.Flags, config.Setting{Key: key, Value: value, Origin: "--set"})
		}
		_, err := config.Load(from)
		return err
	}
	if err = root.Execute(); err != nil && regexp.MustCompile(`required|received 0`).MatchString(err.Error()) {
		return errNotWhole
	}
	return err
}
