package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/otstream/otstream/codec"
)

// otstreamIn runs a command line in a folder, and returns its output.
func otstreamIn(t *testing.T, dir, line string) (string, error) {
	cmd := exec.CommandContext(t.Context(), "otstream", strings.Fields(line)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func mustRunIn(t *testing.T, dir, line string) string {
	t.Helper()
	out, err := otstreamIn(t, dir, line)
	if err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
	return out
}

func contents(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAKilledMapResumes(t *testing.T) {
	const files = 24
	dir := t.TempDir()
	for i := range files {
		file, err := codec.CreateFile(filepath.Join(dir, fmt.Sprint(i, ".csv")))
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(file.Write(clusters(uint64(i), 5000, 1+float64(i), 0, true)), file.Commit()); err != nil {
			t.Fatal(err)
		}
	}
	mustRunIn(t, dir, "fit --source 1.csv --target 0.csv --out model.arrow --set learn.pull=inf")
	const line = "map --model model.arrow --in *.csv --out-format parquet --out "
	mustRunIn(t, dir, line+"clean/out")

	victim := exec.CommandContext(t.Context(), "otstream", strings.Fields(line+"killed/out")...)
	victim.Dir, victim.Env = dir, append(os.Environ(), "GOMAXPROCS=1")
	if err := victim.Start(); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(90 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if done, _ := filepath.Glob(filepath.Join(dir, "killed/out/.*/*.done")); len(done) >= 2 {
			break
		}
	}
	if err := victim.Process.Kill(); err != nil || victim.Wait() == nil {
		t.Fatal("the run ended before it was killed")
	}
	if out := mustRunIn(t, dir, line+"killed/out"); !strings.Contains(out, "resumed") {
		t.Errorf("got %s", out)
	}
	found, _ := filepath.Glob(filepath.Join(dir, "killed/*/*"))
	if len(found) != 2*files {
		t.Errorf("got %q", found)
	}
	for _, path := range found {
		if !bytes.Equal(contents(t, path), contents(t, dir, "clean", strings.TrimPrefix(path, filepath.Join(dir, "killed")))) {
			t.Errorf("%s differs from a clean run's", path)
		}
	}
}

func TestBothCopiesOfTheAirQualityDataMapAlike(t *testing.T) {
	data := os.Getenv("OTSTREAM_DATA")
	if data == "" {
		t.Skip("OTSTREAM_DATA is not set")
	}
	var mapped [][]byte
	for _, name := range []string{"AirQualityUCI.csv", "AirQualityUCI-resaved.csv"} {
		dir, all := t.TempDir(), contents(t, data, "air-quality", name)
		for file, months := range map[string]string{"all.csv": ".*", "first.csv": "0[345]/2004", "last.csv": "0[234]/2005"} {
			// The header and the empty rows stay as they are.
			lines := regexp.MustCompile(`(?m)^(\D|\d\d/`+months+`).*$`).FindAll(all, -1)
			if err := os.WriteFile(filepath.Join(dir, file), bytes.Join(lines, []byte("\n")), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		const fit = "fit --source last.csv --target first.csv --missing-value -200 --out model.arrow --features PT08*,T,RH,AH"
		mustRunIn(t, dir, fit)
		out := mustRunIn(t, dir, "map --model model.arrow --in all.csv --missing-value -200 --out mapped.csv")
		if !strings.Contains(out, "mapped 8991 rows") || !strings.Contains(out, "rejected 366 rows") {
			t.Errorf("%s: %s", name, out)
		}
		// The copies differ in the first column's name, and in how they spell whole numbers.
		_, rows, _ := bytes.Cut(contents(t, dir, "mapped.csv"), []byte("\n"))
		mapped = append(mapped, bytes.ReplaceAll(rows, []byte(",0;"), []byte(";")))
		if out, err := otstreamIn(t, dir, fit+",NMHC*"); err == nil || !strings.Contains(out, `"NMHC(GT)" is empty in the source`) {
			t.Errorf("%s: %v: %s", name, err, out)
		}
	}
	if !bytes.Equal(mapped[0], mapped[1]) {
		t.Error("the copies map to different values")
	}
}
