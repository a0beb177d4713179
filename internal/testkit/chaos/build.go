//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// execute runs a program to its end, and returns its output only if it fails.
func execute(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

func build(ctx context.Context, binary string, flags ...string) error {
	return execute(ctx, "go", append(append([]string{"build", "-o", binary}, flags...), "./cmd/otstream")...)
}

// A control is a build with a flaw, and a scenario in which the checker must catch it.
type control struct {
	flaw, file string
	// edits replace patterns, each of which the file has once.
	edits    map[string]string
	scenario scenario
	caught   error
}

var (
	commitFirst = control{
		flaw: "commits before it publishes", file: "internal/fleet/protocol/partition.go", scenario: killWhileStalled, caught: errLost,
		edits: map[string]string{`(Publish\{Messages: [^{}]+\}), (Commit\{[\w.]+\})`: "$2, $1"},
	}
	unfenced = control{
		flaw: "fences no zombie", file: "internal/kafka/kafkaio/transaction.go", scenario: pauseEachWorker, caught: errRepeated,
		edits: map[string]string{
			`o\.Topic, partition\)`:                           `o.Topic+g.member, partition)`,
			`Generation: int32\(g\.ID\), MemberID: g\.member`: `Generation: -1`,
		},
	}
)

// source returns the flawed file of a checkout.
func (c control) source(root string) ([]byte, error) {
	source, err := os.ReadFile(filepath.Join(root, c.file))
	if err != nil {
		return nil, err
	}
	for pattern, replacement := range c.edits {
		sound := regexp.MustCompile(pattern)
		if len(sound.FindAll(source, -1)) != 1 {
			return nil, fmt.Errorf("%s no longer has one match of %s", c.file, pattern)
		}
		source = sound.ReplaceAll(source, []byte(replacement))
	}
	return source, nil
}

// build uses an overlay, which keeps the flaw out of the source tree.
func (c control) build(ctx context.Context, binary string) error {
	source, err := c.source(".")
	if err != nil {
		return err
	}
	patched, overlay := binary+".go.txt", binary+".json"
	replace, err := json.Marshal(map[string]any{"Replace": map[string]string{c.file: patched}})
	if err = errors.Join(err, os.WriteFile(patched, source, 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return err
	}
	return build(ctx, binary, "-overlay", overlay)
}
