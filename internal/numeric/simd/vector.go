package simd

import "math"

// expFloor is the argument below which Exp gives zero, about 1e-278. Smaller
// results would turn subnormal in the next product, which many processors take
// a hundred times longer over.
const expFloor = -640

// Exp sets dst[i] = exp(scale·x[i]), to a relative error under 1e-15 beyond
// that of rounding the product. Results below 1e-278 become zero. dst may be x.
func Exp(dst, x []float64, scale float64) {
	mustAgree(len(dst) == len(x))
	active.exp(dst, x, scale)
}

func expGo(dst, x []float64, scale float64) {
	for i, v := range x {
		if v *= scale; v < expFloor {
			dst[i] = 0
		} else {
			dst[i] = math.Exp(v)
		}
	}
}

// AddScaled adds alpha·x to dst.
func AddScaled(dst []float64, alpha float64, x []float64) {
	mustAgree(len(dst) == len(x))
	active.addScaled(dst, alpha, x)
}

func addScaledGo(dst []float64, alpha float64, x []float64) {
	for i, v := range x {
		dst[i] += alpha * v
	}
}

// Dot returns Σ x[i]·y[i].
func Dot(x, y []float64) float64 {
	mustAgree(len(x) == len(y))
	return active.dot(x, y)
}

func dotGo(x, y []float64) (sum float64) {
	for i, v := range x {
		sum += v * y[i]
	}
	return sum
}

// Bounds returns the least and greatest value of x, which is not empty. Both
// are NaN if any value is.
func Bounds(x []float64) (lo, hi float64) {
	mustAgree(len(x) > 0)
	return active.bounds(x)
}

func boundsGo(x []float64) (lo, hi float64) {
	lo, hi = x[0], x[0]
	for _, v := range x {
		lo, hi = min(lo, v), max(hi, v)
	}
	return lo, hi
}

// Within reports whether no |x[i] − centre[i]| is greater than radius[i].
func Within(x, centre, radius []float64) bool {
	mustAgree(len(centre) == len(x) && len(radius) == len(x))
	return active.within(x, centre, radius)
}

func withinGo(x, centre, radius []float64) bool {
	for i, v := range x {
		if math.Abs(v-centre[i]) > radius[i] {
			return false
		}
	}
	return true
}

// Extremes widens each range from lo[i] to hi[i] to take in x[i], which is not NaN.
// atLo[i] and atHi[i] count the values so far that lie at either end.
func Extremes(lo, hi, atLo, atHi, x []float64) {
	n := len(x)
	mustAgree(len(lo) == n && len(hi) == n && len(atLo) == n && len(atHi) == n)
	active.extremes(lo, hi, atLo, atHi, x)
}

func extremesGo(lo, hi, atLo, atHi, x []float64) {
	for i, v := range x {
		if v < lo[i] {
			lo[i], atLo[i] = v, 1
		} else if v == lo[i] {
			atLo[i]++
		}
		if v > hi[i] {
			hi[i], atHi[i] = v, 1
		} else if v == hi[i] {
			atHi[i]++
		}
	}
}

// Convert sets dst[i] = x[i], rounded if need be.
func Convert[To, From float](dst []To, x []From) {
	mustAgree(len(dst) == len(x))
	if kernel, ok := any(active.toFloat32).(func([]To, []From)); ok {
		kernel(dst, x)
	} else if kernel, ok := any(active.toFloat64).(func([]To, []From)); ok {
		kernel(dst, x)
	} else {
		convertGo(dst, x)
	}
}

func convertGo[To, From float](dst []To, x []From) {
	for i, v := range x {
		dst[i] = To(v)
	}
}

// Finite reports whether x is free of NaNs and infinities.
func Finite[T float](x []T) bool {
	if wide, ok := any(x).([]float64); ok {
		return active.finite64(wide)
	}
	return active.finite32(any(x).([]float32))
}

func finiteGo[T float](x []T) bool {
	for _, v := range x {
		if v-v != 0 {
			return false
		}
	}
	return true
}

// Reflect is one relaxed Douglas-Rachford step against the constraint z ≥ 0.
// With c = scale·cost[k] it sets
//
//	z[k]     = keep·z[k] + (1 − keep)·(|z[k]| − 2·(c + correction[k]))
//	moved[k] = |z[k]| − c, from the new z[k]
//
// moved may be correction.
func Reflect(z, moved, correction, cost []float64, keep, scale float64) {
	mustAgree(len(moved) == len(z) && len(correction) == len(z) && len(cost) == len(z))
	active.reflect(z, moved, correction, cost, keep, scale)
}

func reflectGo(z, moved, correction, cost []float64, keep, scale float64) {
	for k, old := range z {
		c := scale * cost[k]
		reflected := math.Abs(old) - 2*(c+correction[k])
		z[k] = reflected + keep*(old-reflected)
		moved[k] = math.Abs(z[k]) - c
	}
}
