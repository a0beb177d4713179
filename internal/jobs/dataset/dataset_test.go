package dataset

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/otstream/otstream/codec"
)

// lay writes files, given as pairs of a name and contents, in a new working folder.
func lay(t *testing.T, files ...string) {
	t.Chdir(t.TempDir())
	for pair := range slices.Chunk(files, 2) {
		if err := os.MkdirAll(filepath.Dir(pair[0]), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(pair[0], []byte(pair[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestNamesFindTheirFilesInOrder(t *testing.T) {
	const rows = "a\n1.5\n"
	lay(t, "d/m=10/p.csv", rows, "d/m=2/p10.csv", rows, "d/m=2/p9.CSV", rows, "d/_k=1/p.tsv", rows, "d/m=2/empty.csv", "",
		"d/_SUCCESS", "", "d/_temporary/p.csv", rows, "d/m=2/.p.csv", rows, "d/notes.md", rows, "odd[1].csv", rows, "bare/part-0", rows)
	for name, want := range map[string]string{
		"d":            "_k=1/p.tsv m=2/p9.CSV m=2/p10.csv m=10/p.csv; d/m=2/empty.csv d/notes.md",
		"./d/**/p*csv": "m=2/p10.csv m=10/p.csv; ",
		"d/m=1*":       "m=10/p.csv; ",
		"d/*/p.*":      "_k=1/p.tsv m=10/p.csv; ",
		"d/m=10/**":    "p.csv; ",
		"odd[1].csv":   "odd[1].csv; ",
		"d/*.parquet":  "matches no data file",
		"bare":         "name one with --format",
		"absent.csv":   "no such file",
		"d/[":          "syntax error",
	} {
		table, err := Open(name, codec.FileOptions{})
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", name, err, want)
			}
			continue
		}
		var places []string
		for _, f := range table.Files {
			places = append(places, f.Place)
		}
		if got := strings.Join(places, " ") + "; " + strings.Join(table.Skipped, " "); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestALoopOfLinksIsRefused(t *testing.T) {
	lay(t, "d/p.csv", "a\n1.5\n")
	if err := os.Symlink(".", "d/again"); err != nil {
		t.Fatal(err)
	}
	if _, err := Open("d", codec.FileOptions{}); err == nil || !strings.Contains(err.Error(), "loop of links") {
		t.Errorf("got %v", err)
	}
}

func TestAKeyIsALabelAndNoFeature(t *testing.T) {
	// The first file alone would make a an integer column, and b an empty one.
	lay(t, "d/year=1/kind=a%2Fb/p.csv", "year,a,b\n1,1,\n", "d/year=2/kind=a%2Fb/p.csv", "year,a,b\n2,1.5,2.5\n2,x,1\n2,3,4\n",
		"d/year=3/kind="+nullKey+"/p.csv", "year,a,b\n3,2.5,3.5\n")
	table, err := Open("d", codec.FileOptions{})
	if err != nil {
		t.Fatal(err)
	}
	features, err := Features(table, table, codec.Selection{})
	if err != nil || features.String() != "a, b" {
		t.Fatalf("got %v, %v", features, err)
	}
	s, err := Load(table, features, "kind", 10, 0)
	if err != nil || !slices.Equal(s.Labels, []string{"a/b", "a/b", ""}) || !slices.Equal(s.Numbers, []int64{1, 3, 4}) || s.Incomplete != 2 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestATypedColumnIsEmptyOnlyIfAllOfItIs(t *testing.T) {
	const rows = 100_000 // more than a batch
	never := slices.Repeat([]float64{math.NaN()}, rows)
	late := append(slices.Clone(never[1:]), 1.5)
	batch, err := codec.NewBatch(codec.Values{Name: "never", Data: never}, codec.Values{Name: "late", Data: late})
	path := filepath.Join(t.TempDir(), "a.arrow")
	w, createErr := codec.CreateFile(path)
	if err := errors.Join(err, createErr, w.Write(batch), w.Commit()); err != nil {
		t.Fatal(err)
	}
	table, err := Open(path, codec.FileOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if features, err := Features(table, table, codec.Selection{}); err != nil || features.String() != "late" {
		t.Errorf("chose %v, %v", features, err)
	}
}
