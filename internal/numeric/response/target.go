// Package response calibrates features for a model that predicts a number.
//
// Such a stream is seldom a fair sample of its target: seasons and sites really differ, and the number
// follows them. So a [Target] tells a fault of the sensors from a change of the world, and where
// some source rows have the true number, it fits a correction to those.
//
// The rehearsal. The target is cut into its devices, if four have 32 rows, and otherwise into eight periods. Each is
// given the moments of the whole. If they differ by more than sampling, and that does not lower a linear model's error,
// the map is cautious. It is also cautious if the source's rows come in runs, or have moved as the world does. Otherwise
// the source is a fair sample, and the usual rules apply, transport included. Setting learn.prior, learn.pull or
// learn.map asks for the usual rules for the shared map.
//
// The diagnosis. A cautious map explains the recent rows' mean as a sum of three parts, and takes away the last two. It
// treats their log deviations likewise.
//
//   - The world: It moves the features together, with the covariance of the target's rows, and about as far as the
//     target's own periods or devices differ
//   - Drift: It moves every feature independently, by a size that is estimated
//   - Faults: Up to three features move alone, by any size
//
// The account with the highest marginal likelihood wins, and the sensors start at long odds against. Since the world is
// allowed for, the map is never held. A feature that is no quieter than in some spell of the target is amplified by at
// most 1.3, as it may only be at rest. When the newest 256 rows differ from the earlier ones by drift or a fault, the
// earlier ones are dropped.
//
// Steering. Source rows with a response correct the map further. Two models are frozen on the target: nearest neighbours,
// and a linear one that is corrected by its misfit on those neighbours, since a curve in the truth is no error of the
// sensors. Both judge a correction. A Bayesian regression predicts the second's error on each mapped row, and the row is
// moved by that much along the direction in which the target's response rises. This starts from one response. From 16,
// cross-validation also tries coupling each row with target rows of like response, which sets each feature's offset and,
// from 32 effective rows, its gain, with and without that step. It drops a correction that does not help, or that does
// harm to a third model, a small forest. In a split, a row pays for a partner with another response. Odd wrong responses
// count for little. Error codes are ignored: a value some 20 deviations off, or one that repeats outside the target's
// range.
//
// A sample of 256 responses is kept, and 128 for each key. They serve until the sensors change, however long ago the
// reference left. Once it has been gone for longer than it stayed, only the prediction's bias and gain are corrected, and
// only if that is more than the mean error on any stretch of as many rows in the target.
package response

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/predict"
	"github.com/otstream/otstream/internal/numeric/simd"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// A Target is what the rows that a model was trained on show of the world. It never changes, and is safe for concurrent use.
//
// Its exported methods take raw values. Within, features and responses have a mean of 0 and a deviation of 1.
type Target struct {
	mean, unit   []float64
	centre, span float64 // the mean and the deviation of the response
	low, high    float64 // a response outside these is an error code

	// levels is how the mean of a group of rows varies, and scales how the logarithms of its deviations do.
	levels, scales *spread
	variance       []float64 // 1, or 0 for a constant feature
	// quietest is the least logarithm of each feature's deviation over a spell of a group's rows.
	quietest []float64

	// weights are those of a linear model, and noise is the variance that it leaves. direction is how the
	// features move, on average, as its prediction rises by 1.
	weights, direction []float64
	noise              float64
	// anchors are some rows in the order of their responses, which are ordered.
	anchors *mat.Dense
	ordered []float64
	// points are the same rows in random order, ofPoints their responses, and misfits what the linear model leaves of those.
	points            simd.Points
	ofPoints, misfits []float64
	// history is what it leaves of every response, in order of time.
	history []float64
	// forest is grown on the anchors when it is first needed. It leans on a few features, where the other models use them all.
	forest func() predict.Forest

	rehearsal Rehearsal
}

// Numbers reads the responses of some rows, with NaN for an unknown one.
func Numbers(labels []string) []float64 {
	y := make([]float64, len(labels))
	for i, label := range labels {
		number, known := predict.Number(label)
		if y[i] = number; !known {
			y[i] = math.NaN()
		}
	}
	return y
}

