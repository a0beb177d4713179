package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"text/tabwriter"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"
)

// task is one row of a published table.
type task struct {
	name string
	draw func(*rand.Rand) trial
}

// Each task is printed in these lines. A figure that was not measured is NaN.
var lineNames = [...]string{"best", "circular", "paper"}

type lines [len(lineNames)][]float64

const legend = `best: the grid point with the best mean test accuracy, so an upper bound
circular: the grid point that circular validation chose in each trial, without target labels
paper: as published, with its own circular validation; GFK and SA are only quoted
T: source rows moved by the map; γ: moved to their barycentres under the coupling
`

func (e experiment) table(ctx context.Context, title string, tasks []task, g grid) error {
	w := tabwriter.NewWriter(e.out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(w, "\t\t%s\t\n", strings.Join(columns, "\t"))
	write := func(name string, l lines) {
		for k, figures := range l {
			fmt.Fprintf(w, "%s\t%s\t", name, lineNames[k])
			for _, figure := range figures {
				fmt.Fprint(w, strings.Replace(fmt.Sprintf("%.1f\t", figure), "NaN", "-", 1))
			}
			fmt.Fprintln(w)
			name = ""
		}
	}
	mean := newLines()
	for k, t := range tasks {
		fmt.Fprintf(e.progress, "%s, %s (%d of %d)\n", title, t.name, k+1, len(tasks))
		outcomes, err := e.repeat(ctx, t, uint64(k), g)
		if err != nil {
			return fmt.Errorf("%s, %s: %w", title, t.name, err)
		}
		l := summarise(outcomes, published[t.name])
		write(t.name, l)
		for line := range l {
			floats.AddScaled(mean[line], 1/float64(len(tasks)), l[line])
		}
	}
	write("mean", mean)
	fmt.Fprintf(e.out, "\n%s, accuracy in %%, mean of %d trials\n%s\n", title, e.trials, legend)
	return w.Flush()
}

func (e experiment) repeat(ctx context.Context, t task, stream uint64, g grid) ([]outcome, error) {
	rng, outcomes := rand.New(rand.NewPCG(e.seed, stream)), make([]outcome, e.trials)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for k := range outcomes {
		drawn, seed := t.draw(rng), rng.Uint64()
		group.Go(func() (err error) {
			outcomes[k], err = drawn.run(ctx, g, seed)
			return err
		})
	}
	return outcomes, group.Wait()
}

func newLines() (l lines) {
	for k := range l {
		l[k] = make([]float64, len(columns))
	}
	return l
}

func summarise(outcomes []outcome, paper []float64) lines {
	l, share := newLines(), 1/float64(len(outcomes))
	best, circular := l[0], l[1]
	copy(l[2], paper)
	for c, column := range columns {
		means := make([]float64, len(outcomes[0].onGrid[column]))
		for _, o := range outcomes {
			floats.AddScaled(means, share, o.onGrid[column])
			accuracy, ok := o.validated[column]
			if !ok {
				accuracy = math.NaN()
			}
			circular[c] += share * accuracy
		}
		if best[c] = math.NaN(); len(means) > 0 {
			best[c] = floats.Max(means)
		}
	}
	return l
}
