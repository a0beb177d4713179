package minibatch

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// around returns 400 values with the given mean and standard error.
func around(centre, standardError float64) []float64 {
	return slices.Repeat([]float64{centre - 20*standardError, centre + 20*standardError}, 200)
}

func TestWhenAReviewIsDue(t *testing.T) {
	type fleet struct {
		Guide
		targetNow int64
		gaps      []float64
	}
	for name, c := range map[string]struct {
		change func(*fleet)
		want   bool
	}{
		"nothing is new":                  {func(*fleet) {}, false},
		"the source has doubled":          {func(f *fleet) { f.clock = 20000 }, true},
		"4 rows follow the first":         {func(f *fleet) { f.reviewedAt, f.clock = 1, 5 }, false},
		"12 rows follow the first":        {func(f *fleet) { f.reviewedAt, f.clock = 1, 13 }, true},
		"40,000 rows follow a million":    {func(f *fleet) { f.reviewedAt, f.clock = 1e6, 1.04e6 }, false},
		"70,000 rows follow a million":    {func(f *fleet) { f.reviewedAt, f.clock = 1e6, 1.07e6 }, true},
		"the target has grown by half":    {func(f *fleet) { f.targetNow = 1500 }, false},
		"the target has doubled":          {func(f *fleet) { f.targetNow = 2000 }, true},
		"the first 2 labels":              {func(f *fleet) { f.newLabels, f.labelled = 2, make([]row, 2) }, false},
		"the first 6 labels":              {func(f *fleet) { f.newLabels, f.labelled = 6, make([]row, 6) }, true},
		"a fifth of the labels are new":   {func(f *fleet) { f.newLabels, f.labelled = 20, make([]row, 100) }, false},
		"half of the labels are new":      {func(f *fleet) { f.newLabels, f.labelled = 50, make([]row, 100) }, true},
		"2 refits in a row were refused":  {func(f *fleet) { f.refusals = 2 }, false},
		"4 refits in a row were refused":  {func(f *fleet) { f.refusals = 4 }, true},
		"the gap is 5% wider":             {func(f *fleet) { f.gaps = around(0.05, 0.001) }, false},
		"the gap is 20% wider":            {func(f *fleet) { f.gaps = around(0.2, 0.03) }, true},
		"the gap may be wider, but noisy": {func(f *fleet) { f.gaps = around(0.2, 0.1) }, false},
	} {
		s := Defaults()
		f := fleet{Guide{features: 2, model: new(Model), settings: s.fingerprint(), reviewedAt: 10000, clock: 12000, targetRows: 1000}, 1000, around(0, 0.01)}
		c.change(&f)
		r := &refitter{s: s, t: &target{labelled: true}, g: &f.Guide}
		if got := r.reviewDue(&Reference{seen: f.targetNow}, &evidence{gaps: f.gaps}); got != c.want {
			t.Errorf("%s: due is %v", name, got)
		}
	}
}

func TestWhatEvidenceTransportNeeds(t *testing.T) {
	type figures struct{ misfit, gap, discrepancy, pull float64 }
	measured := func(f figures, reweighted bool) *candidate {
		return &candidate{
			recipe: recipe{pull: f.pull, reweighted: reweighted}, mapping: identity(1), mmd: &f.discrepancy,
			evidence: &evidence{misfits: around(f.misfit, 0.001), gaps: around(f.gap, 0.001), agreement: around(0.8, 0.001)},
		}
	}
	far, matching := figures{misfit: 2, gap: 2}, figures{discrepancy: 20}
	for name, c := range map[string]struct {
		prior, transport figures
		reweighted       bool
		want             reasonCode
	}{
		"70% of the misfit goes":        {far, figures{misfit: 0.6, gap: 1}, false, reasonMisfitRemoved},
		"60% goes":                      {far, figures{misfit: 0.8, gap: 1}, false, noReason},
		"80% goes with a free mix":      {far, figures{misfit: 0.4, gap: 1}, true, reasonMisfitRemoved},
		"70% goes with a free mix":      {far, figures{misfit: 0.6, gap: 1}, true, noReason},
		"40% goes, and rows land":       {figures{misfit: 2, gap: 0.5}, figures{misfit: 1.2, gap: 0.05}, false, reasonMisfitRemoved},
		"40% goes, and they fall short": {figures{misfit: 2, gap: 0.5}, figures{misfit: 1.2, gap: 0.2}, false, noReason},
		"40% goes, and they had landed": {figures{misfit: 2, gap: 0.15}, figures{misfit: 1.2, gap: 0.05}, false, noReason},
		"some goes, near the target":    {far, figures{misfit: 1.5, gap: 0.4, pull: 1}, false, reasonOverlap},
		"some goes, further from it":    {far, figures{misfit: 1.5, gap: 0.7, pull: 1}, false, noReason},
		"some goes, at a weak pull":     {far, figures{misfit: 1.5, gap: 0.4, pull: 0.5}, false, noReason},
		"a misfit of 0.05 goes":         {figures{misfit: 0.05}, figures{}, false, noReason},
		"a misfit of 0.2 goes":          {figures{misfit: 0.2}, figures{}, false, reasonMisfitRemoved},
		"90% of a discrepancy goes":     {matching, figures{discrepancy: 2, pull: 0.03}, false, reasonDiscrepancyRemoved},
		"60% of it goes":                {matching, figures{discrepancy: 8, pull: 0.03}, false, noReason},
		"it goes, at the weakest pull":  {matching, figures{pull: 0.003}, false, noReason},
		"a slight discrepancy goes":     {figures{discrepancy: 3}, figures{pull: 0.03}, false, noReason},
	} {
		r := &refitter{g: &Guide{features: 100, pool: make([]row, 1000)}}
		base := measured(c.prior, false)
		if got := r.advantage(measured(c.transport, c.reweighted), base, base); got.code != c.want {
			t.Errorf("%s: the reason is %q, want %q", name, got.sentence, sentences[c.want])
		}
	}
}

