//go:build unix

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A build is the otstream program of a release or of the working tree.
type build struct{ name, source, binary string }

func compile(ctx context.Context, name, source, dir string) (build, error) {
	source, err := filepath.Abs(source)
	if err != nil {
		return build{}, err
	}
	b := build{name, source, filepath.Join(dir, "otstream-"+name)}
	_, err = output(exec.CommandContext(ctx, "go", "build", "-C", source, "-buildvcs=false", "-o", b.binary, "./cmd/otstream"))
	return b, err
}

// compileRelease keeps a commit's source in the user's cache, since Go's build
// cache serves a package only at the path where it was compiled.
func compileRelease(ctx context.Context, commit, dir string) (build, error) {
	hash, err := output(exec.CommandContext(ctx, "git", "rev-parse", "--verify", commit+"^{commit}"))
	if err != nil {
		return build{}, fmt.Errorf("release %s is not in this clone's history (if the clone is shallow, run `git fetch --unshallow`): %w", commit, err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return build{}, err
	}
	source := filepath.Join(cache, "otstream", "releases", strings.TrimSpace(hash))
	if _, err := os.Stat(source); err != nil {
		if err := export(ctx, commit, source); err != nil {
			return build{}, err
		}
	}
	return compile(ctx, commit, source, dir)
}

// export writes a commit's files to a folder, which appears only when it is whole.
func export(ctx context.Context, commit, to string) error {
	archive, err := output(exec.CommandContext(ctx, "git", "archive", commit))
	if err != nil {
		return err
	}
	partial := fmt.Sprint(to, ".", os.Getpid())
	if err := os.MkdirAll(partial, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	tar := exec.CommandContext(ctx, "tar", "-x", "-f", "-", "-C", partial)
	tar.Stdin = strings.NewReader(archive)
	if _, err := output(tar); err != nil {
		return err
	}
	if err := os.Rename(partial, to); !os.IsExist(err) { // another run may have been first
		return err
	}
	return nil
}

// command prepares a call that the caller's own OTSTREAM_ variables cannot reach.
func (b build) command(ctx context.Context, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.binary, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OTSTREAM_") })
	cmd.Env = append(inherited, env...)
	return cmd
}

func (b build) run(ctx context.Context, args ...string) (string, error) {
	return output(b.command(ctx, nil, args...))
}

// output runs a command and returns its standard output. An error quotes its standard error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(stdout), err
}
