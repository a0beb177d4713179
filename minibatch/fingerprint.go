package minibatch

import "fmt"

// fingerprint is a hash of the settings whose change brings a review. A guide stores it.
//
// At the default tuning it equals methodHash, which is what the first release
// stores, so that refitters of both agree during a rolling upgrade.
func (s Settings) fingerprint() uint64 {
	defaults := Defaults()
	defaults.unordered = s.unordered
	if s.tuningHash() == defaults.tuningHash() {
		return s.methodHash()
	}
	return hash(s.methodHash(), s.tuningHash())
}

// methodHash also names epochs, and so seeds the random draws. A setting added to it would change every seeded result.
func (s Settings) methodHash() uint64 {
	h := hashText(fmt.Sprintln(s.Prior, s.Pull, s.Scale, s.Debias, s.Bias, s.Coupling, s.Map, s.Landmarks, s.Sigma))
	if s.Response {
		return hash(h)
	}
	return h
}

func (s Settings) tuningHash() uint64 {
	if s.unordered {
		// Fit sets these itself, and changes them between its refits.
		s.HalfLife, s.TargetHalfLife = 0, 0
	}
	return hashText(fmt.Sprintln(s.SplitRows, s.HalfLife, s.TargetHalfLife, s.Epsilon, s.Mass, s.LambdaGamma, s.Steps))
}
