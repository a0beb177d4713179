// Package predict holds models that are frozen on the target, by which a map is judged.
package predict

import (
	"math"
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
