package otstream_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/otstream/otstream/"

// mayImport gives, for each layer, the layers that it may import besides itself.
// A package is in the layer with the longest name that its path starts with.
var mayImport = map[string][]string{
	"internal/numeric":           nil,
	"ot":                         {"internal/numeric"},
	"internal/numeric/recording": {"internal/numeric", "ot"},
	"internal/numeric/paired":    {"internal/numeric", "ot"},
	"minibatch":                  {"internal/numeric", "ot"},
	"internal/format":            {"internal/numeric"},
	"internal/keyed/keymap":      {"internal/numeric", "internal/format"},
	"internal/keyed":             {"internal/numeric", "internal/format", "internal/keyed/keymap", "ot", "minibatch"},
	"codec":                      {"internal/numeric", "internal/format", "internal/keyed/keymap", "ot"},
	"config":                     {"codec", "minibatch"},
	"internal/kafka":             nil,
	"internal/web":               {"internal/fleet/status"},
	"internal/fleet/status":      {"minibatch", "internal/fleet/state", "internal/fleet/protocol"},
	"internal/fleet/state":       {"codec"},
	"internal/fleet/protocol":    {"codec", "internal/fleet/state"},
	"internal/fleet":             {"internal/numeric", "internal/format", "internal/keyed", "internal/keyed/keymap", "ot", "minibatch", "codec", "config", "internal/kafka", "internal/fleet/state", "internal/fleet/protocol", "internal/fleet/status"},
	"internal/jobs":              {"internal/keyed", "internal/keyed/keymap", "internal/numeric", "internal/numeric/recording", "internal/numeric/paired", "ot", "minibatch", "codec", "config", "internal/kafka", "internal/web", "internal/fleet", "internal/fleet/protocol", "internal/fleet/status"},
	"pipeline":                   {"ot", "internal/keyed", "internal/keyed/keymap", "minibatch", "codec", "config", "internal/kafka", "internal/web", "internal/fleet", "internal/fleet/state", "internal/fleet/protocol", "internal/fleet/status", "internal/jobs"},
	"cmd":                        {"codec", "config", "internal/kafka", "internal/fleet", "internal/jobs", "pipeline"},
}

// outside are the folders that are no part of the product, and that nothing in it may import.
var outside = []string{"internal/testkit", "examples", "bench"}

func under(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func layerOf(path string) (layer string) {
	for name := range mayImport {
		if under(path, name) && len(name) > len(layer) {
			layer = name
		}
	}
	return layer
}

// list returns each package that a pattern matches, with the packages in one of go list's fields.
func list(t *testing.T, field string, patterns ...string) map[string][]string {
	t.Helper()
	args := append([]string{"list", "-f", `{{.ImportPath}} {{join .` + field + ` " "}}`}, patterns...)
	out, err := exec.CommandContext(t.Context(), "go", args...).Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go %v: %v", args, err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		packages[strings.TrimPrefix(words[0], module)] = words[1:]
	}
	return packages
}

func TestImportsFollowTheLayers(t *testing.T) {
	for path, imports := range list(t, "Imports", "./...") {
		if path+"/" == module || slices.ContainsFunc(outside, func(folder string) bool { return under(path, folder) }) {
			continue
		}
		layer := layerOf(path)
		if layer == "" {
			t.Errorf("%s is in no layer", path)
		}
		for _, imported := range imports {
			if own, isOwn := strings.CutPrefix(imported, module); isOwn && layerOf(own) != layer && !slices.Contains(mayImport[layer], layerOf(own)) {
				t.Errorf("%s imports %s", path, own)
			}
		}
	}
}

func TestTheCoreDependsOnNoKafkaAndNoLogger(t *testing.T) {
	edge := []string{"kafka", "franz-go", "go.uber.org/zap", "prometheus"}
	for pattern, banned := range map[string][]string{
		"./ot/...":                  append([]string{"apache/arrow"}, edge...),
		"./minibatch":               append([]string{"apache/arrow"}, edge...),
		"./codec":                   edge,
		"./internal/fleet/protocol": edge,
		"./internal/fleet/status":   edge,
	} {
		for path, dependencies := range list(t, "Deps", pattern) {
			for _, dependency := range dependencies {
				if slices.ContainsFunc(banned, func(word string) bool { return strings.Contains(dependency, word) }) {
					t.Errorf("%s depends on %s", path, dependency)
				}
			}
		}
	}
}

func TestTheCoreReadsNoClockAndDoesNoIO(t *testing.T) {
	for path, imports := range list(t, "Imports", "./ot/...", "./minibatch", "./internal/fleet/protocol", "./internal/testkit/simulation") {
		for _, imported := range imports {
			if slices.ContainsFunc([]string{"time", "log", "os", "net"}, func(banned string) bool { return under(imported, banned) }) {
				t.Errorf("%s imports %s", path, imported)
			}
		}
	}
}

// A part that embeds a pointer to another of its package can reach all that the
// other has, so nobody can tell what it needs.
func TestNoPartOfTheWorkerEmbedsAnother(t *testing.T) {
	for path, files := range list(t, "GoFiles", "./pipeline", "./internal/fleet/...", "./internal/jobs/...") {
		for _, name := range files {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(path, name), nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				if s, isStruct := node.(*ast.StructType); isStruct {
					for _, field := range s.Fields.List {
						if star, isPointer := field.Type.(*ast.StarExpr); isPointer && field.Names == nil {
							if own, isOwn := star.X.(*ast.Ident); isOwn {
								t.Errorf("a struct in %s/%s embeds *%s", path, name, own.Name)
							}
						}
					}
				}
			}
		}
	}
}
