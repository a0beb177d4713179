package evaluate

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/baseline"
	"github.com/otstream/otstream/internal/web/page"
)

const (
	mostDots = 900
	// The sizes of the drawings, as report.html has them.
	scatterWidth, scatterHeight     = 300, 220
	histogramWidth, histogramHeight = 120, 40
	bins                            = 30
)

// A picture holds the rows to draw, in the target's standard units.
type picture struct {
	scale  baseline.Scale
	source [treatments]*mat.Dense
	target *mat.Dense
	// wrong marks the source rows that most of the models misclassify. It is nil without classes.
	wrong [treatments][]bool
}

// markMistakes takes each source row's place among the predictions, or −1.
func (p *picture) markMistakes(predicted predictions, places []int) {
	for k := range p.wrong {
		for _, place := range places {
			p.wrong[k] = append(p.wrong[k], place >= 0 && predicted.misclassified(k, place))
		}
	}
}

// spaced returns at most so many of n rows, evenly spaced.
func spaced(n, most int) []int {
	rows := indices(min(n, most))
	for i := range rows {
		rows[i] = i * n / len(rows)
	}
	return rows
}

// A scatter holds the paths of the target's dots, and of the source's.
type scatter struct {
	Title                 string
	Target, Source, Wrong page.Path
}

// scatters draws each treatment over the target. One feature has no plane to draw in.
func (p *picture) scatters() []scatter {
	if len(p.scale.Mean) < 2 {
		return nil
	}
	axes := plane(p.target)
	var target mat.Dense
	target.Mul(p.target, axes.T())
	scatters := make([]scatter, treatments)
	for k := range scatters {
		var source mat.Dense
		source.Mul(p.source[k], axes.T())
		across := extent(scatterWidth, sortedColumn(&target, 0), sortedColumn(&source, 0))
		up := extent(scatterHeight, sortedColumn(&target, 1), sortedColumn(&source, 1))
		dot := func(path *page.Path, row []float64) { path.Dot(across.At(row[0]), scatterHeight-up.At(row[1])) }
		s := &scatters[k]
		s.Title = treatmentWords[k]
		for _, i := range spaced(target.RawMatrix().Rows, mostDots) {
			dot(&s.Target, target.RawRowView(i))
		}
		for _, i := range spaced(source.RawMatrix().Rows, mostDots) {
			if p.wrong[k] != nil && p.wrong[k][i] {
				dot(&s.Wrong, source.RawRowView(i))
			} else {
				dot(&s.Source, source.RawRowView(i))
			}
		}
	}
	return scatters
}

// plane returns, as rows, the two principal axes of centred rows, or with two
// features those. Orthogonal iteration takes O(n·d) time, where an SVD takes O(n·d²).
func plane(x *mat.Dense) *mat.Dense {
	_, d := x.Dims()
	if d == 2 {
		return mat.NewDense(2, 2, []float64{1, 0, 0, 1})
	}
	random := rand.New(rand.NewPCG(1, 1))
	axes := mat.NewDense(2, d, nil)
	axes.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, axes)
	first, second := axes.RawRowView(0), axes.RawRowView(1)
	var scores, next mat.Dense
	for range 40 {
		scores.Mul(axes, x.T())
		next.Mul(&scores, x)
		// Adding the old axes keeps both alive on rows that span less than a plane.
		axes.Add(axes, &next)
		floats.Scale(1/floats.Norm(first, 2), first)
		floats.AddScaled(second, -floats.Dot(first, second), first)
		floats.Scale(1/floats.Norm(second, 2), second)
	}
	return axes
}

// extent returns an axis that shows all but the outliers of two sorted samples.
func extent(length float64, a, b []float64) page.Axis {
	const tail = 0.01
	from, to := min(quantile(a, tail), quantile(b, tail)), max(quantile(a, 1-tail), quantile(b, 1-tail))
	room := max(0.08*(to-from), 0.01)
	return page.Axis{From: from - room, To: to + room, Length: length}
}

// A histogram is one feature of the target and of the source, between two raw values.
type histogram struct {
	Target, Source page.Path
	From, To       float64
}

func (p *picture) histogram(treatment, feature int) histogram {
	target, source := sortedColumn(p.target, feature), sortedColumn(p.source[treatment], feature)
	axis := extent(bins, target, source)
	shares := func(values []float64) []float64 {
		counts := make([]float64, bins)
		for _, v := range values {
			if bin := math.Floor(axis.At(v)); bin >= 0 && bin < bins {
				counts[int(bin)] += 1 / float64(len(values))
			}
		}
		return counts
	}
	ofTarget, ofSource := shares(target), shares(source)
	up := page.Axis{To: 1.05 * max(slices.Max(ofTarget), slices.Max(ofSource)), Length: histogramHeight}
	outline := func(shares []float64) (path page.Path) {
		path.Line(0, histogramHeight)
		for bin, share := range shares {
			for edge := range 2 {
				path.Line(float64((bin+edge)*histogramWidth/bins), histogramHeight-up.At(share))
			}
		}
		path.Line(histogramWidth, histogramHeight)
		return path
	}
	raw := func(z float64) float64 { return z*p.scale.Spread[feature] + p.scale.Mean[feature] }
	return histogram{Target: outline(ofTarget), Source: outline(ofSource), From: raw(axis.From), To: raw(axis.To)}
}
