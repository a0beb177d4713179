package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/dataset"
)

// domain is a labelled sample.
type domain struct {
	rows   *mat.Dense
	labels []string
}

// trial is one draw of a task. Methods never see the labels of train.
type trial struct{ source, train, test domain }

func (d domain) pick(at []int) domain {
	part := domain{rows: mat.NewDense(len(at), d.rows.RawMatrix().Cols, nil)}
	for k, i := range at {
		part.rows.SetRow(k, d.rows.RawRowView(i))
		part.labels = append(part.labels, d.labels[i])
	}
	return part
}

// moons draws two interleaved half circles with noise 0.05, centred on the
// origin and turned anticlockwise.
func moons(rng *rand.Rand, n int, degrees float64) domain {
	d := domain{rows: mat.NewDense(n, 2, nil)}
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	for i := range n {
		along := math.Pi * float64(i/2) / float64((n-1)/2)
		x, y, label := math.Cos(along)-0.5, math.Sin(along)-0.25, "upper"
		if i%2 == 1 {
			x, y, label = -x, -y, "lower"
		}
		x, y = x+0.05*rng.NormFloat64(), y+0.05*rng.NormFloat64()
		d.rows.SetRow(i, []float64{x*cos - y*sin, x*sin + y*cos})
		d.labels = append(d.labels, label)
	}
	return d
}

func moonsTrial(rng *rand.Rand, degrees float64) trial {
	return trial{moons(rng, 300, 0), moons(rng, 300, degrees), moons(rng, 1000, degrees)}
}

// officeTrial uses all of the source, and half of the target for each of training and testing.
func officeTrial(rng *rand.Rand, source, target domain) trial {
	order := rng.Perm(len(target.labels))
	return trial{source, target.pick(order[:len(order)/2]), target.pick(order[len(order)/2:])}
}

// readDomain reads a file with a vector column "features" and a column "label".
func readDomain(path string) (domain, error) {
	const maxRows = 2000 // the largest of the four domains has fewer
	table, err := dataset.Open(path, codec.FileOptions{})
	if err != nil {
		return domain{}, err
	}
	defer table.Close()
	features, err := dataset.Features(table, table, codec.Selection{Features: []string{"features"}, Label: "label"})
	if err != nil {
		return domain{}, err
	}
	sample, err := dataset.Load(table, features, "label", maxRows, 0)
	if err != nil {
		return domain{}, err
	}
	if sample.Incomplete > 0 || len(sample.Labels) < 4 || slices.Contains(sample.Labels, "") {
		return domain{}, fmt.Errorf("%s needs at least 4 rows, each with all of its features and a label", path)
	}
	return domain{sample.X, sample.Labels}, nil
}
