package keyed

import (
	"strconv"
	"testing"
)

// BenchmarkAKeysFirstRows learns a new key with gains and offsets of its own, until it has long settled.
func BenchmarkAKeysFirstRows(b *testing.B) {
	w, keys := newWorld(1, 16, false), 0
	x := w.usual(8192).X
	b.ReportAllocs()
	for b.Loop() {
		keys++
		w.send(strconv.Itoa(keys), w.device(0.2, 0.4, 0).read(part(x, keys%4096, keys%4096+4096)))
	}
}
