package evaluate

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/otstream/otstream/internal/numeric/predict"
)

const (
	// rareClassRows is how many rows a draw keeps of each class, if it has them: enough for a recall within 10 points.
	rareClassRows = 100
	// A class is named only if it loses this much recall. Any map moves the borders between classes a little.
	notableRecall = 0.1
	// Up to so many different labels are always classes, such as the levels of a dilution.
	fewClasses = 20
)

// A Class is the recall of one class of the source, by each model's name.
type Class struct {
	Class  string            `json:"class"`
	Rows   int               `json:"rows"`
	Recall map[string]Scores `json:"recall"`
	// Harmed is true if the map clearly lowers some model's recall, by 10 points or more.
	Harmed bool `json:"harmed"`

	// worst is the model that loses most, among those that are harmed if any is.
	worst string
}

func (c Class) gain() float64 { return c.Recall[c.worst].Mapped - c.Recall[c.worst].Unadapted }

// withRareClasses returns the first rows of a random order, up to a limit, and as many of
// the later ones as give each class its rareClassRows. That at most doubles them.
func withRareClasses(labels []string, order []int, limit int) []int {
	least, counts := min(rareClassRows, limit/len(groupByKey(labels, order))), map[string]int{}
	var drawn []int
	for place, i := range order {
		if counts[labels[i]]++; place < limit || counts[labels[i]] <= least {
			drawn = append(drawn, i)
		}
	}
	slices.Sort(drawn)
	return drawn
}

// recalls returns each class's figures: those harmed first, and then the others by their gain.
func (t *task) recalls(p predictions) (classes []Class) {
	groups := map[string][]int{}
	for place, y := range p.truth {
		groups[t.classes[int(y)]] = append(groups[t.classes[int(y)]], place)
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		own := p.of(groups[name])
		c := Class{Class: name, Rows: len(own.truth), Recall: map[string]Scores{}}
		for m, a := range own.models {
			var losses [treatments][]float64
			var recall [treatments]float64
			for k := range a.said {
				losses[k] = t.losses(own.truth, a.said[k])
				recall[k] = t.figure(losses[k])
			}
			c.Recall[a.name] = scores(recall)
			gain := recall[mapped] - recall[unadapted]
			harmed := c.Rows >= leastRows && -gain >= notableRecall && -gain > widening(len(groups))*margin(losses[mapped], losses[unadapted], imagined)
			if m == 0 || cmp.Or(trueFirst(harmed, c.Harmed), cmp.Compare(gain, c.gain())) < 0 {
				c.worst, c.Harmed = a.name, harmed
			}
		}
		classes = append(classes, c)
	}
	slices.SortStableFunc(classes, func(a, b Class) int { return cmp.Or(trueFirst(a.Harmed, b.Harmed), cmp.Compare(a.gain(), b.gain())) })
	return classes
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// notClasses reports whether labels are too many to be classes: most are unique, or some are fractions.
func notClasses(labels []string) bool {
	distinct := slices.Compact(slices.Sorted(slices.Values(labels)))
	values := manyNumbers(distinct)
	unique := len(distinct) > fewClasses && 2*len(distinct) > len(labels)
	return unique || slices.ContainsFunc(values, func(v float64) bool { return v != math.Trunc(v) })
}

// nearMisses reports whether many classes are a rounded quantity: the labels that
// were predicted for them are mostly wrong, and yet follow the true ones as numbers.
func nearMisses(classes []string, truth, predicted []float64) bool {
	values := manyNumbers(classes)
	var have, said []float64
	for i, y := range truth {
		if values != nil && predicted[i] != y {
			have, said = append(have, values[int(y)]), append(said, values[int(predicted[i])])
		}
	}
	const strong = 0.5
	return 2*len(have) > len(truth) && stat.Correlation(have, said, nil) > strong
}

// manyNumbers returns classes as numbers, or nil if they are few or any is not one.
func manyNumbers(classes []string) (values []float64) {
	for _, class := range classes {
		v, known := predict.Number(class)
		if !known || len(classes) <= fewClasses {
			return nil
		}
		values = append(values, v)
	}
	return values
}
