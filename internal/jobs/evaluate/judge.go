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
	// keys has the scales of the keys that are z-scored on their own.
	keys   map[string]baseline.Scale
	limit  int
	random *rand.Rand
}

// measure fills in all but the report's names and counts of the files. byKey is a draw
// of the source for the keys' figures, and has no rows if the source has no keys.
func (r *Report) measure(model *codec.Model, source, byKey, target minibatch.Rows, seed uint64) error {
	names := model.Features.Names()
	j := judge{
		model: model, source: baseline.Measure(source.X), target: baseline.Measure(target.X), keys: keyScales(byKey),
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
	treated, err := j.treat(rows)
	if err != nil {
		return err
	}
	r.picture = picture{scale: j.target, source: j.standardise(treated), target: j.target.Standardise(reference.X)}
	r.Distance = newEnergy(r.picture.target).compare(r.picture.source)
	r.Features = compareFeatures(names, r.picture.source, r.picture.target)

	var classifier *baseline.Classifier
	tests, training := labelled(source, fair), labelled(target, references)
	if len(tests) >= leastRows && len(training) >= leastRows {
		frozen := j.draw(target, training)
		classifier = baseline.NewClassifier(frozen.X, frozen.Labels)
		test := j.draw(source, tests)
		r.warnOfStrangers(test.Labels, frozen.Labels)
		r.Accuracy = &Accuracy{Rows: len(test.Labels), OnTarget: classifier.OwnAccuracy()}
		if r.Accuracy.Comparison, err = j.accuracy(classifier, test); err != nil {
			return err
		}
		r.picture.markMistakes(classifier, treated, rows.Labels)
	} else if source.Labels != nil || target.Labels != nil {
		r.warn("Accuracy needs %d labelled rows on each side, and there are %d of the source and %d of the target.", leastRows, len(tests), len(training))
	}
	if byKey.X != nil {
		if fair = indices(len(byKey.Keys)); r.HeldOut == holdout.Withheld {
			_, fair = holdout.Split(byKey.X, holdout.Share(model.Notes[holdout.NoteKey]))
		}
		if r.Keys, err = j.judgeKeys(byKey, fair, r.picture.target, classifier); err != nil {
			return err
		}
	}
	r.conclude()
	return nil
}

func (j *judge) treat(rows minibatch.Rows) ([treatments]*mat.Dense, error) {
	x, model := rows.X, *j.model
	model.Map = keyedMap{model.Map, model.Keys, rows.Keys}
	image, scored := mat.DenseCopyOf(x), baseline.ZScore(x, j.source, j.target)
	model.ApplyTo(image, image)
	for i, key := range rows.Keys {
		if own, found := j.keys[key]; found {
			scored.SetRow(i, baseline.ZScore(mat.NewDense(1, len(own.Mean), x.RawRowView(i)), own, j.target).RawRowView(0))
		}
	}
	if !finite(mat.Sum(image)) {
		return [treatments]*mat.Dense{}, fmt.Errorf("the model maps some source rows beyond ±%.1g", math.MaxFloat64)
	}
	return [...]*mat.Dense{unadapted: x, zScored: scored, mapped: image}, nil
}

func (j *judge) standardise(treated [treatments]*mat.Dense) [treatments]*mat.Dense {
	for k, x := range treated {
		treated[k] = j.target.Standardise(x)
	}
	return treated
}

// draw returns at most the limit of the given rows, in their order.
func (j *judge) draw(rows minibatch.Rows, among []int) minibatch.Rows {
	among = slices.Clone(among)
	j.random.Shuffle(len(among), func(a, b int) { among[a], among[b] = among[b], among[a] })
	among = among[:min(len(among), j.limit)]
	slices.Sort(among)
	return holdout.Pick(rows, among)
}

func (j *judge) accuracy(classifier *baseline.Classifier, test minibatch.Rows) (Comparison, error) {
	treated, err := j.treat(test)
	if err != nil {
		return Comparison{}, err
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
	return compareAccuracies(right), nil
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
