//go:build unix

package main

import (
	"context"
	"os/exec"
)

// api compares the exported Go names.
func (c comparison) api(ctx context.Context) error {
	_, err := output(exec.CommandContext(ctx, "go", "run", "-C", "internal/testkit/release/apicheck", ".", c.old.source, c.new.source))
	return err
}
