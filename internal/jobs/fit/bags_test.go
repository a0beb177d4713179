package fit

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

// publicRows reads the named features of a file in OTSTREAM_DATA.
func publicRows(t testing.TB, name string, read codec.FileOptions, s codec.Selection) minibatch.Rows {
	t.Helper()
	data := os.Getenv("OTSTREAM_DATA")
	if data == "" || testing.Short() {
		t.Skip("needs OTSTREAM_DATA, and no -short")
	}
	table := must(dataset.Open(filepath.Join(data, name), read))
	defer table.Close()
	return must(dataset.Load(table, must(dataset.Features(table, table, s)), s.Label, 1<<20, 0)).Rows
}

// saveRows writes features named f0, f1 and so on, after some other columns.
func saveRows(t testing.TB, x *mat.Dense, columns ...codec.Values) string {
	t.Helper()
	for j := range x.RawMatrix().Cols {
		columns = append(columns, codec.Values{Name: fmt.Sprint("f", j), Data: mat.Col(nil, j, x)})
	}
	path := filepath.Join(t.TempDir(), "rows.arrow")
	file := must(codec.CreateFile(path))
	if err := file.Write(must(codec.NewBatch(columns...))); err != nil || file.Commit() != nil {
		t.Fatalf("cannot write %s: %v", path, err)
	}
	return path
}

// fitAndMap returns the images of x's rows under a fit.
func fitAndMap(t testing.TB, cfg config.Config, o Options, x *mat.Dense) *mat.Dense {
	t.Helper()
	o.Out = filepath.Join(t.TempDir(), "model.arrow")
	if _, err := Run(t.Context(), cfg, o, zap.NewNop()); err != nil {
		t.Fatal(err)
	}
	model, _, err := codec.DecodeModel(must(os.ReadFile(o.Out)))
	if err != nil {
		t.Fatal(err)
	}
	mapped := mat.DenseCopyOf(x)
	model.Map.ApplyTo(mapped, mapped)
	return mapped
}

// inDeviationsOf divides each column of x by the standard deviation of y's.
func inDeviationsOf(y, x *mat.Dense) *mat.Dense {
	out := mat.DenseCopyOf(x)
	for j := range x.RawMatrix().Cols {
		column := mat.Col(nil, j, x)
		floats.Scale(1/stat.StdDev(mat.Col(nil, j, y), nil), column)
		out.SetCol(j, column)
	}
	return out
}

// gasWithBags returns the accuracy of the first batch's nearest neighbour on the
// rest of a later batch, of which some rows are: unlabelled, labelled, in bags of
// four, and in those bags without the fit being told.
func gasWithBags(t testing.TB, batch, rows int, seed uint64) []float64 {
	read := func(k int) minibatch.Rows {
		return publicRows(t, fmt.Sprintf("gas/batch%02d.parquet", k), codec.FileOptions{}, codec.Selection{Label: "label"})
	}
	source, target, rng := read(batch), read(1), rand.New(rand.NewPCG(seed, uint64(batch)))
	n, order := len(source.Labels), rng.Perm(len(source.Labels))
	plain, shuffled, ids := make([]string, n), make([]string, n), make([]string, n)
	for bag := range slices.Chunk(order[:rows], 4) {
		for k, other := range rng.Perm(4) {
			plain[bag[k]], shuffled[bag[k]], ids[bag[k]] = source.Labels[bag[k]], source.Labels[bag[other]], fmt.Sprint(bag[0])
		}
	}
	targetFile := saveRows(t, target.X, codec.Values{Name: "label", Data: target.Labels})
	scores, distances := make([]float64, 4), mat.NewDense(n, len(target.Labels), nil)
	for k, labels := range [][]string{make([]string, n), plain, shuffled, shuffled} {
		cfg := config.Default()
		if cfg.Label = "label"; k == 2 {
			cfg.Bag = "tray"
		}
		sourceFile := saveRows(t, source.X, codec.Values{Name: "label", Data: labels}, codec.Values{Name: "tray", Data: ids})
		mapped := fitAndMap(t, cfg, Options{Source: sourceFile, Target: targetFile}, source.X)
		ot.SquaredDistancesTo(distances, inDeviationsOf(target.X, mapped), inDeviationsOf(target.X, target.X))
		for _, i := range order[rows:] {
			if target.Labels[floats.MinIdx(distances.RawRowView(i))] == source.Labels[i] {
				scores[k] += 100 / float64(n-rows)
			}
		}
	}
	return scores
}

func checkBagsOnGas(t testing.TB, rows int, seeds uint64, batches ...int) {
	mean, harmed := make([]float64, 4), make([]int, 4)
	for _, batch := range batches {
		for seed := range seeds {
			scores := gasWithBags(t, batch, rows, seed)
			floats.AddScaled(mean, 1/float64(len(batches)*int(seeds)), scores)
			for k, score := range scores {
				if score < scores[0]-5 {
					harmed[k]++
				}
			}
		}
	}
	t.Logf("%d rows unlabelled, labelled, in bags of 4, shuffled and taken as given: accuracy %.1f, fits that lose over 5 points %d", rows, mean, harmed)
	if gain := mean[1] - mean[0]; rows == 48 && (gain < 5 || mean[2]-mean[0] < gain/2) {
		t.Error("bags recover less than half of a clear gain")
	}
}

func TestBagsRecoverTheGainOfLabelsOnGas(t *testing.T) { checkBagsOnGas(t, 48, 1, 8, 9) }

// BenchmarkBagsOnAllOfGas gives the figures of docs/results.md.
func BenchmarkBagsOnAllOfGas(b *testing.B) {
	for _, rows := range []int{12, 48} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			for b.Loop() {
				checkBagsOnGas(b, rows, 2, 2, 3, 4, 5, 6, 7, 8, 9, 10)
			}
		})
	}
}
