package evaluate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/jobs/holdout"
	"github.com/otstream/otstream/internal/numeric/predict"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// scoreModels fills in the figures that need labels or responses, and gives the judge
// its models, if the rows allow. shown are the source rows of the picture.
func (r *Report) scoreModels(ctx context.Context, j *judge, source, target sample, shown []int) error {
	t, own := &j.task, len(j.command.Words) > 0
	if t.measure == RMSE {
		r.warnOfCodes(r.Source, source.setAside(target))
		r.warnOfCodes(r.Target, target.setAside(source))
		r.warnOfText(r.Source, source.Labels)
		r.warnOfText(r.Target, target.Labels)
	}
	tests, aside := t.labelled(source, source.order)
	references, _ := t.labelled(target, target.order)
	if len(tests) < leastRows || !own && len(references) < leastRows {
		if own {
			return wrongCallf("--predict needs %d source rows with a value of %q, and there are %d", leastRows, r.Column, len(tests))
		}
		if source.Labels != nil || target.Labels != nil {
			r.warn("The %s needs %d labelled rows on each side, and there are %d of the source and %d of the target.", t.measure.word(), leastRows, len(tests), len(references))
		}
		return nil
	}
	if t.measure == Accuracy && notClasses(append(vec.Pick(source.Labels, tests), vec.Pick(target.Labels, references)...)) {
		r.Outcome = NotClasses
		return nil
	}

	score := &Score{Rows: min(len(tests), j.limit)}
	// The user's model needs no labels on the target. Without them, a guess is made from the source's.
	known := vec.Pick(source.Labels, t.draw(source, tests, j.limit))
	if len(references) >= leastRows {
		frozen := holdout.Pick(target.Rows, t.draw(target, references, j.limit))
		scale := baseline.Measure(frozen.X)
		known = frozen.Labels
		training := predict.Training{X: scale.Standardise(frozen.X), Y: t.encode(known)}
		training.Classes = len(t.classes)
		predicted := predict.Neighbours(training).LeaveOneOut()
		if nearMisses(t.classes, training.Y, predicted) {
			r.Outcome = NotClasses
			return nil
		}
		if !own {
			score.OnTarget, j.models = new(t.figure(t.losses(training.Y, predicted))), freeze(training, scale, j.seed)
		}
	}
	t.mean = stat.Mean(t.encode(known), nil)
	t.known = len(t.classes)
	if own {
		j.models = []downstream{j.usersModel(ctx)}
	}

	drawn := slices.Sorted(slices.Values(append(t.draw(source, tests, j.limit), first(aside, j.limit)...)))
	p, err := j.predictAll(source.Rows, drawn)
	if err != nil {
		return err
	}
	// The extra rows of rare classes count only for recall.
	r.Measure, r.Models = t.measure, t.score(p.of(placesIn(drawn, first(tests, j.limit))))
	t.addOutliers(r.Models, p.of(placesIn(drawn, first(aside, j.limit))), shareOf(aside, tests))
	if score.Comparison = r.Models[0].Comparison; t.measure == RMSE {
		r.RMSE = score
		return nil
	}
	r.Accuracy, r.Classes = score, t.recalls(p)
	if own {
		r.warnOfPredictions(t, p, slices.Concat(source.Labels, target.Labels))
	} else {
		r.warnOfStrangers(t, p)
	}
	r.picture.markMistakes(p, placesIn(drawn, shown))
	return nil
}

// labelled returns those of the given rows that have an answer: the ones to score, and the ones that are set aside.
func (t *task) labelled(s sample, among []int) (scored, aside []int) {
	for _, i := range among {
		switch {
		case s.Labels == nil || s.Labels[i] == "":
		case t.measure == RMSE && !isResponse(s.Labels[i]):
		case s.aside != nil && s.aside[i]:
			aside = append(aside, i)
		default:
			scored = append(scored, i)
		}
	}
	return scored, aside
}

func shareOf(some, others []int) float64 { return float64(len(some)) / float64(len(some)+len(others)) }

func isResponse(label string) bool {
	y, known := predict.Number(label)
	return known && math.Abs(y) <= mostResponse
}

// draw returns the labelled rows to use, given them all in random order.
func (t *task) draw(s sample, order []int, limit int) []int {
	if t.measure == RMSE {
		return first(order, limit)
	}
	return withRareClasses(s.Labels, order, limit)
}

// placesIn returns where each row is among sorted ones, or −1.
func placesIn(sorted, rows []int) []int {
	places := make([]int, len(rows))
	for i, row := range rows {
		var found bool
		if places[i], found = slices.BinarySearch(sorted, row); !found {
			places[i] = -1
		}
	}
	return places
}

func (r *Report) warnOfText(side Side, responses []string) {
	text := slices.DeleteFunc(slices.Clone(responses), func(y string) bool { return y == "" || isResponse(y) })
	if len(text) > 0 {
		r.warn("%d rows of %s have a response that is no number within ±%g, such as %.100q, and count as unlabelled (for classes, give --label).", len(text), side.Name, mostResponse, text[0])
	}
}

// warnOfPredictions tells of the user's model's answers that are none of the files' labels.
func (r *Report) warnOfPredictions(t *task, p predictions, labels []string) {
	said := slices.Concat(p.models[0].said[:]...)
	counts, total := map[string]int{}, 0
	for _, y := range said {
		counts[t.classes[int(y)]]++
	}
	for _, label := range labels {
		delete(counts, label)
	}
	var strangers, classes []string
	for _, name := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		strangers, total = append(strangers, fmt.Sprintf("%s (%d)", shortName(name), counts[name])), total+counts[name]
	}
	for _, c := range r.Classes {
		classes = append(classes, shortName(c.Class))
	}
	if total > 0 {
		r.warn("%d of the %d predictions, over the three treatments, are no class of the files, and count as wrong: --predict prints %s, where the source has %s.", total, len(said), examples(strangers), examples(classes))
	}
}

// warnOfStrangers tells of classes that can never be right.
func (r *Report) warnOfStrangers(t *task, p predictions) {
	strangers := slices.DeleteFunc(slices.Clone(p.truth), func(y float64) bool { return int(y) < t.known })
	if len(strangers) > 0 {
		r.warn("%d of %d labelled source rows have a class that the classifiers never saw, such as %.100q, and always count as wrong.", len(strangers), len(p.truth), t.classes[int(strangers[0])])
	}
}
