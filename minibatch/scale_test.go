package minibatch_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/minibatch"
)

// BenchmarkScale plays the rounds of a fleet without Kafka, each partition
// handing in 128 rows, and reports what the refitter and the state topic bear.
// The pull is fixed, so that every summary carries transport's sums.
func BenchmarkScale(b *testing.B) {
	for _, size := range [][2]int{{16, 4}, {16, 1000}, {128, 4}, {128, 1000}, {768, 4}} {
		features, partitions := size[0], size[1]
		b.Run(fmt.Sprintf("features=%d/partitions=%d", features, partitions), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 1))
			draw := func(rows int, gain float64) minibatch.Rows {
				x := mat.NewDense(rows, features, nil)
				x.Apply(func(i, j int, _ float64) float64 { return gain * (random.NormFloat64() + float64((i+j)%4)) }, x)
				return minibatch.Rows{X: x}
			}
			s := minibatch.Defaults()
			s.Prior, s.Pull = "feature", 3
			reference := minibatch.NewReference(s, features)
			reference.Add(draw(4096, 1))
			learners := make([]*minibatch.Learner, partitions)
			for id := range learners {
				learners[id] = minibatch.NewLearner(s, features, id, nil)
			}
			var guide *minibatch.Guide
			play := func() (stored int, refit time.Duration) {
				summaries := map[int]*minibatch.Summary{}
				for id, learner := range learners {
					learner.Admit(draw(128, 2))
					must(learner.Learn(b.Context(), reference, guide, true))
					payload := must(learner.Summary().MarshalBinary())
					began := time.Now()
					summaries[id] = new(minibatch.Summary)
					if err := summaries[id].UnmarshalBinary(payload); err != nil {
						b.Fatal(err)
					}
					stored, refit = stored+len(payload), refit+time.Since(began)
				}
				began := time.Now()
				next, _, err := minibatch.Refit(b.Context(), s, reference, summaries, guide)
				guide = must(next, err)
				return stored, refit + time.Since(began)
			}
			play()
			play()
			for b.Loop() {
				stored, refit := play()
				b.ReportMetric(float64(stored)/1e6/float64(partitions), "MB/summary")
				b.ReportMetric(refit.Seconds()*1e3, "ms/refit")
			}
			b.ReportMetric(float64(len(must(guide.MarshalBinary())))/1e6, "MB/guide")
			b.ReportMetric(float64(len(must(reference.MarshalBinary())))/1e6, "MB/reference")
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
