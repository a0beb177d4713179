package evaluate

import (
	"context"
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

// A judge treats source rows in the three ways, and scores them.
type judge struct {
	model   *codec.Model
	task    task
	command Command
	seed    uint64

	source, target baseline.Scale
	// keys has the scales of the keys that are z-scored on their own.
	keys map[string]baseline.Scale
	// models is nil if nothing can be scored.
	models []downstream
	limit  int
	random *rand.Rand
}

// A sample is the rows that were drawn from a file.
type sample struct {
	minibatch.Rows
	outliers outliers
	// aside marks the rows that an RMSE leaves out. It is nil for classes, where they may be a rare one.
	aside []bool
	// order has the rows that may be used, shuffled, so that its start is an even draw.
	order []int
}

// measure fills in all but the report's names and counts of the files. byKey is a draw
// of the source for the keys' figures, and has no rows if the source has no keys.
func (r *Report) measure(ctx context.Context, model *codec.Model, sourceRows, byKeyRows, targetRows minibatch.Rows, o Options) error {
	names := model.Features.Names()
	j := judge{
		model: model, task: task{measure: o.measure(), index: map[string]int{}}, command: o.Predict, seed: o.Seed,
		limit: min(mostRows, max(mostWideRows, mostValues/len(names))), random: rand.New(rand.NewPCG(o.Seed, 1)),
	}
	var fair []int
	fair, r.HeldOut = holdout.Select(sourceRows.X, model.Notes[holdout.NoteKey])
	source, target := j.sample(sourceRows, fair), j.sample(targetRows, indices(targetRows.X.RawMatrix().Rows))
	r.countOutliers(&r.Source, source.X, source.outliers, names)
	r.countOutliers(&r.Target, target.X, target.outliers, names)
	j.source, j.target = source.scale(indices(len(source.outliers))), target.scale(indices(len(target.outliers)))
	for f, name := range names {
		if !finite(j.source.Mean[f] + j.source.Spread[f] + j.target.Mean[f] + j.target.Spread[f]) {
			return namesAsTyped{fmt.Errorf("feature %q has values too large to square (if they mark missing values, give --missing-value)", name)}
		}
	}
	var byKey sample
	if byKeyRows.X != nil {
		if fair = indices(len(byKeyRows.Keys)); r.HeldOut == holdout.Withheld {
			_, fair = holdout.Split(byKeyRows.X, holdout.Share(model.Notes[holdout.NoteKey]))
		}
		byKey = j.sample(byKeyRows, fair)
		if j.keys = keyScales(byKey); j.task.measure == RMSE {
			byKey.setAside(target)
		}
	}

	shown, references := first(source.outliers.without(source.order), j.limit), first(target.outliers.without(target.order), j.limit)
	if r.Source.Used, r.Target.Used = len(shown), len(references); min(len(shown), len(references)) < leastRows {
		return fmt.Errorf("%d source rows and %d target rows are there to evaluate on, and each side needs %d", len(shown), len(references), leastRows)
	}
	treated, err := j.treat(holdout.Pick(source.Rows, shown))
	if err != nil {
		return err
	}
	r.picture = picture{scale: j.target, source: j.standardise(treated), target: j.target.Standardise(holdout.Pick(target.Rows, references).X)}
	r.Distance = newEnergy(r.picture.target).compare(r.picture.source)
	r.Features = compareFeatures(names, r.picture.source, r.picture.target)

	if err := r.scoreModels(ctx, &j, source, target, shown); err != nil {
		return err
	}
	if byKey.X != nil {
		if r.Keys, err = j.judgeKeys(byKey, r.picture.target); err != nil {
			return err
		}
	}
	r.conclude()
	return nil
}

func (j *judge) sample(rows minibatch.Rows, usable []int) sample {
	return sample{Rows: rows, outliers: findOutliers(rows, nil), order: j.shuffled(usable)}
}

// scale measures some rows, without their outliers.
func (s sample) scale(among []int) baseline.Scale {
	if among = s.outliers.without(among); len(among) == len(s.outliers) {
		return baseline.Measure(s.X)
	}
	return baseline.Measure(holdout.Pick(s.Rows, among).X)
}

func (j *judge) shuffled(rows []int) []int {
	j.random.Shuffle(len(rows), func(a, b int) { rows[a], rows[b] = rows[b], rows[a] })
	return rows
}

// first returns the start of a random order, sorted, since margins need the rows in the order of the file.
func first(order []int, limit int) []int {
	return slices.Sorted(slices.Values(order[:min(len(order), limit)]))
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

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
