// Package browsertest loads pages in headless Chromium, for tests.
package browsertest

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Script is a name that would run, were it not kept as text.
const Script = "<script>alert(1)</script>"

// RequireText fails unless the document that Chromium builds from a page shows
// Script as text, and has no script element. It skips without chromium on PATH.
func RequireText(t *testing.T, url string) {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the browser test needs chromium on PATH")
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom", url,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var log strings.Builder
	browser := exec.CommandContext(ctx, chromium, args...)
	browser.Stderr = &log
	document, err := browser.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &log)
	}
	// The dump spells a text node's brackets as entities, and an element's as they are.
	if strings.Contains(string(document), "<script") {
		t.Errorf("%s has a script element", url)
	}
	if !strings.Contains(string(document), "&lt;script&gt;alert(1)&lt;/script&gt;") {
		t.Errorf("%s does not show %s as text:\n%.2000s", url, Script, document)
	}
}
