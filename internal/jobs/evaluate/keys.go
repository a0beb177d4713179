package evaluate

import (
	"cmp"
	"maps"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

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
	// Harmed counts the keys whose accuracy the map lowers, and Further those without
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
	// Rows counts those that Distance is measured on, and Labelled those of Accuracy. Either is nil if they are too few.
	Rows     int         `json:"rows"`
	Labelled int         `json:"labelled"`
	Accuracy *Comparison `json:"accuracy,omitempty"`
	Distance *Comparison `json:"distance,omitempty"`
}

// rank returns a key's group, from 0 for the harmed ones, and its gain over doing nothing.
func (k Key) rank() (group int, gain float64) {
	switch {
	case k.Accuracy != nil && k.Accuracy.OverUnadapted.lost():
		return harmedKeys, k.Accuracy.OverUnadapted.Gain
	case k.Accuracy != nil:
		return labelledKeys, k.Accuracy.OverUnadapted.Gain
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
func keyScales(rows minibatch.Rows) map[string]baseline.Scale {
	scales := map[string]baseline.Scale{}
	for key, own := range groupByKey(rows.Keys, indices(len(rows.Keys))) {
		if key != "" && len(own) >= leastRows {
			scales[key] = baseline.Measure(holdout.Pick(rows, own).X)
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

// judgeKeys judges each key on those of its rows that are fair. The target is standardised, and classifier may be nil.
func (j judge) judgeKeys(rows minibatch.Rows, fair []int, target *mat.Dense, classifier *baseline.Classifier) (*Keys, error) {
	groups, names := groupByKey(rows.Keys, fair), slices.Sorted(maps.Keys(groupByKey(rows.Keys, indices(len(rows.Keys)))))
	reference := minibatch.Rows{X: target}
	budget := keyRowsFactor * j.limit
	j.limit = mostKeyRows
	near := newEnergy(j.draw(reference, indices(target.RawMatrix().Rows)).X)
	j.limit = min(mostKeyRows, max(2*leastKeyRows, budget/len(names)))
	report := &Keys{By: j.model.By}
	judged := 0
	for _, name := range names {
		k, tests := Key{Key: name, Rows: min(j.limit, len(groups[name])), Outcome: TooFewRows}, labelled(rows, groups[name])
		if own := j.model.Keys[name].Map; own != nil {
			k.Recipe = string(own.Recipe)
		}
		if k.Rows >= leastKeyRows {
			treated, err := j.treat(j.draw(rows, groups[name]))
			if err != nil {
				return nil, err
			}
			distance := near.compare(j.standardise(treated))
			k.Distance, judged = &distance, judged+1
		}
		if k.Labelled = min(j.limit, len(tests)); k.Labelled >= leastKeyRows && classifier != nil {
			accuracy, err := j.accuracy(classifier, j.draw(rows, tests))
			if err != nil {
				return nil, err
			}
			k.Accuracy = &accuracy
		}
		report.Keys = append(report.Keys, k)
	}
	report.conclude(judged)
	return report, nil
}

// conclude widens the margins for the number of keys that were judged (Bonferroni), since
// one key in forty would otherwise seem harmed by chance. It then ranks and counts the keys.
func (r *Keys) conclude(judged int) {
	widening := distuv.UnitNormal.Quantile(0.025/float64(max(1, judged))) / distuv.UnitNormal.Quantile(0.025)
	var counts [smallKeys + 1]int
	for i := range r.Keys {
		k := &r.Keys[i]
		for _, c := range []*Comparison{k.Distance, k.Accuracy} {
			if c != nil {
				c.OverUnadapted.Margin *= widening
				c.OverZScore.Margin *= widening
			}
		}
		if k.Accuracy != nil {
			k.Outcome, _ = byAccuracy(*k.Accuracy)
		} else if k.Distance != nil {
			k.Outcome, _ = byDistance(*k.Distance)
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
