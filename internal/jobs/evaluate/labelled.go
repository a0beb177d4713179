package evaluate

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/jobs/holdout"
	"github.com/otstream/otstream/internal/numeric/predict"
	"github.com/otstream/otstream/internal/numeric/response"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// scoreModels fills in the figures that need labels or responses, and gives the judge
// its models, if the rows allow. shown are the source rows of the picture.
func (r *Report) scoreModels(ctx context.Context, j *judge, source, target sample, shown []int) error {
	t, own := &j.task, len(j.command.Words) > 0
	if t.measure == RMSE {
		source.Labels, target.Labels = r.withoutCodes(r.Source, source.Labels), r.withoutCodes(r.Target, target.Labels)
		r.warnOfText(r.Source, source.Labels)
		r.warnOfText(r.Target, target.Labels)
	}
	tests, references := t.labelled(source, source.order), t.labelled(target, target.order)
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

	drawn := t.draw(source, tests, j.limit)
	p, err := j.predictAll(source.Rows, drawn)
	if err != nil {
		return err
	}
	// The extra rows of rare classes count only for recall.
	r.Measure, r.Models = t.measure, t.score(p.of(placesIn(drawn, first(tests, j.limit))))
	if score.Comparison = r.Models[0].Comparison; t.measure == RMSE {
		r.RMSE = score
		return nil
	}
	r.Accuracy, r.Classes = score, t.recalls(p)
	r.warnOfStrangers(t, p, own)
	r.picture.markMistakes(p, placesIn(drawn, shown))
	return nil
}

// labelled returns the given rows that can be scored. A few outliers would decide an RMSE,
// but not an accuracy, where they may be a rare class.
func (t *task) labelled(s sample, among []int) []int {
	return slices.DeleteFunc(slices.Clone(among), func(i int) bool {
		if s.Labels == nil || s.Labels[i] == "" {
			return true
		}
		return t.measure == RMSE && (!isResponse(s.Labels[i]) || s.outliers[i] != usual)
	})
}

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

// withoutCodes returns responses with those that are error codes made unknown, since a few would decide an RMSE.
func (r *Report) withoutCodes(side Side, responses []string) []string {
	y, kept := response.Numbers(responses), slices.Clone(responses)
	low, high := predict.Plausible(y)
	var codes []string
	for i, v := range y {
		if (v < low || v > high) && isResponse(kept[i]) {
			codes, kept[i] = append(codes, kept[i]), ""
		}
	}
	if codes != nil {
		r.warn("%d rows of %s have a response as far off as an error code, such as %s, and count as unlabelled.", len(codes), side.Name, codes[0])
	}
	return kept
}

// warnOfStrangers tells of classes that can never be right.
func (r *Report) warnOfStrangers(t *task, p predictions, own bool) {
	if own {
		known := func(y float64) bool { return int(y) < t.known || slices.Contains(p.truth, y) }
		if said := p.models[0].said[mapped]; !slices.ContainsFunc(said, known) {
			r.warn("None of the predictions is a class of the files: --predict prints %.100q, where they have %.100q.", t.classes[int(said[0])], t.classes[int(p.truth[0])])
		}
		return
	}
	strangers := slices.DeleteFunc(slices.Clone(p.truth), func(y float64) bool { return int(y) < t.known })
	if len(strangers) > 0 {
		r.warn("%d of %d labelled source rows have a class that the classifiers never saw, such as %.100q, and always count as wrong.", len(strangers), len(p.truth), t.classes[int(strangers[0])])
	}
}
