//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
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

const deliverFile = "internal/fleet/protocol/partition.go"

var publishThenCommit = regexp.MustCompile(`(Publish\{Messages: [^{}]+\}), (Commit\{[\w.]+\})`)

// commitFirst swaps the two steps of a delivery in the source of deliverFile.
func commitFirst(source []byte) ([]byte, error) {
	if len(publishThenCommit.FindAll(source, -1)) != 1 {
		return nil, fmt.Errorf("%s no longer publishes and commits in the form that publishThenCommit matches", deliverFile)
	}
	return publishThenCommit.ReplaceAll(source, []byte("$2, $1")), nil
}

// buildBroken builds a worker that commits before it publishes. An overlay
// keeps the fault out of the source tree.
func buildBroken(ctx context.Context, binary string) error {
	source, err := os.ReadFile(deliverFile)
	if err != nil {
		return err
	}
	if source, err = commitFirst(source); err != nil {
		return err
	}
	patched, overlay := binary+".go.txt", binary+".json"
	replace, err := json.Marshal(map[string]any{"Replace": map[string]string{deliverFile: patched}})
	if err = errors.Join(err, os.WriteFile(patched, source, 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return err
	}
	return build(ctx, binary, "-overlay", overlay)
}