func TestWhatCountsAsAStepInTheGap(t *testing.T) {
	// The earlier gaps have a deviation of 0.2.
	for name, c := range map[string]struct {
		rows int
		gap  float64
		want bool
	}{
		"100 rows up 1.5 deviations": {100, 0.5, true},
		"100 rows up half of one":    {100, 0.1, false},
		"20 rows up 1.1":             {20, 0.22, false},
		"20 rows up 3":               {20, 0.8, true},
		"4 outliers":                 {4, 100, false},
	} {
		earlier := around(0, 0.01)
		earlier[0], earlier[1] = 0, 0 // the median
		start, found := stepUp(earlier, slices.Concat(earlier[:50], slices.Repeat([]float64{c.gap}, c.rows)))
		if found != c.want || found && math.Abs(float64(start-50)) > 2 {
			t.Errorf("%s: found is %v, from row %d", name, found, start)
		}
	}
}

// gaussianRows returns 1,000 rows of standard normal values, as change leaves them.
func gaussianRows(features int, seed uint64, change func(x []float64)) []row {
	rng, rows := newRand(seed), make([]row, 1000)
	for i := range rows {
		rows[i] = row{x: make([]float64, features), weight: 1}
		for f := range features {
			rows[i].x[f] = rng.NormFloat64()
		}
		change(rows[i].x)
	}
	return rows
}

func TestTheFenceIsAtAbout13DeviationsOrFurtherForHeavyTails(t *testing.T) {
	f, _ := targetFence(gaussianRows(2, 1, func([]float64) {}))
	if !f.admits(row{x: []float64{0, 10}}) || f.admits(row{x: []float64{0, 16}}) {
		t.Errorf("the radii are %.1f", f.radius)
	}
	logNormal := gaussianRows(32, 2, func(x []float64) {
		for f, v := range x {
			x[f] = math.Exp(1.5 * v)
		}
	})
	f, _ = targetFence(logNormal)
	if inside := len(f.inside(logNormal)); inside < 970 {
		t.Errorf("only %d log-normal rows of 1,000 are inside", inside)
	}
}

func TestWhichFeaturesShareAUnit(t *testing.T) {
	for name, c := range map[string]struct {
		scales  []float64 // of the first features, of ten
		shared  bool
		ownUnit bool // the first feature's
	}{
		"half are a little larger":   {[]float64{1.5, 1.5, 1.5, 1.5, 1.5}, true, false},
		"four are 3 times larger":    {[]float64{3, 3, 3, 3}, false, true},
		"one is 5 times larger":      {[]float64{5}, true, false},
		"one is 12 times larger":     {[]float64{12}, false, true},
		"one is a third of the size": {[]float64{0.33}, true, false},
		"one is an eighth of it":     {[]float64{0.125}, true, true},
	} {
		rows := gaussianRows(10, 3, func(x []float64) {
			for f, scale := range c.scales {
				x[f] *= scale
			}
		})
		m := momentsOf(rows)
		if unit, shared := units(rows, m, auto); shared != c.shared || (unit[0] == math.Sqrt(m.variance[0])) != c.ownUnit {
			t.Errorf("%s: shared is %v, and the units are %.2f", name, shared, unit)
		}
	}
}

