// Package browsertest drives headless Chromium, for tests. It speaks the DevTools protocol over a pipe.
package browsertest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Script is a name that would run, were it not kept as text.
const Script = "<script>alert(1)</script>"

// patience is for a start on a busy machine.
const patience = 2 * time.Minute

// A Browser is one tab, which lasts as long as its test.
type Browser struct {
	t        *testing.T
	commands *os.File
	answers  *os.File
	reader   *bufio.Reader
	session  string
	sent     int
}

type object = map[string]any

// Start skips the test if there is no chromium on PATH.
func Start(t *testing.T) *Browser {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the browser test needs chromium on PATH")
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--remote-debugging-pipe", "--hide-scrollbars",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root otherwise
	}
	b, process := &Browser{t: t}, exec.Command(chromium, args...)
	process.ExtraFiles, process.SysProcAttr = make([]*os.File, 2), &syscall.SysProcAttr{Setpgid: true}
	process.ExtraFiles[0], b.commands, err = os.Pipe()
	b.check(err)
	b.answers, process.ExtraFiles[1], err = os.Pipe()
	b.check(err)
	b.check(process.Start())
	for _, theirs := range process.ExtraFiles {
		theirs.Close()
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL) // with its helpers, which would go on writing to the folder
		_ = process.Wait()
		b.commands.Close()
		b.answers.Close()
	})
	b.reader = bufio.NewReader(b.answers)
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	return b
}

func (b *Browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal("chromium: ", err)
	}
}

// call passes over the events that come before its answer.
func (b *Browser) call(method string, params object, result any) {
	b.t.Helper()
	b.sent++
	command := object{"id": b.sent, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, err := json.Marshal(command)
	b.check(err)
	_, err = b.commands.Write(append(text, 0))
	b.check(err)
	b.check(b.answers.SetReadDeadline(time.Now().Add(patience)))
	for {
		text, err := b.reader.ReadBytes(0)
		b.check(err)
		var answer struct {
			ID            int
			Result, Error json.RawMessage
		}
		if b.check(json.Unmarshal(text[:len(text)-1], &answer)); answer.ID != b.sent {
			continue
		}
		if answer.Error != nil {
			b.t.Fatalf("%s: %s", method, answer.Error)
		}
		if result != nil {
			b.check(json.Unmarshal(answer.Result, result))
		}
		return
	}
}

// Open loads a page.
func (b *Browser) Open(url string) {
	b.t.Helper()
	b.call("Page.navigate", object{"url": url}, nil)
	b.Await(`location.href != "about:blank" && document.readyState == "complete"`)
}

// Eval returns the value of a JavaScript expression, as text.
func (b *Browser) Eval(expression string) string {
	b.t.Helper()
	var answer struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	if b.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true}, &answer); answer.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, answer.ExceptionDetails)
	}
	return fmt.Sprint(answer.Result.Value)
}

// Await returns once an expression is true.
func (b *Browser) Await(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); b.Eval(expression) != "true"; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s on:\n%s", expression, b.Text())
		}
	}
}

// Text returns what a reader sees.
func (b *Browser) Text() string { return b.Eval("document.body.innerText") }

// Show sets the window's width in pixels, and the colour scheme: "light" or "dark".
func (b *Browser) Show(width int, scheme string) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": 500, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// Screenshot saves the whole page as a PNG file.
func (b *Browser) Screenshot(path string) {
	b.t.Helper()
	var shot struct{ Data []byte }
	b.call("Page.captureScreenshot", object{"captureBeyondViewport": true}, &shot)
	b.check(os.WriteFile(path, shot.Data, 0o666))
}

// RequireText fails unless a page shows Script as text, and has no script element.
func RequireText(t *testing.T, url string) {
	t.Helper()
	b := Start(t)
	if b.Open(url); b.Eval("document.scripts.length") != "0" || !strings.Contains(b.Text(), Script) {
		t.Errorf("%s has a script element, or does not show %s as text:\n%.2000s", url, Script, b.Text())
	}
}
