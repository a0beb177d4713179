package ot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/vec"
)

// labelledRows is some of one side's rows.
type labelledRows struct {
	all    *mat.Dense
	masses []float64 // of all
	labels []string  // of all
	at     []int
}

// shuffledRows returns the rows that carry mass, in a random order.
func shuffledRows(name string, rows *mat.Dense, weights []float64, labels []string, rng *rand.Rand) (labelledRows, error) {
	if err := requireFinite("the "+name, rows); err != nil {
		return labelledRows{}, err
	}
	n, _ := rows.Dims()
	if labels == nil {
		labels = make([]string, n)
	}
	if len(labels) != n {
		return labelledRows{}, fmt.Errorf("the %s has %d labels for %d rows", name, len(labels), n)
	}
	masses, err := unitMasses(name, weights, n)
	at, _ := positives(masses)
	rng.Shuffle(len(at), func(a, b int) { at[a], at[b] = at[b], at[a] })
	return labelledRows{rows, masses, labels, at}, err
}

func (r labelledRows) matrix() *mat.Dense { return vec.PickRows(r.all, r.at) }

func (r labelledRows) weights() []float64 {
	weights := make([]float64, len(r.at))
	for k, i := range r.at {
		weights[k] = r.masses[i]
	}
	return weights
}

func (r labelledRows) first(n int) labelledRows {
	r.at = r.at[:min(n, len(r.at))]
	return r
}

func (r labelledRows) known() labelledRows {
	r.at = slices.DeleteFunc(slices.Clone(r.at), func(i int) bool { return r.labels[i] == "" })
	return r
}

// halves deals out each class's rows in turn, and the unlabelled ones likewise.
// It also counts the classes that reach both halves.
func (r labelledRows) halves() (a, b labelledRows, classes int) {
	var hands [2][]int
	dealt := map[string]int{}
	for _, i := range r.at {
		turn := dealt[r.labels[i]]
		hands[turn%2] = append(hands[turn%2], i)
		dealt[r.labels[i]]++
		if turn == 1 && r.labels[i] != "" {
			classes++
		}
	}
	a, b = r, r
	a.at, b.at = hands[0], hands[1]
	return a, b, classes
}

// accuracy is the share of the labelled rows' mass whose guess is right.
func (r labelledRows) accuracy(guesses []string) float64 {
	var right, total float64
	for k, i := range r.at {
		total += r.masses[i]
		if guesses[k] == r.labels[i] {
			right += r.masses[i]
		}
	}
	return right / total
}

// circle is the rows of one search. Home is the side whose labels travel.
type circle struct {
	there, back  *jointData // source to target, and target to source
	homeIsSource bool
	sent, judged labelledRows // the labelled rows of home's two halves
	away         labelledRows
	witnesses    labelledRows // away's own labelled rows, if any
}

func (c Circular) newCircle(ctx context.Context, s Samples, sourceLabels, targetLabels []string) (*circle, error) {
	rng, limit := rand.New(rand.NewPCG(c.Seed, 0)), cmp.Or(c.MaxRows, 200)
	source, sourceErr := shuffledRows("source", s.Source, s.SourceWeights, sourceLabels, rng)
	target, targetErr := shuffledRows("target", s.Target, s.TargetWeights, targetLabels, rng)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return nil, err
	}
	if err := checkCost(s); err != nil {
		return nil, err
	}
	home, away := source, target
	round := &circle{homeIsSource: len(source.known().at) >= len(target.known().at)}
	if !round.homeIsSource {
		home, away = target, source
	}
	a, b, classes := home.halves()
	if classes < 2 {
		return nil, ErrTooFewLabels
	}
	round.sent, round.judged = a.known().first(limit), b.known().first(limit)
	round.away, round.witnesses = away.first(limit), away.known().first(limit)

	prepare := func(source, target labelledRows, reversed bool) (*jointData, error) {
		part := Samples{Source: source.matrix(), Target: target.matrix(), SourceWeights: source.weights(), TargetWeights: target.weights()}
		if s.Cost != nil {
			part.Cost = mat.NewDense(len(source.at), len(target.at), nil)
			part.Cost.Apply(func(i, j int, _ float64) float64 { return s.Cost.At(source.at[i], target.at[j]) }, part.Cost)
		}
		if reversed {
			part = part.reversed()
		}
		return c.Joint.prepare(ctx, part)
	}
	var thereErr, backErr error
	if round.homeIsSource {
		round.there, thereErr = prepare(a.first(limit), round.away, false)
		round.back, backErr = prepare(b.first(limit), round.away, true)
	} else {
		round.there, thereErr = prepare(round.away, a.first(limit), false)
		round.back, backErr = prepare(round.away, b.first(limit), true)
	}
	return round, cmp.Or(thereErr, backErr)
}

func (s Samples) reversed() Samples {
	r := Samples{Source: s.Target, Target: s.Source, SourceWeights: s.TargetWeights, TargetWeights: s.SourceWeights}
	if s.Cost != nil {
		r.Cost = mat.DenseCopyOf(s.Cost.T())
	}
	return r
}

func (c *circle) score(ctx context.Context, forward, reverse Joint) (float64, error) {
	there, err := c.there.fit(ctx, forward)
	if err != nil {
		return 0, err
	}
	back, err := c.back.fit(ctx, reverse)
	if err != nil {
		return 0, err
	}
	labels := make([]string, len(c.sent.at))
	for k, i := range c.sent.at {
		labels[k] = c.sent.labels[i]
	}
	guesses := passLabels(labels, c.sent, c.away, there.Map, c.homeIsSource)
	score := c.judged.accuracy(passLabels(guesses, c.away, c.judged, back.Map, c.homeIsSource))
	if len(c.witnesses.at) > 0 {
		score = (score + c.witnesses.accuracy(passLabels(labels, c.sent, c.witnesses, there.Map, c.homeIsSource))) / 2
	}
	return score, nil
}

// passLabels gives each taker the label of its nearest giver, once t has mapped
// the givers or else the takers.
func passLabels(labels []string, givers, takers labelledRows, t Map, mapGivers bool) []string {
	from, to := givers.matrix(), takers.matrix()
	if mapGivers {
		from = imagesUnder(t, from)
	} else {
		to = imagesUnder(t, to)
	}
	distances := mat.NewDense(len(takers.at), len(givers.at), nil)
	SquaredDistancesTo(distances, to, from)
	taken := make([]string, len(takers.at))
	for k := range taken {
		taken[k] = labels[floats.MinIdx(distances.RawRowView(k))]
	}
	return taken
}

func imagesUnder(t Map, x *mat.Dense) *mat.Dense {
	_, out := t.Dims()
	images := mat.NewDense(x.RawMatrix().Rows, out, nil)
	t.ApplyTo(images, x)
	return images
}
