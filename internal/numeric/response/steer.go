package response

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// A Steering is a correction that source rows with a response ask for.
type Steering struct {
	Correction Correction
	// Coupled is set if each feature was first matched to the target rows of like responses.
	Coupled bool
	rows    int
}

func (s Steering) String() string {
	if s.Coupled {
		return fmt.Sprintf("%d source responses set each feature's gain and offset", s.rows)
	}
	return fmt.Sprintf("%d source responses move the rows along the direction in which the target's response rises", s.rows)
}

// Steer returns the correction that lowers the error on mapped rows, in order of time, whose responses are y.
// It reports false if none has a usable response, or if in cross-validation the rows are better as they are.
// Once the reference has lapsed, only a bias and a gain are corrected, and only if its season cannot explain them.
func (t *Target) Steer(images *mat.Dense, y []float64, lapsed bool) (Steering, bool) {
	y = t.standardResponses(y)
	known := vec.Where(len(y), func(i int) bool { return !math.IsNaN(y[i]) && !t.isCode(y[i], y) })
	if len(known) == 0 {
		return Steering{}, false
	}
	z, y := vec.PickRows(t.standardise(images), known), vec.Pick(y, known)
	chosen := stepAlone
	if lapsed {
		chosen = biasAndGain
	}
	if len(y) >= minValidatedRows {
		if chosen = t.validate(z, y, chosen); chosen == unsteered {
			return Steering{}, false
		}
	}
	c := t.fit(chosen, z, y)
	if steps := vec.Minus(t.linear(c.apply(z)), t.linear(z)); lapsed && floats.Norm(steps, 2) < t.worstSeason(len(y))*math.Sqrt(float64(len(y))) {
		return Steering{}, false
	}
	return Steering{Correction: t.raw(c), Coupled: chosen >= coupledAndStepped, rows: len(y)}, true
}

// A recipe is a way to fit a correction.
type recipe int

const (
	unsteered         recipe = iota
	biasAndGain              // a step that depends on the prediction alone, which is all that carries over to another season
	stepAlone                // a step that depends on the features too
	coupledAndStepped        // that step, after each feature's gain and offset
	coupledAlone             // those without a step, which could move a sound feature to make up for the others
)

func (t *Target) fit(r recipe, z *mat.Dense, y []float64) Correction {
	c := identity(len(t.mean))
	if r >= coupledAndStepped {
		c = t.couple(z, y)
	}
	if r == coupledAlone {
		return c
	}
	return t.removeError(c, z, y, r != biasAndGain)
}

// validate returns the recipe that does best in cross-validation, from the simplest on, among those that do the forest no harm.
func (t *Target) validate(z *mat.Dense, y []float64, simplest recipe) (chosen recipe) {
	tried := []recipe{simplest, coupledAndStepped, coupledAlone}
	if simplest == biasAndGain {
		tried = tried[:1]
	}
	best, forestAsIs := capped(t.losses(z, y)), t.forestLosses(z, y)
	for _, r := range tried {
		images, margin := t.crossValidate(r, z, y), 0.0
		if r != simplest {
			margin = significantZ
		}
		if losses := capped(t.losses(images, y)); Worse(best, losses) >= margin && Worse(t.forestLosses(images, y), forestAsIs) <= vetoZ {
			chosen, best = r, losses
		}
	}
	return chosen
}

func (t *Target) forestLosses(z *mat.Dense, y []float64) []float64 {
	return capped(vec.Each(vec.Minus(t.forest().Predict(z), y), square))
}

// worstSeason returns the linear model's largest mean error on so many rows of the target that follow each other, or on one of its periods if that is shorter.
func (t *Target) worstSeason(rows int) (worst float64) {
	rows = min(rows, len(t.history)/periods)
	for stretch := range slices.Chunk(t.history, rows) {
		worst = max(worst, math.Abs(floats.Sum(stretch))/float64(rows))
	}
	return worst
}

// isCode reports whether one of some responses repeats outside the target's range, as −1 for a failed reading does.
func (t *Target) isCode(response float64, all []float64) bool {
	outside := response < t.ordered[0]-codeMargin || response > t.ordered[len(t.ordered)-1]+codeMargin
	return outside && floats.Count(func(y float64) bool { return y == response }, all) >= codeRepeats
}

// Lapsed reports whether a reference has been gone for longer than it was there, by the numbers of its first and last rows and of the newest row.
func Lapsed(first, last, now float64) bool { return now-last > max(last-first, leastStay) }

