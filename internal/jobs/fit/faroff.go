package fit

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/holdout"
)

// A column's distinct values, in order of their distance from its median, are cut into
// groups wherever that distance leaps. A tail seldom has such a gap, even a heavy one.
const (
	// leastGap is the smallest such leap, as a ratio. In Gaussian readings it is at some 15 deviations.
	leastGap = 5
	// gapOdds sets the leap that is needed after k values, which is its kth root: among a few, a wide one comes by chance.
	gapOdds = 1e6
	// A group is a mode of the column, such as a class, if it has at least modeValues
	// values and modeShare of the rows. Spikes are rarer, and codes have fewer values.
	modeValues = 4
	modeShare  = 0.05
	// certainGap is a leap that no mode explains. It would leave the other rows a millionth of the variance.
	certainGap = 1000
	// mostColumnsNamed bounds the warnings about one file.
	mostColumnsNamed = 20
)

// A farOff describes one column's spikes and error codes by the first of them.
type farOff struct {
	column string
	row    int64
	value  float64
	rows   int
}

// withoutFarOff returns a sample without the rows that have a spike or an error code, and warns
// of them. A fit to all rows is by least squares, so one such value can decide a whole column.
func withoutFarOff(sample, other dataset.Sample, file string, names []string, log *zap.Logger) (dataset.Sample, error) {
	bad := make([]bool, len(sample.Numbers))
	var found []farOff
	for j, name := range names {
		column, f := mat.Col(nil, j, sample.X), farOff{column: name}
		// Zero on both sides is a state, such as off, and no code.
		far := farOffValues(column, slices.Contains(mat.Col(nil, j, other.X), 0))
		for i, v := range column {
			if far[v] {
				if bad[i] = true; f.rows == 0 {
					f.row, f.value = sample.Numbers[i], v
				}
				f.rows++
			}
		}
		if f.rows > 0 {
			found = append(found, f)
		}
	}
	if found == nil {
		return sample, nil
	}
	var kept []int
	var numbers []int64
	for i, number := range sample.Numbers {
		if !bad[i] {
			kept, numbers = append(kept, i), append(numbers, number)
		}
	}
	slices.SortStableFunc(found, func(a, b farOff) int { return b.rows - a.rows })
	if kept == nil {
		return sample, fmt.Errorf("%s: every row has a value far from its column's others, as in %v (leave such columns out with --ignore)", file, found[0])
	}
	for _, f := range found[:min(len(found), mostColumnsNamed)] {
		log.Warn("left out rows with a value far from its column's others (declare an error code with --missing-value)",
			zap.String("file", file), zap.Int("rows", f.rows), zap.Stringer("first", f))
	}
	if len(found) > mostColumnsNamed {
		log.Warn("more columns have such values", zap.String("file", file), zap.Int("columns", len(found)), zap.Int("rows_left", len(kept)))
	}
	sample.Complete -= int64(len(bad) - len(kept))
	sample.Rows, sample.Numbers = holdout.Pick(sample.Rows, kept), numbers
	return sample, nil
}

func (f farOff) String() string {
	format := byte('f')
	if math.Abs(f.value) >= 1e21 {
		format = 'g'
	}
	return fmt.Sprintf("row %d, column %q: %s", f.row, f.column, strconv.FormatFloat(f.value, format, -1, 64))
}

// farOffValues returns the values of a column that lie beyond a gap and in no mode. Each
// distinct value counts once towards the median, so a code is found at any share of the rows.
func farOffValues(column []float64, keepZero bool) map[float64]bool {
	counts := map[float64]int{}
	for _, v := range column {
		counts[v]++
	}
	values := slices.Sorted(maps.Keys(counts))
	// Of two middle values, a code is the larger in size.
	centre := values[len(values)/2]
	if lower := values[(len(values)-1)/2]; math.Abs(lower) < math.Abs(centre) {
		centre = lower
	}
	distance := func(v float64) float64 { return math.Abs(v - centre) }
	slices.SortStableFunc(values, func(a, b float64) int { return cmp.Compare(distance(a), distance(b)) })

	far := map[float64]bool{}
	// reach is the distance of the last value that stays. A lone value has only its size for a scale.
	reach := max(1, math.Abs(centre))
	for k := 1; k < len(values); {
		gap := max(leastGap, math.Pow(gapOdds, 1/float64(max(k, 2))))
		leap := distance(values[k]) / reach
		if leap <= gap || k < len(values)/2 {
			reach, k = distance(values[k]), k+1
			continue
		}
		end, rows := k+1, counts[values[k]]
		for ; end < len(values) && distance(values[end]) <= leastGap*distance(values[end-1]); end++ {
			rows += counts[values[end]]
		}
		if isMode := end-k >= modeValues && float64(rows) >= modeShare*float64(len(column)); isMode && leap < certainGap {
			reach = distance(values[end-1])
		} else {
			for _, v := range values[k:end] {
				far[v] = v != 0 || !keepZero
			}
		}
		k = end
	}
	return far
}
