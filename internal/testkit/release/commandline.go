//go:build unix

package main

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	commandsSection = regexp.MustCompile(`(?m)^.*Commands:\n(?:  .*\n)+`)
	commandLine     = regexp.MustCompile(`(?m)^  (\S+)`)
	flagLine        = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)
	keyCompletion   = regexp.MustCompile(`(?m)^([\w.]+)=`)
)

// matches returns the first group of each match.
func matches(pattern *regexp.Regexp, text string) (groups []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

// commandLine compares the commands, flags, config keys and environment variables.
func (c comparison) commandLine(ctx context.Context) error {
	source, target, err := writeTables(c.dir, 100)
	if err != nil {
		return err
	}
	probes := [][]string{
		{"check"},
		{"check", "--set", "sasl.mechanism=plain", "--set", "sasl.username=user"},
		{"fit", "--source", source, "--target", target, "--out", filepath.Join(c.dir, "model.arrow"), "--ignore", "id"},
		{"fit", "--source", source, "--target", target, "--out", filepath.Join(c.dir, "model.arrow"), "--features", "x*"},
	}
	return c.compare(func(b build, v inventory) error {
		if err := addCommands(ctx, b, v, nil); err != nil {
			return err
		}
		return addSettings(ctx, b, v, probes)
	}, "command", "flag", "config key", "variable")
}

// addCommands reads the help of a command and of all below it.
func addCommands(ctx context.Context, b build, v inventory, path []string) error {
	help, err := b.run(ctx, slices.Concat(path, []string{"--help"})...)
	if err != nil {
		return err
	}
	for _, child := range addHelp(v, strings.Join(append([]string{"otstream"}, path...), " "), help) {
		if err := addCommands(ctx, b, v, slices.Concat(path, []string{child})); err != nil {
			return err
		}
	}
	return nil
}

func addHelp(v inventory, command, help string) (children []string) {
	v.add("command", "%s", command)
	for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
		short, long := match[1], match[2]
		v.add("flag", "%s %s", command, long)
		if short != "" {
			v.add("flag", "%s %s for %s", command, short, long)
		}
	}
	return matches(commandLine, strings.Join(commandsSection.FindAllString(help, -1), ""))
}

// addSettings adds the keys that a shell is offered for --set, and each key's
// variable if setting it changes the outcome of one of the probes. The value is
// refused by most keys, and selects one feature in those that take patterns.
// No probe shows the variables of group and embedded.dir, so the fleets depend on them.
func addSettings(ctx context.Context, b build, v inventory, probes [][]string) error {
	completions, err := b.run(ctx, "__complete", "check", "--set", "")
	if err != nil {
		return err
	}
	type outcome struct {
		stdout string
		failed bool
	}
	try := func(probe []string, env ...string) outcome {
		stdout, err := output(b.command(ctx, env, probe...))
		return outcome{stdout, err != nil}
	}
	unseen := matches(keyCompletion, completions)
	for _, key := range unseen {
		v.add("config key", "%s", key)
	}
	for _, probe := range probes {
		usual := try(probe)
		unseen = slices.DeleteFunc(unseen, func(key string) bool {
			variable := "OTSTREAM_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
			seen := try(probe, variable+"=x0*") != usual
			if seen {
				v.add("variable", "%s", variable)
			}
			return seen
		})
	}
	return nil
}
