package evaluate

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/minibatch"
)

// TestMain doubles as a user's model for fleet's rows, which spells its classes as floats.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "corner" {
		os.Exit(m.Run())
	}
	batch := must(must(codec.OpenFile(os.Args[2])).Next())
	if names := batch.Names(); !slices.Equal(names, []string{"v", "device"}) {
		panic(names)
	}
	x := must(batch.Extract(codec.Features{{Name: "v", Width: 2}}, "", codec.MissingDead, nil)).X
	var out strings.Builder
	for i := range batch.Rows() {
		fmt.Fprintf(&out, "%.1f\r\n", where(x.At(i, 0) > 0, 1)+where(x.At(i, 1) > 0, 2))
	}
	fmt.Println(&out)
}

func TestTheUsersModelIsScoredByKeyWithNoLabelsOnTheTarget(t *testing.T) {
	model, rows := fleet()
	r, o := new(Report), Options{Predict: Command{[]string{os.Args[0], "corner"}, time.Minute}}
	if err := r.measure(t.Context(), model, rows, rows, minibatch.Rows{X: corners(2, turn(0, 0)).X}, o); err != nil {
		t.Fatal(err)
	}
	// Unadapted, 400 rows are half right. Mapped, 100 are.
	if a := r.Accuracy; a.Unadapted != 304.0/504 || a.Mapped != 454.0/504 || a.ZScore < 0.99 || a.OnTarget != nil || len(r.Models) != 1 || r.Keys.Harmed != 1 || len(r.Classes) != 4 {
		t.Errorf("%s %+v", r.Verdict, a)
	}
}

func runScript(t *testing.T, o Options, timeout time.Duration, script string, args ...string) (*Report, error) {
	t.Helper()
	r, rows := new(Report), corners(1, turn(0, 0))
	o.Predict = Command{append([]string{"sh", "-c", script}, args...), timeout}
	return r, r.measure(t.Context(), &codec.Model{Features: codec.Features{{Name: "a"}, {Name: "b"}}, Map: turn(0, 0)}, rows, minibatch.Rows{}, rows, o)
}

func TestABadCommandGetsAnErrorThatNamesTheCause(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	for script, want := range map[string]string{
		`yes | head -n 9999 >&2; printf 'no \033module' >&2; exit 3`: "exit status 3\n  y\n",
		`printf 'no \033module' >&2; kill -9 $$`:                     "signal: killed\n  no \uFFFDmodule",
		"echo y; yes 1 | head -n 400":                                `on the unadapted rows: it printed 401 lines for 400 rows, starting with "y"`,
		"true":                                                       "0 lines for 400 rows",
		"yes":                                                        "it printed over 1024 bytes for each",
		"echo; yes 1 | head -n 399":                                  "line 1 of its output is empty",
		"yes 1 | head -n 399; echo nan":                              `line 400 of its output is "nan"`,
	} {
		if _, err := runScript(t, Options{Response: "y"}, time.Minute, script); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 5000 {
			t.Errorf("%s: %v", script, err)
		}
	}
	if left := must(os.ReadDir(folder)); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
	if r, err := runScript(t, Options{}, time.Minute, "yes ammonia | head -n 400"); err != nil || r.Outcome != Guessing || !strings.Contains(r.Warnings[0], `prints "ammonia"`) {
		t.Errorf("%v: %s %q", err, r.Verdict, r.Warnings)
	}
}

// A child holds a pipe open for as long as it lives.
func TestNoChildOutlivesTheCommand(t *testing.T) {
	for ending, want := range map[string]string{"wait": "it took over 300ms", "yes 1 | head -n 400": ""} {
		pipe := filepath.Join(t.TempDir(), "pipe")
		if err := syscall.Mkfifo(pipe, 0o600); err != nil {
			t.Fatal(err)
		}
		reader := must(os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0))
		defer reader.Close()
		timeout, began := time.Minute, time.Now()
		if want != "" {
			timeout = 300 * time.Millisecond
		}
		_, err := runScript(t, Options{}, timeout, `exec 3>"$0"; sleep 20 >&3 2>&3 & `+ending, pipe)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", ending, err)
		}
		if _, err := io.ReadAll(reader); err != nil || time.Since(began) > 15*time.Second {
			t.Errorf("%s: the child lived on (%v)", ending, err)
		}
	}
}

func TestPredictionsThatAreNoClassAreNamedAndCounted(t *testing.T) {
	r, err := runScript(t, Options{}, time.Minute, "yes 1 | head -n 393; yes LEAK | head -n 5; yes 7 | head -n 2")
	if err != nil || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], `21 of the 1200 predictions`) || !strings.Contains(r.Warnings[0], `prints "LEAK" (15), "7" (6)`) {
		t.Errorf("%v: %q", err, r.Warnings)
	}
}
