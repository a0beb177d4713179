package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/otstream/otstream/config"
)

const top = "../.."

var (
	repository = os.DirFS(top)
	fenced     = regexp.MustCompile("(?ms)^```(\\S*)\n(.*?)^```")
	codeSpan   = regexp.MustCompile("`([^`]+)`")
)

// readAll returns the text of the repository's files that match a pattern, by their paths.
func readAll(patterns ...string) map[string]string {
	files := map[string]string{}
	for _, pattern := range patterns {
		for _, name := range must(fs.Glob(repository, pattern)) {
			files[name] = string(must(fs.ReadFile(repository, name)))
		}
	}
	return files
}

func manual() map[string]string {
	return readAll("README.md", "docs/*.md", "examples/*/README.md", "ot/README.md", "python/README.md")
}

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func exists(name string) error {
	_, err := os.Stat(filepath.Join(top, name))
	return err
}

func TestTheManualsLinksResolve(t *testing.T) {
	pages := manual()
	link, heading, punctuation := regexp.MustCompile(`\]\(([^):]+)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\pL\d _-]`)
	for name, text := range pages {
		for _, target := range captures(link, fenced.ReplaceAllString(text, "")) {
			file, anchor, _ := strings.Cut(target, "#")
			if file == "" {
				file = path.Base(name)
			}
			file = path.Join(path.Dir(name), file)
			isAnchor := func(title string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-") == anchor
			}
			if exists(file) != nil || anchor != "" && !slices.ContainsFunc(captures(heading, fenced.ReplaceAllString(pages[file], "")), isAnchor) {
				t.Errorf("%s: the link %s leads nowhere", name, target)
			}
		}
	}
}

func TestTheCodeNamesPagesOfTheManual(t *testing.T) {
	page := regexp.MustCompile(`\bdocs/\w+\.(?:md|png|svg)`)
	for _, ending := range []string{"*.go", "*.py", "*.sh", "*.y*ml"} {
		for name, text := range readAll(ending, "*/"+ending, "*/*/"+ending, "*/*/*/"+ending) {
			for _, named := range page.FindAllString(text, -1) {
				if exists(named) != nil {
					t.Errorf("%s names %s, which does not exist", name, named)
				}
			}
		}
	}
}

// A sentence may name a command without its required flags, or without the program's name, so that it cannot be run.
func TestTheManualsSentencesNameCommandsAndFlags(t *testing.T) {
	mention := regexp.MustCompile(`^(?:otstream |(?:model|fit|map|run|evaluate|produce|consume|backfill|status) )`)
	for name, text := range manual() {
		for _, span := range captures(codeSpan, fenced.ReplaceAllString(text, "")) {
			if !mention.MatchString(span) {
				continue
			}
			if err := parseCall(span); err != nil && !errors.Is(err, errNotWhole) {
				t.Errorf("%s: %s: %v", name, span, err)
			}
		}
	}
	for _, call := range []string{"otstream mop", "model lost", "run --bye device", "otstream run --set learn.pul=1"} {
		if err := parseCall(call); err == nil || errors.Is(err, errNotWhole) {
			t.Errorf("%q passed", call)
		}
	}
}

var errNotWhole = errors.New("the call lacks a flag, a value or an argument")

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
	if err = root.Execute(); err != nil && regexp.MustCompile(`required|needs an argument|received 0`).MatchString(err.Error()) {
		return errNotWhole
	}
	return err
}
