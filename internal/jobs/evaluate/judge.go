package evaluate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/jobs/holdout"
	"github.com/otstream/otstream/minibatch"
)

// The work is quadratic in the rows used, so they are drawn down to these limits.
const (
	mostRows, mostValues, mostWideRows = 5000, 1 << 20, 500
	// leastRows is the fewest that a margin can be estimated from.
	leastRows = 10
)

// A judge treats source rows in the three ways.
type judge struct {
	model          *codec.Model
	source, target baseline.Scale
	limit          int
	random         *rand.Rand
}

// measure fills in all but the report's names and counts of the files.
func (r *Report) measure(model *codec.Model, source, target minibatch.Rows, seed uint64) error {
	names := model.Features.Names()
	j := judge{
		model: model, source: baseline.Measure(source.X), target: baseline.Measure(target.X),
		limit: min(mostRows, max(mostWideRows, mostValues/len(names))), random: rand.New(rand.NewPCG(seed, 1)),
	}
	for f, name := range names {
		if !finite(j.source.Mean[f] + j.source.Spread[f] + j.target.Mean[f] + j.target.Spread[f]) {
			return fmt.Errorf("feature %q has values too large to square (if they mark missing values, give --missing-value)", name)
		}
	}
	var fair []int
	fair, r.HeldOut = holdout.Select(source.X, model.Notes[holdout.NoteKey])
	references := indices(target.X.RawMatrix().Rows)
	if len(fair) < leastRows || len(references) < leastRows {
		return fmt.Errorf("%d source rows and %d target rows are there to evaluate on, and each side needs %d", len(fair), len(references), leastRows)
	}

	rows, reference := j.draw(source, fair), j.draw(target, references)
	r.Source.Used, r.Target.Used = rows.X.RawMatrix().Rows, reference.X.RawMatrix().Rows
	treated, err := j.treat(rows.X)
	if err != nil {
		return err
	}
	r.picture = picture{scale: j.target, target: j.target.Standardise(reference.X)}
	for k, x := range treated {
		r.picture.source[k] = j.target.Standardise(x)
	}
	r.Distance = compareDistances(r.picture.source, r.picture.target)
	r.Features = compareFeatures(names, r.picture.source, r.picture.target)

	tests, training := labelled(source, fair), labelled(target, references)
	if len(tests) >= leastRows && len(training) >= leastRows {
		frozen := j.draw(target, training)
		classifier := baseline.NewClassifier(frozen.X, frozen.Labels)
		test := j.draw(source, tests)
		r.warnOfStrangers(test.Labels, frozen.Labels)
		if r.Accuracy, err = j.accuracy(classifier, test); err != nil {
			return err
		}
		r.picture.markMistakes(classifier, treated, rows.Labels)
	} else if source.Labels != nil || target.Labels != nil {
		r.warn("Accuracy needs %d labelled rows on each side, and there are %d of the source and %d of the target.", leastRows, len(tests), len(training))
	}
	r.conclude()
	return nil
}

func (j *judge) treat(x *mat.Dense) ([treatments]*mat.Dense, error) {
	image := mat.DenseCopyOf(x)
	j.model.ApplyTo(image, image)
	if !finite(mat.Sum(image)) {
		return [treatments]*mat.Dense{}, fmt.Errorf("the model maps some source rows beyond ±%.1g", math.MaxFloat64)
	}
	return [...]*mat.Dense{unadapted: x, zScored: baseline.ZScore(x, j.source, j.target), mapped: image}, nil
}

// draw returns at most the limit of the given rows, in their order.
func (j *judge) draw(rows minibatch.Rows, among []int) minibatch.Rows {
	among = slices.Clone(among)
	j.random.Shuffle(len(among), func(a, b int) { among[a], among[b] = among[b], among[a] })
	among = among[:min(len(among), j.limit)]
	slices.Sort(among)
	return holdout.Pick(rows, among)
}

func (j *judge) accuracy(classifier *baseline.Classifier, test minibatch.Rows) (*Accuracy, error) {
	treated, err := j.treat(test.X)
	if err != nil {
		return nil, err
	}
	var right [treatments][]float64
	for k, x := range treated {
		right[k] = make([]float64, len(test.Labels))
		for i, predicted := range classifier.Predict(x) {
			if predicted == test.Labels[i] {
				right[k][i] = 1
			}
		}
	}
	return &Accuracy{Comparison: compareAccuracies(right), Rows: len(test.Labels), OnTarget: classifier.OwnAccuracy()}, nil
}

func (r *Report) warnOfStrangers(labels, known []string) {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	strangers := slices.DeleteFunc(slices.Clone(labels), func(label string) bool {
		_, found := slices.BinarySearch(known, label)
		return found
	})
	if len(strangers) > 0 {
		r.warn("%d of %d labelled source rows have a class that the classifier never saw, such as %.100q, and always count as wrong.", len(strangers), len(labels), strangers[0])
	}
}

func labelled(rows minibatch.Rows, among []int) []int {
	return slices.DeleteFunc(slices.Clone(among), func(i int) bool { return rows.Labels == nil || rows.Labels[i] == "" })
}

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
