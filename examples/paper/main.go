// Command paper repeats the domain adaptation experiments of "Mapping Estimation
// for Discrete Optimal Transport", prints its Tables 1 and 2 beside the published
// figures, and draws a picture like its Figure 1.
//
//	go run ./examples/paper [-trials 10] [-only moons|office|picture] [-picture maps.png]
//
// Table 2 reads office-decaf6/{amazon,caltech,dslr,webcam}.parquet under
// $OTSTREAM_DATA, and runs the tasks whose two files are there.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	trials := flag.Int("trials", 10, "trials of each task")
	seed := flag.Uint64("seed", 1, "seed of the trials")
	only := flag.String("only", "", "run one part: moons, office or picture")
	picture := flag.String("picture", "maps.png", "where to write the picture")
	flag.Parse()
	if *trials < 1 || flag.NArg() > 0 || !slices.Contains([]string{"", "moons", "office", "picture"}, *only) {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	e := experiment{trials: *trials, seed: *seed, out: os.Stdout, progress: os.Stderr}
	for _, part := range []struct {
		name string
		run  func() error
	}{
		{"picture", func() error { return drawMaps(ctx, *picture, os.Stdout) }},
		{"moons", func() error { return e.moons(ctx) }},
		{"office", func() error { return e.office(ctx, os.Getenv("OTSTREAM_DATA")) }},
	} {
		if *only != "" && *only != part.name {
			continue
		}
		if err := part.run(); err != nil {
			fmt.Fprintln(os.Stderr, "paper:", err)
			os.Exit(1)
		}
	}
}

// experiment is how the tables are run.
type experiment struct {
	trials        int
	seed          uint64
	out, progress io.Writer
}

// paperLambdas is the paper's grid, for both lambdas.
var paperLambdas = []float64{1e-3, 1e-2, 1e-1, 1}

var moonsGrid = grid{
	lambdaGammas: paperLambdas, linearLambdas: paperLambdas, kernelLambdas: paperLambdas,
	sigmas: []float64{4}, epsilons: []float64{0.01, 0.03, 0.1, 0.3}, etas: []float64{0.3, 3}, iterations: 12,
}

// A linear map on raw DeCAF features needs a λT far beyond the paper's grid.
var officeGrid = grid{
	lambdaGammas: []float64{1e-3, 1}, linearLambdas: []float64{1, 1e3, 1e5, 1e7}, kernelLambdas: []float64{1e-3, 1},
	sigmas: []float64{1, 4}, epsilons: []float64{0.01, 0.03, 0.1, 0.3}, etas: []float64{0.3, 3},
}

func (e experiment) moons(ctx context.Context) error {
	var tasks []task
	for degrees := 10.0; degrees <= 90; degrees += 10 {
		tasks = append(tasks, task{fmt.Sprint(degrees, "°"), func(rng *rand.Rand) trial { return moonsTrial(rng, degrees) }})
	}
	return e.table(ctx, "Table 1: Moons", tasks, moonsGrid)
}

func (e experiment) office(ctx context.Context, data string) error {
	const title = "Table 2: Office-Caltech"
	if data == "" {
		fmt.Fprintln(e.out, title, "is skipped: OTSTREAM_DATA is not set.")
		return nil
	}
	names, domains := []string{"dslr", "webcam", "amazon", "caltech"}, map[string]domain{}
	for _, name := range names {
		path := filepath.Join(data, "office-decaf6", name+".parquet")
		d, err := readDomain(path)
		if errors.Is(err, fs.ErrNotExist) {
			fmt.Fprintf(e.out, "The tasks with %s are skipped: there is no %s.\n", name, path)
			continue
		} else if err != nil {
			return err
		}
		domains[name] = d
	}
	var tasks []task
	for _, from := range names {
		for _, to := range names {
			if source, target := domains[from], domains[to]; from != to && source.rows != nil && target.rows != nil {
				name := strings.ToUpper(from[:1] + "→" + to[:1])
				tasks = append(tasks, task{name, func(rng *rand.Rand) trial { return officeTrial(rng, source, target) }})
			}
		}
	}
	if len(tasks) == 0 {
		return nil
	}
	return e.table(ctx, title, tasks, officeGrid)
}
