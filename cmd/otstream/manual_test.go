package main

import (
	"errors"
	"fmt"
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
	// invocation finds a call of one of our programs, up to the next operator of the shell that is not in quotes.
	invocation = regexp.MustCompile(`(?m)(?:^|\$\(|until |\| |\$ )(?:[A-Z_]+=\S+ )*((?:otstream |go |python |scripts/\w+\.sh)(?:'[^']*'|[^\n|;&>#)'])*)`)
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

// Many commands need a cluster, a data set or minutes, so all are held against the program that they call.
func TestTheManualsCommandsAndSettingsAreValid(t *testing.T) {
	for name, text := range manual() {
		report := func(what string, err error) {
			if err != nil {
				t.Errorf("%s: %s: %v", name, what, err)
			}
		}
		for _, block := range fenced.FindAllStringSubmatch(text, -1) {
			switch language, body := block[1], block[2]; language {
			case "yaml":
				report(body, checkSettings(t, body))
			case "sh", "sh-session":
				for _, command := range captures(invocation, strings.ReplaceAll(body, "\\\n", " ")) {
					report(command, checkCommand(command, true))
				}
			case "", "text", "go", "python":
			default:
				t.Errorf("%s: no test reads a block of %s", name, language)
			}
		}
		for _, span := range captures(codeSpan, fenced.ReplaceAllString(text, "")) {
			for _, command := range captures(invocation, strings.ReplaceAll(span, `\|`, "|")) {
				report(command, checkCommand(command, false))
			}
		}
	}
}

func TestTheManualsChecksFindMistakes(t *testing.T) {
	for _, command := range []string{
		"otstream mop", "otstream model lost", "otstream run --bye device", "otstream fit --source a.csv", "otstream run --set learn.pul=1",
		"go run ./examples/none", "go test ./ot -run NoSuchTest", "go run ./internal/testkit/chaos -sead 1",
		"python bench/run.py nosuite", "python scripts/verdicts.py --nothing", "scripts/none.sh",
	} {
		if checkCommand(command, true) == nil {
			t.Errorf("%q passed", command)
		}
	}
	if checkSettings(t, "sasl:\n  user: me\n") == nil {
		t.Error("an unknown key passed")
	}
}

// checkSettings loads a YAML block, with an empty stand-in for each file that it names.
func checkSettings(t *testing.T, text string) error {
	secret, file := filepath.Join(t.TempDir(), "secret"), filepath.Join(t.TempDir(), "settings.yaml")
	text = regexp.MustCompile(`_file: \S+`).ReplaceAllLiteralString(text, "_file: "+secret)
	if err := errors.Join(os.WriteFile(secret, nil, 0o600), os.WriteFile(file, []byte(text), 0o600)); err != nil {
		return err
	}
	_, err := config.Load(config.Sources{File: file})
	return err
}

// checkCommand parses a command and does not run it. One in a sentence is not whole, and may lack required flags.
func checkCommand(command string, whole bool) error {
	words, err := shellquote.Split(strings.TrimSuffix(command, " 2")) // of 2>file
	switch {
	case err != nil:
		return err
	case words[0] == "otstream":
		return checkOtstream(words[1:], whole)
	case words[0] == "go":
		return checkGo(words[1:])
	case words[0] == "python":
		return checkPython(words[1:])
	}
	return exists(words[0])
}

func checkOtstream(args []string, whole bool) error {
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
	if err := root.Execute(); err != nil && (whole || !strings.Contains(err.Error(), "required")) {
		return err
	}
	return nil
}

// checkGo looks for the packages, the tests and the program's own flags that a go command names.
func checkGo(args []string) error {
	var source strings.Builder
	for _, arg := range args {
		if folder := strings.TrimSuffix(arg, "..."); strings.HasPrefix(arg, "./") {
			if err := exists(folder); err != nil {
				return err
			}
			for _, text := range readAll(path.Join(folder, "*.go")) {
				source.WriteString(text)
			}
		}
	}
	if len(args) > 2 && args[0] == "run" && args[1] == "./cmd/otstream" {
		return checkOtstream(args[2:], true)
	}
	toolFlags := []string{"v", "cpu", "benchtime", "tags", "replace"}
	for i, arg := range args {
		flag, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		want := `"` + regexp.QuoteMeta(flag) + `"`
		if !strings.HasPrefix(arg, "-") || slices.Contains(toolFlags, flag) {
			continue
		}
		if slices.Contains([]string{"run", "bench", "fuzz"}, flag) {
			want = `func \w*(` + strings.Trim(args[i+1], "^$.") + `)`
		}
		if !regexp.MustCompile(want).MatchString(source.String()) {
			return fmt.Errorf("the package has no %s", want)
		}
	}
	return nil
}

// checkPython looks for a script of the repository, and in it or the modules beside it for the flags and the benchmark's suites.
func checkPython(args []string) error {
	if !strings.Contains(args[0], "/") {
		return nil
	}
	if err := exists(args[0]); err != nil {
		return err
	}
	source := fmt.Sprint(readAll(path.Dir(args[0]) + "/*.py"))
	for _, arg := range args[1:] {
		isSuite := args[0] == "bench/run.py" && arg != "SUITE"
		if (isSuite || strings.HasPrefix(arg, "--")) && !strings.Contains(source, `"`+arg+`"`) {
			return fmt.Errorf("the script has no %s", arg)
		}
	}
	return nil
}