func TestAFaintFeatureIsDeadOnlyIfItHasLostItsCorrelation(t *testing.T) {
	correlate := func(x []float64) { x[0] = 0.7*x[1] + 0.7*x[0] }
	ref := NewReference(Defaults(), 6)
	ref.Add(Rows{X: matrix(gaussianRows(6, 4, correlate))})
	for name, c := range map[string]struct {
		change func(x []float64)
		dead   bool
	}{
		"a new unit":           {func(x []float64) { correlate(x); x[0] /= 1000 }, false},
		"noise at a tenth":     {func(x []float64) { x[0] /= 10 }, false},
		"noise at a fortieth":  {func(x []float64) { x[0] /= 40 }, true},
		"noise, and some leak": {func(x []float64) { x[0] = (x[0] + x[1]/5) / 1000 }, true},
	} {
		if stuck := stuckFeatures(ref.target(Defaults()), gaussianRows(6, 5, c.change)[:256]); slices.Equal(stuck, []int{0}) != c.dead {
			t.Errorf("%s: features %v are stuck", name, stuck)
		}
	}
}

func TestAMapMayNotCollapseOrExplodeTheRows(t *testing.T) {
	ref := NewReference(Defaults(), 2)
	ref.Add(corners(200, 0, 1))
	target := ref.target(Defaults())
	for gain, flawed := range map[float64]bool{2e-4: true, 1e-3: false, 500: false, 2000: true} {
		m := &mapping{centre: make([]float64, 2), offset: make([]float64, 2), matrix: mat.NewDense(2, 2, []float64{gain, 0, 0, gain})}
		if flaw := m.flaw(target, identity(2), target.standardise(m.apply(corners(100, 0, 2).X))); (flaw != "") != flawed {
			t.Errorf("a gain of %g: the flaw is %q", gain, flaw)
		}
	}
}

func TestHowMuchWorseARefitMustBeToBeRefused(t *testing.T) {
	for name, c := range map[string]struct {
		correct, agreement float64 // the loss, in standard errors
		refused            bool
	}{
		"a little accuracy": {1, 0, false}, "clearly accuracy": {2.5, 0, true},
		"a little agreement": {0, 2.5, false}, "clearly agreement": {0, 4, true},
		"agreement, but it gains accuracy": {-2.5, 4, false},
	} {
		current := &evidence{correct: around(0.01*c.correct, 0.01), agreement: around(0.01*c.agreement, 0.01)}
		next := &candidate{mapping: identity(1), evidence: &evidence{correct: around(0, 0), agreement: around(0, 0)}}
		if refusal := new(refitter).gate(next, current); (refusal != "") != c.refused {
			t.Errorf("it loses %s: the refusal is %q", name, refusal)
		}
	}
}

func TestWhenLabelsContradictAMap(t *testing.T) {
	for accuracy, want := range map[float64]bool{0.82: false, 0.78: true} {
		if e := (evidence{correct: around(accuracy, 0)}); e.contradicted(&target{selfAgreement: 0.9}) != want {
			t.Errorf("%g of 400 rows, against the target's 0.9: want %v", accuracy, want)
		}
	}
}

func TestWhenRowsComeInRuns(t *testing.T) {
	for repeats, want := range map[float64]bool{0.1: false, 0.25: true} {
		rng, groups := newRand(6), make([]int, 10000)
		for i := 1; i < len(groups); i++ {
			if groups[i] = rng.IntN(4); rng.Float64() < repeats {
				groups[i] = groups[i-1]
			}
		}
		if (&target{names: make([]string, 4), shares: slices.Repeat([]float64{0.1}, 10)}).inLongRuns(groups) != want {
			t.Errorf("%g of the rows repeat the last one's class: want %v", repeats, want)
		}
	}
}

func TestTheModelInServiceStaysOnLessEvidenceThanItNeededToEnter(t *testing.T) {
	measured := func(misfit float64) *candidate {
		return &candidate{mapping: identity(1), evidence: &evidence{misfits: around(misfit, 0.001), gaps: around(2, 0.001)}}
	}
	base := measured(2)
	for removed, want := range map[float64]bool{0.6: true, 0.4: false} {
		if new(refitter).stays(measured(2*(1-removed)), base, base) != want {
			t.Errorf("it removes %g of the misfit: want %v", removed, want)
		}
	}
}

func TestDriftIsTestedOnEffectiveRows(t *testing.T) {
	ref := NewReference(Defaults(), 1)
	ref.Add(Rows{X: matrix(gaussianRows(1, 7, func([]float64) {}))})
	// The source is the target's own rows, shifted by so many standard errors.
	for shift, want := range map[float64][2]bool{4: {false, false}, 6: {true, false}} {
		g := &Guide{pool: gaussianRows(1, 7, func(x []float64) { x[0] += shift * math.Sqrt(2.0/1000) })}
		r := &refitter{t: ref.target(Defaults()), g: g}
		independent := r.drifted(nil)
		r.sound = nil
		slices.SortFunc(g.pool, func(a, b row) int { return cmp.Compare(a.x[0], b.x[0]) })
		if got := [2]bool{independent, r.drifted(nil)}; got != want {
			t.Errorf("%g standard errors: drifted in independent rows and in a slow sweep is %v", shift, got)
		}
	}
}
