package recent

import "time"

const (
	// restFactor keeps each of four jobs to a two-hundredth of a core: copying rows, measuring them, finding labels and scoring them.
	restFactor = 200
	// restDebt is how much rest may be owed. A burst of 0.3 s is thus done in full.
	restDebt = time.Minute
)

// A Pace spreads work out, so that each piece is followed by restFactor times as much rest.
type Pace struct{ rested time.Time }

// Worked notes a piece that has just ended.
func (p *Pace) Worked(began time.Time) {
	if p.rested.Before(began) {
		p.rested = began
	}
	p.rested = p.rested.Add(restFactor * time.Since(began))
}

// Wait is how long the next piece must wait. It may be negative.
func (p *Pace) Wait() time.Duration { return time.Until(p.rested.Add(-restDebt)) }
