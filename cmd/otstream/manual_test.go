package main

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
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
	return readAll("*.md", "[a-z]*/*.md", "[a-z]*/*/*.md", "[a-z]*/*/*/*.md")
}

func spans(page string) []string { return captures(codeSpan, fenced.ReplaceAllString(page, "")) }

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
