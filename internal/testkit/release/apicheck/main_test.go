package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	options = "type Options struct{ Source, Target string }\nfunc (Options) Validate() error { return nil }\n"
	fit     = "func Fit(Options) {}\n"
	alias   = "import \"m/internal/fit\"\ntype Options = fit.Settings\n" + fit
)

// module writes a module with a public package, another that uses it, and an internal one.
func module(t *testing.T, public, private string) string {
	t.Helper()
	root := t.TempDir()
	err := os.CopyFS(root, fstest.MapFS{
		"go.mod":              {Data: []byte("module m\ngo 1.26\n")},
		"p/p.go":              {Data: []byte("package p\n" + public)},
		"q/q.go":              {Data: []byte("package q\nimport \"m/p\"\nvar Default p.Options\n")},
		"internal/fit/fit.go": {Data: []byte("package fit\n" + private)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestIncompatible(t *testing.T) {
	settings := strings.ReplaceAll(options, "Options", "Settings")
	declared, aliased := module(t, options+fit, "func Helper() {}"), module(t, alias, settings)
	narrowed := module(t, alias, strings.Replace(settings, ", Target", "", 1))
	for name, c := range map[string]struct {
		before, after string
		want          []string
	}{
		"a type becomes an alias":     {declared, aliased, nil},
		"an alias becomes a type":     {aliased, declared, nil},
		"a field goes in the move":    {declared, narrowed, []string{"./p.Options.Target: removed"}},
		"a field goes after it":       {aliased, narrowed, []string{"./p.Options.Target: removed"}},
		"a method goes in the move":   {declared, module(t, alias, strings.Replace(settings, "Validate", "Check", 1)), []string{"./p.Options.Validate: removed"}},
		"a function takes a new name": {declared, module(t, options+"func Learn(Options) {}", ""), []string{"./p.Fit: removed"}},
	} {
		if got, err := incompatible(c.before, c.after); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}
