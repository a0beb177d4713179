package jsonevent

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/otstream/otstream/internal/format/events"
)

// checkNumber compares reading a text, and writing its value, with strconv.
func checkNumber(t *testing.T, text string) {
	kind, bits, end, err := (&scanner{data: []byte(text)}).number(0)
	if err != nil {
		return
	}
	want, _ := strconv.ParseFloat(text[:end], 64)
	got := math.Float64frombits(bits)
	if kind == events.Int {
		got = float64(int64(bits))
	}
	if got != want {
		t.Fatalf("%s was read as %v", text, got)
	}
	if math.IsInf(want, 0) {
		return
	}
	written := string(appendFloat(nil, want))
	plain, scientific := strconv.FormatFloat(want, 'f', -1, 64), strconv.FormatFloat(want, 'e', -1, 64)
	if !strings.Contains(plain, ".") {
		plain += ".0"
	}
	if written != plain && written != scientific {
		t.Fatalf("%s was written as %s", plain, written)
	}
}

var hardNumbers = []string{
	"0", "-0.0", "1e-4", "0.5", "-1024", "999999999999999.9", "1e15", "1e999", "1E-400", "1e+00000000000000000001", "5e-324", "-9223372036854775807", "9223372036854775808", "0.9999999999999999999", "9.9999999999999999999", "18446744073709551617",
	"9007199254740993.0", "9007199254740993.01", "4503599627370497.5", "0.000000000000000000000000001", "562949953421312.25", "562949953421312.75",
}

func TestNumbersAreReadAndWrittenAsByStrconv(t *testing.T) {
	for _, text := range hardNumbers {
		checkNumber(t, text+"}")
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		v := math.Ldexp(random.NormFloat64(), random.IntN(80)-24)
		checkNumber(t, strconv.FormatFloat(v, "ef"[random.IntN(2)], random.IntN(21)-1, 64)+",/:.-e 1}"[:random.IntN(10)])
	}
}

func FuzzNumber(f *testing.F) {
	for _, text := range hardNumbers {
		f.Add(text, 0.1)
	}
	f.Fuzz(func(t *testing.T, text string, v float64) {
		checkNumber(t, text+" ")
		checkNumber(t, strconv.FormatFloat(v, 'f', -1, 64)+"}")
	})
}
