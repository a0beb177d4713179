package evaluate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

const (
	// One imagined win and one loss keep a handful of rows from deciding.
	imagined = 2
	// leastRMSE is a difference too small to matter, as a share of the RMSE.
	leastRMSE = 0.01
	// mostResponse keeps the variance of squared errors finite.
	mostResponse = 1e50
	// beyondChance is the z-value that beats a guess. It is one-sided at 0.5%, as up to nine figures get the test.
	beyondChance = 2.58
	// The forest is scored in parts too, to stand for any forest of scikit-learn's default size.
	partTrees, usualTrees = 20, 100.0
)

// score gives each model's figures, and its own outcome.
func (t *task) score(p predictions) []Model {
	models := make([]Model, len(p.models))
	for m, a := range p.models {
		var losses [treatments][]float64
		models[m].Name = a.name
		for k, predicted := range a.said {
			losses[k] = t.losses(p.truth, predicted)
			guess := t.guessLosses(p.truth, predicted)
			models[m].beatsGuess[k] = t.clearlyLower(losses[k], guess)
			if k == mapped {
				models[m].Guess = t.figure(guess)
			}
		}
		models[m].Comparison = t.compare(losses)
		if len(a.parts) > 0 {
			c := &models[m].Comparison
			c.OverUnadapted.Margin = math.Hypot(c.OverUnadapted.Margin, t.seedMargin(p.truth, a.parts, unadapted))
			c.OverZScore.Margin = math.Hypot(c.OverZScore.Margin, t.seedMargin(p.truth, a.parts, zScored))
		}
		models[m].Outcome = decide(t.measure, models[m:m+1])
	}
	return models
}

// seedMargin returns half the width of a 95% interval for the gain over a treatment that a forest of
// usualTrees and another seed would have. On drifted rows the votes are close, and whole clusters flip.
func (t *task) seedMargin(truth []float64, parts []answers, treatment int) float64 {
	var gains []float64
	for _, part := range parts {
		gains = append(gains, t.figure(t.losses(truth, part.said[mapped]))-t.figure(t.losses(truth, part.said[treatment])))
	}
	return studentT(len(parts)) * math.Sqrt(max(0, stat.Variance(gains, nil))*(1/float64(len(parts))+partTrees/usualTrees))
}

// losses returns each row's squared error, or 1 for a wrong class.
func (t *task) losses(truth, predicted []float64) []float64 {
	losses := make([]float64, len(truth))
	for i, y := range truth {
		if t.measure == RMSE {
			losses[i] = (predicted[i] - y) * (predicted[i] - y)
		} else if predicted[i] != y {
			losses[i] = 1
		}
	}
	return losses
}

// figure returns the RMSE or the accuracy.
func (t *task) figure(losses []float64) float64 {
	if t.measure == RMSE {
		return math.Sqrt(stat.Mean(losses, nil))
	}
	return (float64(len(losses)) - floats.Sum(losses)) / float64(len(losses))
}

// guessLosses returns each row's expected loss under a guess that does not look at it. For a response that is the
// target's mean. For a class it is the model's own answers in random order, as in Cohen's kappa. No answers
// beat that on rows that are nearly all of one class, so there the guess is any class alike.
func (t *task) guessLosses(truth, predicted []float64) []float64 {
	if t.measure == RMSE {
		return t.losses(truth, slices.Repeat([]float64{t.mean}, len(truth)))
	}
	n := float64(len(truth))
	have, said := make([]float64, len(t.classes)), make([]float64, len(t.classes))
	for i, y := range truth {
		have[int(y)]++
		said[int(predicted[i])]++
	}
	if n-floats.Max(have) < leastRows {
		return slices.Repeat([]float64{1 - 1/float64(max(2, t.known))}, len(truth))
	}
	// The last two terms add up to 0. They make the rows' variance that of kappa's numerator.
	agreement, losses := floats.Dot(have, said)/n, make([]float64, len(truth))
	for i, y := range truth {
		losses[i] = 1 - (said[int(y)]+have[int(predicted[i])]-agreement)/n
	}
	return losses
}

// clearlyLower takes the rows as independent: a stream may have a rare class in one run, and be right on all of it.
func (t *task) clearlyLower(losses, guess []float64) bool {
	n := float64(len(losses))
	gain, variance := stat.MeanVariance(floats.SubTo(make([]float64, len(losses)), guess, losses), nil)
	if t.measure == Accuracy {
		variance += imagined / n
	}
	return gain > beyondChance*math.Sqrt(variance/n)
}

// compare takes each treatment's losses on the same rows.
func (t *task) compare(losses [treatments][]float64) Comparison {
	var figures [treatments]float64
	for k := range losses {
		figures[k] = t.figure(losses[k])
	}
	over := func(k int) Gain {
		if t.measure == Accuracy {
			return Gain{Gain: figures[mapped] - figures[k], Margin: margin(losses[mapped], losses[k], imagined)}
		}
		sum := figures[k] + figures[mapped]
		if sum == 0 {
			return Gain{}
		}
		// a − b = (a² − b²) / (a + b)
		return Gain{Gain: figures[k] - figures[mapped], Margin: max(leastRMSE*figures[k], margin(losses[mapped], losses[k], 0)/sum)}
	}
	return Comparison{Scores: scores(figures), OverUnadapted: over(unadapted), OverZScore: over(zScored)}
}
