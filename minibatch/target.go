package minibatch

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/kmeans"
	"github.com/otstream/otstream/internal/numeric/response"
	"github.com/otstream/otstream/internal/numeric/simd"
)

const (
	// anchorRows is the number of fair target rows that mapped rows are compared with.
	anchorRows = 1024
	// clusters is the number of groups that stand in for the classes of an unlabelled target.
	clusters = 12
	// farthest bounds standard space, so that the squared distances of an outlier fit a float32.
	farthest = 1e15
)

// target is a Reference made ready for use. Its standard space, in which all
// distances are taken, is (y − mean) / unit.
type target struct {
	scale           string
	moments         featureMoments
	unit            []float64
	sharedUnit      bool      // the features share one unit
	raw             []row     // less bad values
	lowest, highest []float64 // of each raw feature
	resting         []bool    // see targetFence
	// These turn standardising into a rescaling.
	perUnit, zeros []float64
	mappedPool     atomic.Pointer[mappedPool]

	// y holds the rows, less outliers, in standard space and in random order:
	// fair anchors, then the rows of rare classes, then the other fair rows.
	y               *mat.Dense
	fair            []int
	fairAnchors     int
	anchors         *mat.Dense // the head of y, down to the last rare row
	anchorPoints    simd.Points
	labelled        bool     // groups are classes, not clusters
	names           []string // of the groups
	groupOf         map[string]int
	group           []int            // of each row of y
	members         [][]int          // of each group
	shares          []float64        // of each group among the fair rows
	groupMoments    []featureMoments // in standard space
	spacing         []float64        // of each group: the mean log distance from an anchor to the next
	outsideDistance float64          // the log distance within which 99% of anchors have another
	floor           float64          // squared distances below this are ties
	selfAgreement   float64          // the share of anchors whose nearest is of their group

	// These are of the fair rows, in standard space. covariance may be nil.
	regions         *regions
	standardMoments featureMoments
	covariance      *mat.Cholesky
	kernelMoments   func() kernelMoments // measured on first use

	// numeric is set if the labels are responses. response is nil for very few
	// rows, and responses has that of each row of y, in standard units, or NaN.
	numeric   bool
	response  *response.Target
	responses []float64
}

func newTarget(r *Reference, s Settings) *target {
	fence, resting := targetFence(r.fair)
	fair := fence.inside(r.fair)
	t := &target{scale: s.Scale, numeric: s.Response, raw: fair, resting: resting, moments: momentsOf(fair)}
	for f := range r.features {
		values := column(nil, fair, f)
		t.lowest, t.highest = append(t.lowest, slices.Min(values)), append(t.highest, slices.Max(values))
	}
	t.unit, t.sharedUnit = units(fair, t.moments, s.Scale)
	for _, unit := range t.unit {
		t.perUnit, t.zeros = append(t.perUnit, 1/unit), append(t.zeros, 0)
	}

	t.fairAnchors = min(len(fair), anchorRows)
	rare := r.rare(len(r.fair))
	if len(fair) > anchorRows {
		threshold := fair[anchorRows-1].rank(r.halfLife)
		rare = filter(r.rare(1), func(kept row) bool { return kept.rank(r.halfLife) > threshold })
	}
	if t.numeric {
		rare = nil
	}
	rows := slices.Concat(fair[:t.fairAnchors], rare, fair[t.fairAnchors:])
	for i := range rows {
		if i < t.fairAnchors || i >= t.fairAnchors+len(rare) {
			t.fair = append(t.fair, i)
		}
	}
	t.y = t.standardise(matrix(rows))
	t.anchors = head(t.y, t.fairAnchors+len(rare))
	t.anchorPoints.Set(t.anchors)
	t.findGroups(rows)
	t.measureSpacing()
	t.kernelMoments = sync.OnceValue(t.measureKernel)
	if t.numeric {
		t.describeResponse(rows)
	}
	sample := pick(t.y, first(t.fair, 2*anchorRows))
	t.regions, t.standardMoments, t.covariance = newRegions(sample, newRand(r.seed)), momentsOf(rowsOf(sample)), factorCovariance(sample)
	return t
}

// standardise takes raw target values to standard space, in place.
func (t *target) standardise(m *mat.Dense) *mat.Dense {
	simd.Rescale(m, m, t.moments.mean, t.perUnit, t.zeros)
	for i := range m.RawMatrix().Rows {
		values := m.RawRowView(i)
		if lo, hi := simd.Bounds(values); -farthest < lo && hi < farthest {
			continue
		}
		for f, v := range values {
			if !(math.Abs(v) < farthest) {
				values[f] = farthest
			}
		}
	}
	return m
}

// restore undoes standardise, in place.
func (t *target) restore(m *mat.Dense) *mat.Dense {
	simd.Rescale(m, m, t.zeros, t.unit, t.moments.mean)
	return m
}

// restoreOne returns the raw values of a point in standard space.
func (t *target) restoreOne(z []float64) []float64 {
	return t.restore(mat.NewDense(1, len(z), slices.Clone(z))).RawRowView(0)
}