// Worse returns by how many standard errors the losses a exceed the losses b of the same rows.
func Worse(a, b []float64) float64 {
	excess := vec.Minus(a, b)
	return floats.Sum(excess) / max(floats.Norm(excess, 2), math.SmallestNonzeroFloat64)
}

func capped(losses []float64) []float64 {
	return vec.Each(losses, func(loss float64) float64 { return min(loss, maxLoss) })
}

// crossValidate returns each row's image under a correction that was fitted without its stretch of rows. Its neighbours in time would give it away.
func (t *Target) crossValidate(r recipe, z *mat.Dense, y []float64) *mat.Dense {
	n, images := len(y), mat.DenseCopyOf(z)
	for fold := range folds {
		others := vec.Where(n, func(i int) bool { return i*folds/n != fold })
		c := t.fit(r, vec.PickRows(z, others), vec.Pick(y, others))
		for _, i := range vec.Where(n, func(i int) bool { return i*folds/n == fold }) {
			images.SetRow(i, c.ApplyOne(z.RawRowView(i)))
		}
	}
	return images
}

// couple pairs each row with the anchors of the nearest responses, and gives each feature the mean and deviation of the partners.
// A feature that the response says little of may differ from them by its season, so only a difference beyond that is corrected.
func (t *Target) couple(z *mat.Dense, y []float64) Correction {
	anchors := len(t.ordered)
	width, weights := min(partners, anchors/2), make([]float64, anchors)
	for _, response := range y {
		at, _ := slices.BinarySearch(t.ordered, response)
		floats.AddConst(1, weights[max(0, min(at-width/2, anchors-width)):][:width])
	}
	from, scale := columnMoments(z)
	to, column := make([]float64, len(from)), make([]float64, anchors)
	w := Window{z, float64(len(y)) / inflation(vec.Minus(y, slices.Repeat([]float64{stat.Mean(y, nil)}, len(y))))}
	for f, variance := range scale {
		mat.Col(column, f, t.anchors)
		// Anchors that follow each other have about the same response, so they differ by what it does not explain.
		unexplained := square(floats.Distance(column[1:], column[:anchors-1], 2)) / float64(2*anchors)
		beyondSeason := func(difference float64, s *spread) bool {
			return math.Abs(difference) > decisiveZ*math.Sqrt(unexplained*w.expected(s))
		}
		var want float64
		if to[f], want = stat.PopMeanVariance(column, weights); !beyondSeason(from[f]-to[f], t.levels) {
			to[f] = from[f]
		}
		if scale[f] = math.Log(variance/want) / 2; min(variance, want) <= stuckVariance || w.Effective < minGainRows || !beyondSeason(scale[f], t.scales) {
			scale[f] = 0
		}
	}
	_, own := t.profile(z)
	t.spareQuietSpells(scale, own)
	return diagonal(from, scale, to)
}

// removeError follows a diagonal map by a step along the target's direction, of the size of the error that is
// expected of each row. That is a regression of the errors on a constant, the prediction and, if byFeature and less freely, the features.
func (t *Target) removeError(c Correction, z *mat.Dense, y []float64, byFeature bool) Correction {
	z = c.apply(z)
	n, d := z.Dims()
	predicted, residuals := t.linear(z), t.errors(z, y)
	terms := 1
	if d <= maxDense {
		terms += 1 + d
	}
	constant, gain, feature := math.Sqrt(priorError), math.Sqrt(priorError), math.Sqrt(priorError/2/float64(d))
	if !byFeature {
		feature = 0
	}
	design := mat.NewDense(n, terms, nil)
	for i := range n {
		row := design.RawRowView(i)
		if row[0] = constant; terms > 1 {
			row[1] = gain * predicted[i]
			floats.ScaleTo(row[2:], feature, z.RawRowView(i))
		}
	}
	fitted := robustFit(design, residuals, t.noise)
	step := constant * fitted[0]
	if terms > 1 {
		c.weights, c.direction = floats.ScaleTo(make([]float64, d), feature, fitted[2:]), t.direction
		simd.AddScaled(c.weights, gain*fitted[1], t.weights)
		step += simd.Dot(c.weights, c.Offset)
		floats.Mul(c.weights, c.Gains)
	}
	c.Offset = floats.AddScaledTo(make([]float64, d), c.Offset, step, t.direction)
	return c
}
