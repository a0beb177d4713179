package main

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// guides are the pages under docs whose sh blocks follow on from each other. A sh-session block there stands alone.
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
	steps := strings.Split(runShell(t, top, script), separator)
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

// runShell runs a script on free ports and returns its output. It then ends whatever the script left running.
func runShell(t *testing.T, dir, script string, env ...string) string {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	out := must(os.Create(filepath.Join(t.TempDir(), "out")))
	defer out.Close()
	shell := exec.CommandContext(ctx, "bash", "-euc", onFreePorts(t, script))
	shell.Dir, shell.Stdout, shell.Stderr = dir, out, t.Output()
	shell.Env = slices.Concat(os.Environ(), env, []string{"TMPDIR=" + t.TempDir()})
	shell.SysProcAttr, shell.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	err := shell.Run()
	if shell.Process != nil {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // it fails if nothing is left
	}
	printed := string(must(os.ReadFile(out.Name())))
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		t.Fatalf("%v, after:\n%s", err, printed)
	}
	return printed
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
