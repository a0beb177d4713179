package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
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
	file, err := codec.OpenFile(path)
	if err != nil {
		return domain{}, err
	}
	defer file.Close()
	var values []float64
	var labels []string
	for {
		batch, err := file.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return domain{}, err
		}
		rows, batchLabels, err := labelledRows(batch)
		if err != nil {
			return domain{}, fmt.Errorf("%s: %w", path, err)
		}
		values, labels = append(values, mat.DenseCopyOf(rows).RawMatrix().Data...), append(labels, batchLabels...)
	}
	if len(labels) < 4 {
		return domain{}, fmt.Errorf("%s has %d rows, too few to split", path, len(labels))
	}
	return domain{mat.NewDense(len(labels), len(values)/len(labels), values), labels}, nil
}

func labelledRows(batch *codec.Batch) (*mat.Dense, []string, error) {
	features, err := codec.ChooseFeatures(batch.Columns(), batch.Columns(), codec.Selection{Features: []string{"features"}, Label: "label"})
	if err != nil {
		return nil, nil, err
	}
	extraction, err := batch.Extract(features, "label", codec.MissingDead, nil)
	if err != nil {
		return nil, nil, err
	}
	if cause := extraction.Cause(); cause != "" {
		return nil, nil, errors.New(cause)
	}
	rows, labels := extraction.Complete()
	if labels == nil {
		return nil, nil, errors.New(`there are no rows, or no column "label"`)
	}
	return rows, labels, nil
}
