package main

import (
	"context"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// guides are the pages under docs whose sh blocks are run. A sh-session block there is only parsed.
var guides = []string{"loop.md", "files.md", "fleet.md", "labels.md"}

func TestGuides(t *testing.T) {
	for _, name := range guides {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runGuide(t, name)
		})
	}
}

// runGuide runs a page's sh blocks in one shell, on free ports, and
// looks for each line of a text block in the output of the commands before it.
func runGuide(t *testing.T, name string) {
	for _, tool := range []string{"bash", "curl"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("the guide needs %s on PATH", tool)
		}
	}
	page, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	const separator = "-- end of a step --"
	var script string
	var expected []string
	for _, block := range regexp.MustCompile("(?s)```(sh|text)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if block[1] == "sh" {
			script += block[2]
		} else {
			script, expected = script+"echo "+separator+"\n", append(expected, block[2])
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-euc", onFreePorts(t, script))
	var out strings.Builder
	shell.Dir, shell.Stdout, shell.Stderr = "../..", &out, t.Output()
	shell.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := shell.Run(); err != nil {
		if shell.Process != nil {
			_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // the broker and workers, if they started
		}
		t.Fatalf("%v, after:\n%s", err, &out)
	}
	steps := strings.Split(out.String(), separator)
	if len(expected) == 0 || len(steps) != len(expected)+1 {
		t.Fatalf("%d steps ran, of %d", len(steps)-1, len(expected))
	}
	for i, lines := range expected {
		for line := range strings.Lines(lines) {
			if !strings.Contains(steps[i], strings.TrimSpace(line)) {
				t.Errorf("no %q in:%s", line, steps[i])
			}
		}
	}
}

func onFreePorts(t *testing.T, script string) string {
	var pairs []string
	for _, address := range regexp.MustCompile(`127\.0\.0\.1:\d+`).FindAllString(script, -1) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		pairs = append(pairs, address, listener.Addr().String()) // an address's first pair wins
	}
	return strings.NewReplacer(pairs...).Replace(script)
}