// units returns the length that counts as 1 along each feature, and whether they share it.
//
// A pixel that is seldom lit has a small variance, but when lit it is as bright
// as any other. So features are compared by their amplitude √(m₄/m₂), which is
// the size of the deviations that they do have.
func units(rows []row, fm featureMoments, scale string) (unit []float64, sharedUnit bool) {
	d := len(fm.mean)
	amplitude, common := make([]float64, d), 0.0
	for f, variance := range fm.variance {
		common += variance / float64(d)
		if variance == 0 {
			continue
		}
		for _, r := range rows {
			z2 := square(r.x[f]-fm.mean[f]) / variance
			amplitude[f] += z2 * z2 / float64(len(rows))
		}
		amplitude[f] = math.Sqrt(amplitude[f] * variance)
	}
	live := filter(amplitude, func(a float64) bool { return a > 0 })
	if len(live) == 0 {
		return slices.Repeat([]float64{1}, d), true
	}
	usual := quantile(live, 0.5)
	near := filter(live, func(a float64) bool { return a > usual/sharedUnitRatio && a < usual*sharedUnitRatio })
	similar := float64(len(near)) >= sharedUnitShare*float64(len(live)) && slices.Max(live) < maxAmplitudeRatio*usual
	sharedUnit = scale == priorShared || scale == auto && similar
	unit = make([]float64, d)
	for f, variance := range fm.variance {
		// A feature far smaller than the rest has a unit of its own, unless it is merely sparse.
		own := scale == auto && amplitude[f] < usual/ownUnitRatio && square(amplitude[f]) < sparseKurtosis*variance
		switch {
		case variance == 0 && !sharedUnit:
			unit[f] = max(usual, math.Abs(fm.mean[f]))
		case variance == 0, sharedUnit && !own:
			unit[f] = math.Sqrt(common)
		default:
			unit[f] = math.Sqrt(variance)
		}
	}
	return unit, sharedUnit
}

// findGroups sorts the rows into classes or, without usable labels, into clusters.
func (t *target) findGroups(rows []row) {
	t.groupOf, t.group = map[string]int{}, make([]int, len(rows))
	var known []int
	for i, r := range rows {
		if r.label != "" {
			t.groupOf[r.label], known = 0, append(known, i)
		}
	}
	t.labelled = !t.numeric && len(t.groupOf) >= 2 && len(t.groupOf) <= maxClasses
	if t.labelled {
		t.names = slices.Sorted(maps.Keys(t.groupOf))
		for g, name := range t.names {
			t.groupOf[name] = g
		}
		if len(known) < len(rows) {
			nearest, _ := nearestRows(t.y, pick(t.y, known), false)
			for i, j := range nearest {
				t.group[i] = t.groupOf[rows[known[j]].label]
			}
		}
		for _, i := range known {
			t.group[i] = t.groupOf[rows[i].label]
		}
	} else {
		clear(t.groupOf)
		t.group, _ = nearestRows(t.y, kmeans.Refine(head(t.y, t.fairAnchors), mat.DenseCopyOf(head(t.y, min(clusters, 1+t.fairAnchors/32)))), false)
		for g := range slices.Max(t.group) + 1 {
			t.names = append(t.names, "cluster "+strconv.Itoa(g))
		}
	}
	t.members, t.shares = make([][]int, len(t.names)), make([]float64, len(t.names))
	for i, g := range t.group {
		t.members[g] = append(t.members[g], i)
	}
	for _, i := range t.fair {
		t.shares[t.group[i]] += 1 / float64(len(t.fair))
	}
	for _, members := range t.members {
		rows := make([]row, len(members))
		for k, i := range members {
			rows[k] = row{x: t.y.RawRowView(i), weight: 1}
		}
		t.groupMoments = append(t.groupMoments, momentsOf(rows))
	}
}

func (t *target) measureSpacing() {
	nearest, squared := nearestPoints(t.anchors, &t.anchorPoints, true)
	t.floor = max(1e-4*quantile(squared, 0.5), 1e-6)
	logs := t.logDistances(squared)
	t.spacing, t.outsideDistance = t.groupMeans(logs), quantile(logs, 0.99)
	for i, j := range nearest {
		if t.group[i] == t.group[j] {
			t.selfAgreement += 1 / float64(len(nearest))
		}
	}
}

// logDistances turns squared distances into log distances, in place.
func (t *target) logDistances(squared []float64) []float64 {
	for i, v := range squared {
		squared[i] = math.Log(v+t.floor) / 2
	}
	return squared
}

// groupMeans averages, by group, a value for each of the first rows of y. A
// group's mean leans on the overall one as on one more row.
func (t *target) groupMeans(values []float64) []float64 {
	sums := slices.Repeat([]float64{mean(values)}, len(t.names))
	counts := slices.Repeat([]float64{1}, len(t.names))
	for i, v := range values {
		sums[t.group[i]] += v
		counts[t.group[i]]++
	}
	floats.Div(sums, counts)
	return sums
}

// locate returns, for rows in standard space, the group of the nearest anchor and the log distance to it.
func (t *target) locate(z *mat.Dense) (groups []int, logDistances []float64) {
	groups, squared := nearestPoints(z, &t.anchorPoints, false)
	for i, j := range groups {
		groups[i] = t.group[j]
	}
	return groups, t.logDistances(squared)
}

// mixOf returns each group's share of the given memberships.
func (t *target) mixOf(groups []int) []float64 {
	mix := make([]float64, len(t.names))
	for _, g := range groups {
		mix[g] += 1 / float64(len(groups))
	}
	return mix
}

// momentsAt returns the raw moments that the target would have with its groups in the given mix.
func (t *target) momentsAt(mix []float64) featureMoments {
	if mix == nil {
		return t.moments
	}
	var fm featureMoments
	for g, share := range mix {
		part := t.groupMoments[g]
		part.weight = share
		fm = fm.merged(part)
	}
	out := featureMoments{weight: t.moments.weight, mean: slices.Clone(t.moments.mean), variance: make([]float64, len(t.unit))}
	for f, unit := range t.unit {
		out.mean[f] += fm.mean[f] * unit
		out.variance[f] = fm.variance[f] * unit * unit
	}
	return out
}
