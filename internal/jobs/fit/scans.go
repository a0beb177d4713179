package fit

import (
	"fmt"
	"slices"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/numeric/paired"
	"github.com/otstream/otstream/internal/numeric/vec"
)

// mergeReplicates averages the pairs that are scans of one sample, as a shared id would, and says so.
func (p *pairs) mergeReplicates(log *zap.Logger) {
	groups := paired.Replicates(p.rows[0], p.rows[1])
	if groups == nil {
		return
	}
	example := groups[slices.IndexFunc(groups, func(g []int) bool { return len(g) > 1 })]
	log.Warn("averaged pairs that differ only by noise, as replicates of one sample (to say which rows are replicates, name the samples with --id)",
		zap.Int("pairs", len(p.names)), zap.Int("samples", len(groups)), zap.String("first", listed(vec.Pick(p.names, example))))
	names := make([]string, len(groups))
	for i, g := range groups {
		names[i] = p.names[g[0]]
	}
	p.rows, p.names = [2]*mat.Dense{paired.Means(p.rows[0], groups), paired.Means(p.rows[1], groups)}, names
}

// warnOfSpikes names the readings that are far off on one instrument alone. A standard that is far off on both is a real
// sample. Among a few pairs a spike decides the map, and too few are left to show it by its error.
func (p *pairs) warnOfSpikes(tables [2]*dataset.Table, features []string, log *zap.Logger) {
	var spikes [2][]string
	for f, name := range features {
		columns := [2][]float64{mat.Col(nil, f, p.rows[0]), mat.Col(nil, f, p.rows[1])}
		for side, own := range columns {
			for _, i := range spikesIn(own, columns[1-side]) {
				spikes[side] = append(spikes[side], fmt.Sprintf("%s, column %q: %g", p.names[i], name, own[i]))
			}
		}
	}
	for side, t := range tables {
		if spikes[side] != nil {
			log.Warn("some pairs have a value far from the others on one instrument only, which can spoil the map (correct it, or declare an error code with --missing-value)",
				zap.String("file", t.Name), zap.String("values", listed(spikes[side])))
		}
	}
}

// spikesIn returns the first place of a column's least and greatest value, if that lies leastGap ranges beyond the others, and
// as many times further than its partner does. The gap must also dwarf the partners' range, as a few others may agree by chance.
func spikesIn(own, partners []float64) (places []int) {
	for _, v := range []float64{slices.Min(own), slices.Max(own)} {
		var others []int
		for i := range own {
			if own[i] != v {
				others = append(others, i)
			}
		}
		if len(others) < 2 {
			continue
		}
		i := slices.Index(own, v)
		gap, width := beyond(v, vec.Pick(own, others))
		partnerGap, partnerWidth := beyond(partners[i], vec.Pick(partners, others))
		alone := gap*partnerWidth > leastGap*partnerGap*width || partnerGap == 0
		if alone && gap > leastGap*max(width, partnerGap+partnerWidth) {
			places = append(places, i)
		}
	}
	return places
}

// beyond returns how far v lies outside some values, and their range.
func beyond(v float64, values []float64) (gap, width float64) {
	low, high := slices.Min(values), slices.Max(values)
	return max(0, low-v, v-high), high - low
}
