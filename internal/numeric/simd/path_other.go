//go:build !amd64 || purego

package simd

var available = []path{plain}