// NewTarget describes finite rows in order of time. y has NaN for an unknown response, and keys is
// nil or names each row's device. It returns nil for under MinRows rows.
func NewTarget(x *mat.Dense, y []float64, keys []string) *Target {
	if len(y) < MinRows {
		return nil
	}
	t := new(Target)
	known := t.setResponse(y)
	t.mean, t.unit = columnMoments(x)
	t.variance = make([]float64, len(t.mean))
	for f, variance := range t.unit {
		if t.unit[f] = max(1, math.Abs(t.mean[f])); variance > 0 {
			t.unit[f], t.variance[f] = math.Sqrt(variance), 1
		}
	}
	if !simd.Finite(t.unit) {
		return nil
	}
	z, responses := t.standardise(x), t.standardResponses(y)
	groups, kind := groupsOf(len(y), keys)
	t.describeSpread(z, groups)
	if known != nil {
		t.fitModels(vec.PickRows(z, known), vec.Pick(responses, known))
	}
	t.rehearsal = t.rehearse(z, responses, groups, kind)
	return t
}

// setResponse takes the response's moments, less error codes, and returns the rows that it took them from, or nil if they are too few.
func (t *Target) setResponse(y []float64) []int {
	t.low, t.high = predict.Plausible(y)
	known := vec.Where(len(y), func(i int) bool { return t.low <= y[i] && y[i] <= t.high })
	if t.centre, t.span = stat.PopMeanStdDev(vec.Pick(y, known), nil); len(known) < MinRows || !(t.span > 0 && t.span < math.Inf(1)) {
		t.low, t.high = math.NaN(), math.NaN()
		return nil
	}
	return known
}

// HasResponses reports whether the target has enough to be steered toward. If not, every response counts as unknown.
func (t *Target) HasResponses() bool { return t.anchors != nil }

// Standard returns a response in the target's deviations from its mean, or NaN if it is unknown or too far off to be true.
func (t *Target) Standard(y float64) float64 {
	if !(t.low <= y && y <= t.high) {
		return math.NaN()
	}
	return (y - t.centre) / t.span
}

func (t *Target) standardResponses(y []float64) []float64 { return vec.Each(y, t.Standard) }

func (t *Target) standardise(x *mat.Dense) *mat.Dense {
	z := mat.DenseCopyOf(x)
	z.Apply(func(_, f int, v float64) float64 { return max(-farthest, min(farthest, (v-t.mean[f])/t.unit[f])) }, z)
	return z
}

// groupsOf cuts n rows into their devices or, where those are too few, into periods.
func groupsOf(n int, keys []string) (groups [][]int, kind string) {
	place := map[string]int{}
	for i, key := range keys {
		if _, met := place[key]; !met {
			place[key], groups = len(groups), append(groups, nil)
		}
		groups[place[key]] = append(groups[place[key]], i)
	}
	if groups = slices.DeleteFunc(groups, func(rows []int) bool { return len(rows) < minGroupRows }); len(groups) >= minDevices {
		return groups, "devices"
	}
	return slices.Collect(slices.Chunk(numbers(n), (n+periods-1)/periods)), "periods"
}

func (t *Target) describeSpread(z *mat.Dense, groups [][]int) {
	var levels, scales [][]float64
	t.quietest = make([]float64, len(t.mean))
	for _, rows := range groups {
		for spells := max(1, len(rows)/spellRows); spells > 0; spells-- {
			_, variances := columnMoments(vec.PickRows(z, rows[(spells-1)*spellRows:min(len(rows), spells*spellRows)]))
			for f, variance := range variances {
				t.quietest[f] = min(t.quietest[f], math.Log(max(variance, stuckVariance))/2)
			}
		}
		level, scale := t.profile(vec.PickRows(z, rows))
		levels, scales = append(levels, level), append(scales, scale)
	}
	// The logarithm of a deviation varies as half the mean square does.
	halfSquares := mat.DenseCopyOf(z)
	halfSquares.Apply(func(_, f int, v float64) float64 { return (v*v - t.variance[f]) / 2 }, z)
	t.levels, t.scales = newSpread(z, levels, faultOffset), newSpread(halfSquares, scales, faultLogGain)
}

// profile returns the mean of standardised rows, and the logarithm of each deviation over the target's.
// The second is 0 for a feature that is constant on either side, which shows no gain.
func (t *Target) profile(z *mat.Dense) (level, scale []float64) {
	level, scale = columnMoments(z)
	for f, variance := range scale {
		if scale[f] = 0; min(variance, t.variance[f]) > stuckVariance {
			scale[f] = math.Log(variance) / 2
		}
	}
	return level, scale
}

// spareQuietSpells bounds the logarithms of gains that are to be undone, given those of the rows' deviations. A feature that is no
// quieter than it has been in the target may only be at rest, and to amplify it would throw its next excursion far off.
func (t *Target) spareQuietSpells(gains, scale []float64) {
	for f, gain := range gains {
		gains[f] = max(gain, min(0, scale[f]-t.quietest[f])-freeAmplification)
	}
}

