package loss_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot/loss"
)

// Many different batches keep the processor from learning one's branches.
const peerBatches, peerBags, peerSize = 32, 12, 32

// crossEntropies returns the costs of bags under a classifier that is often right.
func crossEntropies(classes int, rng *rand.Rand) *mat.Dense {
	costs := mat.NewDense(peerBags, peerSize*peerSize, nil)
	for k := range peerBags {
		p, labels := drawn(peerSize, classes, rng.NormFloat64), make([]int, peerSize)
		for i, place := range rng.Perm(peerSize) {
			labels[place] = rng.IntN(classes)
			p.RawRowView(i)[labels[place]] += 2
		}
		loss.SoftmaxTo(p, p, 1)
		for at := range peerSize * peerSize {
			costs.Set(k, at, -math.Log(p.At(at/peerSize, labels[at%peerSize])))
		}
	}
	return costs
}

// sciPy returns the peer's time per batch, and its sum of all the losses.
func sciPy(b *testing.B, batches []*mat.Dense) (nanoseconds, total float64) {
	b.Helper()
	nested := make([][][][]float64, len(batches))
	for n, costs := range batches {
		for k := range peerBags {
			nested[n] = append(nested[n], slices.Collect(slices.Chunk(costs.RawRowView(k), peerSize)))
		}
	}
	input, err := json.Marshal(nested)
	if err != nil {
		b.Fatal(err)
	}
	peer := exec.CommandContext(b.Context(), cmp.Or(os.Getenv("PYTHON"), "python3"), "testdata/scipy_peer.py")
	peer.Stdin = bytes.NewReader(input)
	output, err := peer.CombinedOutput()
	if err != nil {
		b.Skipf("needs PYTHON to name a Python with SciPy: %v\n%s", err, output)
	}
	if _, err := fmt.Sscan(string(output), &nanoseconds, &total); err != nil {
		b.Fatalf("the peer wrote %q: %v", output, err)
	}
	return nanoseconds, total
}

func BenchmarkMatchingAgainstSciPy(b *testing.B) {
	rng := rand.New(rand.NewPCG(10, 10))
	for _, classes := range []int{0, 10, 100} {
		name, batches := fmt.Sprint(classes, "-classes"), make([]*mat.Dense, peerBatches)
		for n := range batches {
			if classes == 0 {
				name, batches[n] = "uniform", drawn(peerBags, peerSize*peerSize, rng.Float64)
			} else {
				batches[n] = crossEntropies(classes, rng)
			}
		}
		for _, workers := range []int{1, 0} {
			b.Run(name+[]string{"/all-cores", "/one-core"}[workers], func(b *testing.B) {
				theirs, want := sciPy(b, batches)
				m, values, gradient := loss.Matching{Workers: workers}, make([]float64, peerBags), mat.DenseCopyOf(batches[0])
				solve := func(n int) float64 {
					if err := m.Solve(b.Context(), values, gradient, batches[n%peerBatches]); err != nil {
						b.Fatal(err)
					}
					return floats.Sum(values)
				}
				total := 0.0
				for n := range batches {
					total += solve(n)
				}
				if math.Abs(total-want) > 1e-9*want {
					b.Fatalf("the losses add up to %v, and SciPy's to %v", total, want)
				}
				for n := 0; b.Loop(); n++ {
					solve(n)
				}
				b.ReportMetric(theirs, "scipy-ns/op")
				b.ReportMetric(theirs*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "times-scipy")
			})
		}
	}
}
