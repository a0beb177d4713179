// Package spare lends working memory for floats, from the pool that bytes come from.
package spare

import (
	"unsafe"

	pool "github.com/libp2p/go-buffer-pool"
)

// Borrow returns n floats with any values, for GiveBack.
func Borrow[T float32 | float64](n int) []T {
	size := int(unsafe.Sizeof(T(0)))
	bytes := pool.Get(n * size)
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), cap(bytes)/size)[:n]
}

// GiveBack ends the use of floats that Borrow returned.
func GiveBack[T float32 | float64](floats []T) {
	pool.Put(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(floats))), cap(floats)*int(unsafe.Sizeof(T(0)))))
}
