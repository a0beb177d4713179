package evaluate

import (
	"cmp"
	"maps"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/jobs/holdout"
	"github.com/otstream/otstream/minibatch"
	"github.com/otstream/otstream/ot"
)

const (
	// leastKeyRows is the fewest that a key is judged on, and mostKeyRows the most.
	leastKeyRows, mostKeyRows = 20, 500
	// keyRowsFactor is how many times the rows of the whole's figures the keys' figures share.
	keyRowsFactor = 20
)

// Keys has the figures of each key. Their margins hold for all the keys together.
type Keys struct {
	By string `json:"by"`
	// Harmed counts the keys on which the map harms some model, and Further those without
	// labels that it moves further from the target.
	Harmed  int `json:"harmed"`
	Further int `json:"further"`
	TooFew  int `json:"too_few"`
	// Keys has the worst first.
	Keys []Key `json:"keys"`
}

// A Key is the report on one key. That of the null key has the name "".
type Key struct {
	Key     string  `json:"key"`
	Outcome Outcome `json:"outcome"`
	// Recipe is that of the key's own map, or empty if the shared one serves it.
	Recipe string `json:"recipe,omitempty"`
	// Rows counts those that Distance is measured on, and Labelled those of Models. Either is nil if they are too few.
	Rows     int `json:"rows"`
	Labelled int `json:"labelled"`
	// Accuracy or RMSE is that of the first of the Models.
	Accuracy *Comparison `json:"accuracy,omitempty"`
	RMSE     *Comparison `json:"rmse,omitempty"`
	Models   []Model     `json:"models,omitempty"`
	Distance *Comparison `json:"distance,omitempty"`
}

// worst returns the model that gains least, among those that are harmed if any is.
func (k Key) worst() Model {
	return slices.MinFunc(k.Models, func(a, b Model) int {
		return cmp.Or(trueFirst(a.harmed(), b.harmed()), cmp.Compare(a.OverUnadapted.Gain, b.OverUnadapted.Gain))
	})
}

// rank returns a key's group, from 0 for the harmed ones, and its gain over doing nothing.
func (k Key) rank() (group int, gain float64) {
	switch {
	case k.Models != nil && k.worst().harmed():
		return harmedKeys, k.worst().OverUnadapted.Gain
	case k.Models != nil:
		return labelledKeys, k.worst().OverUnadapted.Gain
	case k.Distance != nil && k.Distance.OverUnadapted.lost():
		return furtherKeys, k.Distance.OverUnadapted.Gain
	case k.Distance != nil:
		return unlabelledKeys, k.Distance.OverUnadapted.Gain
	}
	return smallKeys, 0
}

// The groups of keys, in the order in which they are listed.
const (
	harmedKeys = iota
	furtherKeys
	labelledKeys
	unlabelledKeys
	smallKeys
)

func groupByKey(keys []string, among []int) map[string][]int {
	groups := map[string][]int{}
	for _, i := range among {
		groups[keys[i]] = append(groups[keys[i]], i)
	}
	return groups
}

// keyScales measures each key that has rows enough for a z-score of its own.
func keyScales(rows sample) map[string]baseline.Scale {
	scales := map[string]baseline.Scale{}
	for key, own := range groupByKey(rows.Keys, indices(len(rows.Keys))) {
		if key != "" && len(rows.outliers.without(own)) >= leastRows {
			scales[key] = rows.scale(own)
		}
	}
	return scales
}

// keyedMap is a model's maps as one, for rows that have the given keys.
type keyedMap struct {
	ot.Map
	own  map[string]codec.KeyMap
	keys []string
}

func (m keyedMap) ApplyTo(dst, x *mat.Dense) {
	raw := mat.DenseCopyOf(x)
	m.Map.ApplyTo(dst, x)
	for i, key := range m.keys {
		if own := m.own[key].Map; own != nil {
			own.Apply(dst.RawRowView(i), raw.RawRowView(i))
		}
	}
}

// judgeKeys judges each key on those of its rows that may be used. The target is standardised.
func (j *judge) judgeKeys(rows sample, target *mat.Dense) (*Keys, error) {
	groups, names := groupByKey(rows.Keys, rows.order), slices.Sorted(maps.Keys(groupByKey(rows.Keys, indices(len(rows.Keys)))))
	near := newEnergy(holdout.Pick(minibatch.Rows{X: target}, first(j.shuffled(indices(target.RawMatrix().Rows)), mostKeyRows)).X)
	limit := min(mostKeyRows, max(2*leastKeyRows, keyRowsFactor*j.limit/len(names)))
	report := &Keys{By: j.model.By}
	// All keys' rows are predicted together, so that the user's command is not run for each.
	var tests []int
	add := func(more []int) (places []int) {
		for _, i := range more {
			places, tests = append(places, len(tests)), append(tests, i)
		}
		return places
	}
	type test struct {
		scored, aside []int // places among the tests
		share         float64
	}
	byKey := map[string]test{}
	for _, name := range names {
		scored, aside := j.task.labelled(rows, groups[name])
		drawn, labelled := first(rows.outliers.without(groups[name]), limit), first(scored, limit)
		k := Key{Key: name, Rows: len(drawn), Labelled: len(labelled), Outcome: TooFewRows}
		if own := j.model.Keys[name].Map; own != nil {
			k.Recipe = string(own.Recipe)
		}
		if k.Rows >= leastKeyRows {
			treated, err := j.treat(holdout.Pick(rows.Rows, drawn))
			if err != nil {
				return nil, err
			}
			k.Distance = new(near.compare(j.standardise(treated)))
		}
		if k.Labelled >= leastKeyRows && j.models != nil {
			byKey[name] = test{add(labelled), add(first(aside, limit)), shareOf(aside, scored)}
		}
		report.Keys = append(report.Keys, k)
	}
	if tests != nil {
		p, err := j.predictAll(rows.Rows, tests)
		if err != nil {
			return nil, err
		}
		for i, name := range names {
			if own, found := byKey[name]; found {
				report.Keys[i].Models = j.task.score(p.of(own.scored))
				j.task.addOutliers(report.Keys[i].Models, p.of(own.aside), own.share)
			}
		}
	}
	report.conclude(j.task.measure)
	return report, nil
}

// conclude widens the margins for the number of keys and models. It then ranks and counts the keys.
func (r *Keys) conclude(measure Measure) {
	judged := 0
	for _, k := range r.Keys {
		if k.Distance != nil || k.Models != nil {
			judged++
		}
	}
	var counts [smallKeys + 1]int
	for i := range r.Keys {
		k := &r.Keys[i]
		if k.Distance != nil {
			k.Distance.widen(widening(judged))
			k.Outcome, _ = byDistance(*k.Distance)
		}
		for m := range k.Models {
			k.Models[m].widen(widening(judged * len(k.Models)))
			k.Models[m].Outcome = decide(measure, k.Models[m:m+1])
		}
		if k.Models != nil {
			if k.Outcome = decide(measure, k.Models); measure == RMSE {
				k.RMSE = &k.Models[0].Comparison
			} else {
				k.Accuracy = &k.Models[0].Comparison
			}
		}
		group, _ := k.rank()
		counts[group]++
	}
	r.Harmed, r.Further, r.TooFew = counts[harmedKeys], counts[furtherKeys], counts[smallKeys]
	slices.SortStableFunc(r.Keys, func(a, b Key) int {
		aGroup, aGain := a.rank()
		bGroup, bGain := b.rank()
		return cmp.Or(cmp.Compare(aGroup, bGroup), cmp.Compare(aGain, bGain))
	})
}
