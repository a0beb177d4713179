package minibatch

import (
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/numeric/steady"
)

// Steady reports whether the learner has caught up with the source, so that more rows like those of Sample would leave the map much as it is.
func (g *Guide) Steady(s Settings) bool {
	settled := g.clock-g.changedAt >= int64(steady.RelearnHalfLives*s.HalfLife) && g.clock-g.epochStart >= int64(settlingHalfLives*s.HalfLife)
	// A feature is named for a number of rows, so the clock must go on.
	if !settled || g.hold != nil || g.refusals > 0 || g.levels.anyNamed() || len(g.pool) < 3*steady.LeastRows/2 {
		return false
	}
	older := max(steady.LeastRows, len(g.pool)/2)
	return steady.Alike(matrix(g.pool[:older]), matrix(g.pool[older:]))
}

// Sample returns a copy of the sample of recent source rows that the model rests on, oldest first.
func (g *Guide) Sample() *mat.Dense { return matrix(g.pool) }
