package codec

import (
	"math"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/internal/format/columnar"
)

func isDecimal(t *columnar.Type) bool { return arrow.IsDecimal(t.Arrow.ID()) }

// decimalsAsFloats returns decimals, or lists of them, as the nearest float64s.
func decimalsAsFloats(t *columnar.Type, a columnar.Array) columnar.Array {
	if t.IsList() {
		a.Children = []columnar.Array{decimalsAsFloats(&t.Children[0], a.Children[0])}
		return a
	}
	// Up to these, an integer and a power of ten are exact, so their quotient is rounded once.
	const exactInteger, exactPower = 1 << 53, 22
	scale, floats := int(t.Arrow.(arrow.DecimalType).GetScale()), make([]float64, a.Len)
	var text []byte
	for i := range floats {
		value := t.Value(&a, i)
		if n, fits := columnar.SmallDecimal(value); fits && -exactInteger <= n && n <= exactInteger && 0 <= scale && scale <= exactPower {
			floats[i] = float64(n) / math.Pow10(scale)
			continue
		}
		text = t.AppendDecimal(text[:0], value)
		floats[i], _ = strconv.ParseFloat(string(text), 64) // out of range is infinite, which is reported later
	}
	a.Values = arrow.GetBytes(floats)
	return a
}
