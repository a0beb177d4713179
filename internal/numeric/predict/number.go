// Package predict holds models that are frozen on the target, by which a map is judged.
package predict

import (
	"math"
	"slices"
	"strconv"
)

// Number reads a response. Responses travel as labels do, as text, with "" for an unknown one.
// Text that is no finite number is unknown too.
func Number(label string) (y float64, known bool) {
	if label == "" {
		return 0, false
	}
	y, err := strconv.ParseFloat(label, 64)
	return y, err == nil && !math.IsNaN(y) && !math.IsInf(y, 0)
}

// codeWidths is how far beyond the middle 90% of a response's values one is an error code, in widths of that
// middle. The width is 3 to 4 deviations, so the tail of a skewed response stays inside.
const codeWidths = 5

// Plausible returns the range outside which a response is an error code. Each value counts once, so a code may be common.
func Plausible(responses []float64) (low, high float64) {
	values := slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(responses), math.IsNaN))))
	if len(values) == 0 {
		return math.Inf(-1), math.Inf(1)
	}
	low, high = values[len(values)/20], values[len(values)-1-len(values)/20]
	return low - codeWidths*(high-low), high + codeWidths*(high-low)
}
