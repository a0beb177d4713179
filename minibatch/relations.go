package minibatch

import (
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// meanShift is how some rows' mean differs from the target's.
type meanShift struct {
	// size is the root mean square over features, in the target's deviations. It is 0 if sampling explains the shift.
	size float64
	// ratio is the squared Mahalanobis length over the squared length that takes each feature alone.
	// It is at least 1 when one feature moves, and on average when each moves by chance.
	// It is under 1 along the directions in which the target itself varies most.
	ratio float64
}

// movedTogether reports whether the shift keeps the relations among the features, as
// a change of class mix does. Less is asked of it once the map is held.
func (s meanShift) movedTogether(held bool) bool {
	return s.size > 0 && (s.ratio < togetherRatio || held && s.ratio < 1)
}

// shiftOf measures rows in standard space. It finds no shift in a target too wide or too short for a covariance.
func (t *target) shiftOf(z *mat.Dense) meanShift {
	n, d := z.Dims()
	if t.covariance == nil {
		return meanShift{}
	}
	shift := momentsOf(rowsOf(z)).mean
	var solved mat.VecDense
	if t.covariance.SolveVecTo(&solved, mat.NewVecDense(d, shift)) != nil {
		return meanShift{}
	}
	var joint, alone float64
	for f, v := range shift {
		joint += v * solved.AtVec(f)
		alone += v * v / ridged(t.standardMoments.variance[f])
	}
	// Sampling makes the joint length a chi-squared variable, and adds its mean to both.
	noise := float64(d) * (1/float64(n) + 1/float64(len(t.fair)))
	if joint < noise*(1+imbalanceZ*math.Sqrt(2/float64(d))) || alone <= noise {
		return meanShift{}
	}
	return meanShift{size: math.Sqrt(alone / float64(d)), ratio: (joint - noise) / (alone - noise)}
}

// ridged raises a variance enough to keep a covariance of constant or repeated features invertible.
func ridged(variance float64) float64 { return 1.02*variance + 1e-3 }

// factorCovariance returns the factors of the covariance of z's rows, or nil if they are too few or too wide.
func factorCovariance(z *mat.Dense) *mat.Cholesky {
	n, d := z.Dims()
	if d > maxRelatedFeatures || n < minRowsPerFeature*d {
		return nil
	}
	var covariance mat.SymDense
	stat.CovarianceMatrix(&covariance, z, nil)
	for f := range d {
		covariance.SetSym(f, f, ridged(covariance.At(f, f)))
	}
	if factors := new(mat.Cholesky); factors.Factorize(&covariance) {
		return factors
	}
	return nil
}
