package demo

import (
	"fmt"
	"io"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/minibatch"
)

const (
	periods = 12
	// zScoreHalfLife is in rows.
	zScoreHalfLife = 512
	barWidth       = 20
)

// scores prints a line for each period of the stream once all of it is mapped.
type scores struct {
	out        io.Writer
	classifier *baseline.Classifier
	labels     []string
	// streams holds the rows unadapted, z-scored and mapped.
	streams [3]*mat.Dense
	arrived []bool
	models  map[string]bool

	// complete counts the rows before the first that has not arrived, and done those printed.
	complete, done int
	scored         int
	correct        [3]int
}

func newScores(source, target minibatch.Rows, out io.Writer) *scores {
	rows, features := source.X.Dims()
	fmt.Fprintf(out, "%15s  %9s  %8s  %7s\n", "rows", "unadapted", "z-scored", "mapped")
	return &scores{
		out: out, classifier: baseline.NewClassifier(target.X, target.Labels), labels: source.Labels,
		streams: [3]*mat.Dense{source.X, zScores(source, target.X), mat.NewDense(rows, features, nil)},
		arrived: make([]bool, rows), models: map[string]bool{},
	}
}

// zScores returns the source's rolling z-scores, by key if it has keys.
func zScores(source minibatch.Rows, target *mat.Dense) *mat.Dense {
	if source.Keys == nil {
		return baseline.RollingZScore(source.X, target, zScoreHalfLife)
	}
	places, all := map[string][]int{}, mat.DenseCopyOf(source.X)
	for i, key := range source.Keys {
		places[key] = append(places[key], i)
	}
	for _, rows := range places {
		own := mat.NewDense(len(rows), all.RawMatrix().Cols, nil)
		for k, i := range rows {
			own.SetRow(k, all.RawRowView(i))
		}
		own = baseline.RollingZScore(own, target, zScoreHalfLife)
		for k, i := range rows {
			all.SetRow(i, own.RawRowView(k))
		}
	}
	return all
}

func (s *scores) add(first int, mapped *mat.Dense, version string) bool {
	s.models[version] = true
	for i := range mapped.RawMatrix().Rows {
		s.streams[2].SetRow(first+i, mapped.RawRowView(i))
		s.arrived[first+i] = true
	}
	rows := len(s.arrived)
	for s.complete < rows && s.arrived[s.complete] {
		s.complete++
	}
	period := (rows + periods - 1) / periods
	for s.done < rows && s.complete >= min(s.done+period, rows) {
		s.score(s.done, min(s.done+period, rows))
	}
	return s.done == rows
}

func (s *scores) score(from, to int) {
	var correct [3]int
	var scored int
	for k, stream := range s.streams {
		correct[k], scored = s.classifier.Score(stream.Slice(from, to, 0, stream.RawMatrix().Cols).(*mat.Dense), s.labels[from:to])
		s.correct[k] += correct[k]
	}
	s.done, s.scored = to, s.scored+scored
	s.print(fmt.Sprintf("%d-%d", from+1, to), correct, scored)
}

func (s *scores) print(name string, correct [3]int, scored int) {
	if scored == 0 {
		fmt.Fprintf(s.out, "%15s  no labels\n", name)
		return
	}
	percent := func(k int) float64 { return 100 * float64(correct[k]) / float64(scored) }
	bar := strings.Repeat("#", barWidth*correct[2]/scored)
	fmt.Fprintf(s.out, "%15s  %8.1f%%  %7.1f%%  %6.1f%%  %s\n", name, percent(0), percent(1), percent(2), bar)
}

func (s *scores) finish() {
	s.print("all", s.correct, s.scored)
	fmt.Fprintf(s.out, "\n%d rows came out. Models used: %d.\n", s.done, len(s.models))
}
