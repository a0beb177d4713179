// Scoreboard measures the default settings against what a user would do
// instead, and prints the tables that docs/results.md draws on.
//
//	OTSTREAM_DATA=DIR go run ./examples/scoreboard [-seed N] [TABLE ...]
//	OTSTREAM_DATA=DIR go run ./examples/scoreboard -check
//
// The tables are files, unlabelled, unseen, streams, changes, steady, novelty and kernel.
// All but the last read public data sets from DIR. With -check it prints files
// alone, and exits with status 1 if otstream scores under any of its floors.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/otstream/otstream/internal/testkit/rehearsal"
	"github.com/otstream/otstream/minibatch"
)

// run is what one table is made with.
type run struct {
	settings minibatch.Settings
	rng      *rand.Rand
}

func newRun(seed int64) run {
	r := run{minibatch.Defaults(), rand.New(rand.NewPCG(uint64(seed), 0))}
	r.settings.Seed = seed
	return r
}

func main() {
	log.SetFlags(0)
	seed := flag.Int64("seed", 1, "seed of the learner and of every draw")
	check := flag.Bool("check", false, "print the files table, and fail if a score is under its floor")
	flag.Parse()
	if *check {
		if flag.NArg() > 0 {
			log.Fatal("-check takes no table")
		}
		if err := newRun(*seed).score(suites); err != nil {
			log.Fatal(err)
		}
		return
	}
	tables := map[string]func(run){
		"files": files, "unlabelled": unlabelled, "unseen": unseen,
		"streams": streams, "changes": changes, "steady": steady, "kernel": kernel, "novelty": novelty,
	}
	all := []string{"files", "unlabelled", "unseen", "streams", "changes", "steady", "novelty", "kernel"}
	chosen := flag.Args()
	if len(chosen) == 0 {
		chosen = all
	}
	for _, name := range chosen {
		if !slices.Contains(all, name) {
			log.Fatalf("there is no table %q: choose from %s", name, strings.Join(all, ", "))
		}
		fmt.Printf("\n## %s\n\n", name)
		tables[name](newRun(*seed))
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func (r run) fit(source, target minibatch.Rows) *minibatch.Model {
	model, _, err := minibatch.Fit(context.Background(), r.settings, source, target)
	return must(model, err)
}

func (r run) fleet(target minibatch.Rows) *rehearsal.Fleet {
	return &rehearsal.Fleet{Settings: r.settings, Target: target, Partitions: 4}
}

// feed shows the fleet the rows without their labels, and returns them as it mapped them.
func feed(f *rehearsal.Fleet, rows minibatch.Rows) minibatch.Rows {
	return minibatch.Rows{X: must(f.Feed(context.Background(), minibatch.Rows{X: rows.X})), Labels: rows.Labels}
}

func header(columns ...string) {
	fmt.Printf("| %s |\n|---|%s\n", strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)-1))
}

func line(name, format string, values ...float64) {
	fmt.Print("| ", name)
	for _, v := range values {
		fmt.Printf(" | "+format, v)
	}
	fmt.Println(" |")
}
