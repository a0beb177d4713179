package status

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/otstream/otstream/internal/fleet/state"
)

const (
	// mostStoredBytes bounds what a payload may inflate to. Ours stay under a twentieth of it.
	mostStoredBytes = 1 << 20
	// mostTextBytes is as long as a key can be, and leaves an error its place and its value.
	mostTextBytes = 256
	// largest stands in for an infinite figure, which JSON cannot hold.
	largest = 1e12
)

type stored[T any] struct{ value T }

func (s *stored[T]) UnmarshalBinary(data []byte) error {
	return json.NewDecoder(io.LimitReader(flate.NewReader(bytes.NewReader(data)), mostStoredBytes)).Decode(&s.value)
}

// load returns a payload that its caller must not change. A damaged one counts as none.
func load[T any](entry state.Entry[state.Report]) (value T, found bool) {
	if s, _ := state.Payload[stored[T]](entry); s != nil {
		return s.value, true
	}
	return value, false
}

func store(key state.Key[state.Report], value any) state.Record {
	var payload bytes.Buffer
	text, err := json.Marshal(value)
	if err == nil {
		err = flate.StatelessDeflate(&payload, text, true, nil)
	}
	if err != nil {
		panic(err) // every figure has passed round
	}
	return key.Record(state.Report{}, payload.Bytes())
}

// round returns a finite figure of four digits. NaN becomes 0.
func round(v float64) float64 {
	if math.IsNaN(v) {
		return 0
	}
	v, _ = strconv.ParseFloat(strconv.FormatFloat(max(-largest, min(v, largest)), 'g', 4, 64), 64)
	return v
}

// clip bounds a text of the user's.
func clip(text string) string { return clipTo(text, mostTextBytes) }

// clipError leaves an error its way out, which comes last, and its names as typed.
func clipError(text string) string { return clipTo(AsTyped(text), 4*mostTextBytes) }

func clipTo(text string, bytes int) string {
	if len(text) > bytes {
		return strings.ToValidUTF8(text[:bytes], "") + "…"
	}
	return strings.ToValidUTF8(text, "?")
}

func first[T any](all []T, n int) []T { return all[:min(len(all), n)] }
