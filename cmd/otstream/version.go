package main

import (
	"cmp"
	"runtime/debug"
)

// release is set by scripts/release.sh.
var release string

// version is the release's name, or else what Go recorded of the checkout: its tag, or its date and commit.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(release, build.Main.Version)
	}
	return release
}