// fitModels freezes a linear model and nearest neighbours on the rows.
func (t *Target) fitModels(z *mat.Dense, y []float64) {
	n, d := z.Dims()
	order := numbers(n)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(y[a], y[b]) })
	order = thin(order, maxAnchors)
	t.anchors, t.ordered = vec.PickRows(z, order), vec.Pick(y, order)
	t.forest = sync.OnceValue(func() predict.Forest {
		return predict.NewForest(predict.Training{X: t.anchors, Y: t.ordered, Greedy: true}, trees, 1)
	})
	// Of neighbours that tie, the first are taken, so their order must say nothing of the response.
	mixed := rand.New(rand.NewPCG(1, 0)).Perm(len(order))
	t.points.Set(vec.PickRows(t.anchors, mixed))
	t.ofPoints = vec.Pick(t.ordered, mixed)

	t.weights, t.direction = t.ridge(z, y), make([]float64, d)
	predicted := t.linear(z)
	t.history = vec.Minus(y, predicted)
	t.noise, t.misfits = max(minNoise, stat.PopVariance(t.history, nil)), vec.Pick(vec.Pick(t.history, order), mixed)
	floats.AddConst(-stat.Mean(predicted, nil), predicted)
	for i, p := range predicted {
		simd.AddScaled(t.direction, p, z.RawRowView(i))
	}
	floats.Scale(1/max(floats.Dot(predicted, predicted), minExplained*float64(n)), t.direction)
}

// ridge returns the weights of a ridge regression along the principal axes.
func (t *Target) ridge(z *mat.Dense, y []float64) []float64 {
	n, d := z.Dims()
	axes := t.levels.axes
	scores := mat.NewDense(n, count(axes), nil)
	simd.MulTransB(scores, z, axes)
	centre, _ := columnMoments(scores)
	scores.Apply(func(_, k int, v float64) float64 { return v - centre[k] }, scores)
	weights := make([]float64, d)
	for k, weight := range newRegression(scores, y).solve(linearRidge*float64(n) + float64(count(axes))/4) {
		simd.AddScaled(weights, weight, axes.RawRowView(k))
	}
	return weights
}

// errors returns each response less the local model's prediction.
func (t *Target) errors(z *mat.Dense, y []float64) []float64 {
	local, _ := t.predict(z)
	return vec.Minus(y, local)
}

func (t *Target) linear(z *mat.Dense) []float64 {
	predicted := make([]float64, count(z))
	for i := range predicted {
		predicted[i] = simd.Dot(z.RawRowView(i), t.weights)
	}
	return predicted
}

// predict returns the predictions of the two frozen models. near is the mean response of the nearest anchors. local is the
// linear model's, corrected by its mean misfit on them: where the truth curves, that misfit is no error of the sensors.
func (t *Target) predict(z *mat.Dense) (local, near []float64) {
	const block = 64
	n, d := z.Dims()
	k := min(neighbourCount, len(t.ordered)/4)
	local, near = t.linear(z), make([]float64, n)
	zeros := make([]float64, len(t.ordered))
	space := make([]float64, min(n, block)*len(zeros))
	for start := 0; start < n; start += block {
		rows := min(block, n-start)
		squared := mat.NewDense(rows, len(zeros), space[:rows*len(zeros)])
		t.points.SquaredDistances(squared, z.Slice(start, start+rows, 0, d).(*mat.Dense))
		for i := range rows {
			for range k {
				_, j := simd.Least(squared.RawRowView(i), zeros, math.Inf(1))
				squared.Set(i, max(0, j), math.Inf(1))
				local[start+i] += t.misfits[max(0, j)] / float64(k)
				near[start+i] += t.ofPoints[max(0, j)] / float64(k)
			}
		}
	}
	return local, near
}

// losses returns each row's squared error, as the mean of those of the two models. Either alone would reward a map that suits only its kind.
func (t *Target) losses(z *mat.Dense, y []float64) []float64 {
	losses, near := t.predict(z)
	for i, local := range losses {
		losses[i] = (square(local-y[i]) + square(near[i]-y[i])) / 2
	}
	return losses
}

// Losses returns the squared error on each row of models that are frozen on the target, or NaN where y is of no use.
func (t *Target) Losses(x *mat.Dense, y []float64) []float64 {
	if !t.HasResponses() {
		return t.standardResponses(y)
	}
	losses := t.losses(t.standardise(x), t.standardResponses(y))
	floats.Scale(square(t.span), losses)
	return losses
}
