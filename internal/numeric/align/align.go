// Package align finds the cheapest global alignment of two sequences.
//
// An alignment is a path over the nodes (i, j), from (0, 0) to (n, m), where
// node (i, j) has used up i source items and j target items. Each step matches
// the next item of both sides, or skips the next item of one.
package align

import (
	"context"
	"math"
	"slices"
)

// Skipped stands in a Step for the side that has no item.
const Skipped = -1

// Step matches two items, or skips one if the other is Skipped.
type Step struct{ Source, Target int }

// Span is the nodes (i, Lo) to (i, Hi) of one row i, both included.
type Span struct{ Lo, Hi int }

// Costs prices the steps of an alignment.
type Costs interface {
	// Matches returns the costs of matching source item i to the target items
	// from lo up to but not including hi. They are read before the next call.
	Matches(i, lo, hi int) []float64
}

// Problem is an alignment of len(SourceGaps) items with len(TargetGaps).
type Problem struct {
	Costs                  Costs
	SourceGaps, TargetGaps []float64 // the cost of skipping each item
	Open                   float64   // added once for each run of skips that follows a match

	// Corridor holds, for each i from 0 to n, the nodes that the path may visit.
	// Both ends of a span never fall as i grows, each span touches the one
	// before, and the corridor holds (0, 0) and (n, m).
	Corridor []Span
}

// The choices made at a node, from which the path is read back.
const (
	bestMatches  = 1 << iota // the cheapest way here ends in a match
	openMatches              // so does the cheapest way here that goes on with a skip
	skipIsSource             // the cheapest skip that ends here is of a source item
)

// Solver reuses its memory from call to call. The zero value is ready to use.
type Solver struct {
	best, open []float64 // one row of the two tables
	choices    []uint8
	path       []Step
}

// Solve returns the least cost and a path that has it, valid until the next
// call. It takes O(1) time and one byte for each node of the corridor, and
// fails only if ctx ends. Costs must be finite.
//
// It is the dynamic programme of Needleman and Wunsch (1970), with the second
// table by which Gotoh (1982) prices a run of skips.
func (s *Solver) Solve(ctx context.Context, p *Problem) (float64, []Step, error) {
	m := len(p.TargetGaps)
	s.best, s.open = sized(s.best, m+1), sized(s.open, m+1)
	s.choices = sized(s.choices, Nodes(p.Corridor))
	for j := range s.best {
		s.best[j], s.open[j] = math.Inf(1), math.Inf(1)
	}
	s.best[0], s.open[0] = 0, 0
	for j := 1; j <= p.Corridor[0].Hi; j++ {
		s.open[j] = s.open[j-1] + p.TargetGaps[j-1]
		s.best[j], s.choices[j] = s.open[j], 0
	}
	choices := s.choices[p.Corridor[0].Hi+1:]
	for i, span := range p.Corridor[1:] {
		if err := ctx.Err(); err != nil {
			return 0, nil, err
		}
		s.advance(p, i, choices)
		choices = choices[span.Hi-span.Lo+1:]
	}
	return s.best[m], s.trace(p.Corridor), nil
}

// advance turns row i of the tables into row i + 1.
func (s *Solver) advance(p *Problem, i int, choices []uint8) {
	span, sourceGap := p.Corridor[i+1], p.SourceGaps[i]
	diagonal, left, lo := math.Inf(1), math.Inf(1), span.Lo
	if lo == 0 {
		diagonal, left = s.best[0], s.open[0]+sourceGap
		s.best[0], s.open[0], choices[0] = left, left, skipIsSource
		lo, choices = 1, choices[1:]
	} else if lo > p.Corridor[i].Lo {
		diagonal = s.best[lo-1]
	}
	if lo > span.Hi {
		return
	}
	matches := p.Costs.Matches(i, lo-1, span.Hi)
	count, opening := len(matches), p.Open
	best, open, gaps := s.best[lo:][:count], s.open[lo:][:count], p.TargetGaps[lo-1:][:count]
	choices = choices[:count]
	for k, cost := range matches {
		match, above, beside := diagonal+cost, open[k]+sourceGap, left+gaps[k]
		skip := min(above, beside)
		choices[k] = bit(match <= skip)*bestMatches | bit(match+opening <= skip)*openMatches | bit(above <= beside)*skipIsSource
		diagonal, left = best[k], min(match+opening, skip)
		best[k], open[k] = min(match, skip), left
	}
}

// bit compiles to no branch, which matters where choices are unpredictable.
func bit(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}

func (s *Solver) trace(corridor []Span) []Step {
	i := len(corridor) - 1
	j, end, table := corridor[i].Hi, len(s.choices), uint8(bestMatches)
	s.path = slices.Grow(s.path[:0], i+j)
	for i > 0 || j > 0 {
		span := corridor[i]
		choice := s.choices[end-1-(span.Hi-j)]
		if choice&(table|skipIsSource) == 0 {
			j, table = j-1, openMatches
			s.path = append(s.path, Step{Skipped, j})
			continue
		}
		i, end = i-1, end-(span.Hi-span.Lo+1)
		if choice&table != 0 {
			j, table = j-1, bestMatches
			s.path = append(s.path, Step{i, j})
		} else {
			table = openMatches
			s.path = append(s.path, Step{i, Skipped})
		}
	}
	slices.Reverse(s.path)
	return s.path
}

// Band appends to dst the corridor in which neither side gets more than band
// items ahead of the other, beyond what their lengths force:
//
//	min(0, m − n) − band ≤ j − i ≤ max(0, m − n) + band
//
// A band of zero stands for no limit.
func Band(dst []Span, n, m, band int) []Span {
	if band == 0 || band > n+m {
		band = n + m
	}
	for i := range n + 1 {
		dst = append(dst, Span{max(0, i+min(0, m-n)-band), min(m, i+max(0, m-n)+band)})
	}
	return dst
}

// Nodes counts the nodes of a corridor.
func Nodes(corridor []Span) int {
	nodes := 0
	for _, span := range corridor {
		nodes += span.Hi - span.Lo + 1
	}
	return nodes
}

func sized[T any](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }
