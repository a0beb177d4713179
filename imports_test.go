package otstream_test

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/otstream/otstream/"

func list(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %v: %v", args, err)
	}
	return strings.Fields(string(out))
}

func TestImportsPointInward(t *testing.T) {
	edge := []string{"kafka", "franz-go", "go.uber.org/zap", module + "pipeline", module + "config"}
	for pattern, banned := range map[string][]string{
		"./ot/...":    append([]string{"apache/arrow", module + "codec", module + "minibatch"}, edge...),
		"./minibatch": append([]string{"apache/arrow", module + "codec"}, edge...),
		"./codec":     edge,
	} {
		for _, dependency := range list(t, "-deps", pattern) {
			for _, word := range banned {
				if strings.Contains(dependency, word) {
					t.Errorf("%s depends on %s", pattern, dependency)
				}
			}
		}
	}
}

func TestTheCoreReadsNoClock(t *testing.T) {
	for _, imported := range list(t, "-f", `{{join .Imports " "}}`, "./ot/...", "./minibatch") {
		if imported == "time" {
			t.Error("ot or minibatch imports time")
		}
	}
}
