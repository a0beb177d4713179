package textfile

import (
	"fmt"
	"strconv"
	"strings"
)

// profile counts what a column's cells could be.
type profile struct {
	filled       int // cells that are not missing
	point, comma reading
	ambiguous    int // numbers that the decimal mark changes, such as 1,234
	booleans     int
	quoted       int  // in JSON, strings
	long         bool // an integer that float64 cannot hold,
	huge         bool // and one that int64 cannot

	vectors      int
	widths       map[int]int
	vectorsForms form

	first    string // cell
	object   objectProfile
	tooLarge bool // to open its objects
}

// reading counts the cells that are numbers under one decimal mark.
type reading struct {
	numbers int
	proofs  int // those that use the mark, and are no number under the other
	forms   form
}

func (r *reading) add(f, other form) {
	if f != 0 {
		r.numbers++
		r.forms |= f
	}
	if f&marked != 0 && other == 0 {
		r.proofs++
	}
}

func (p *profile) add(s *Spelling, cell string) {
	text := s.content(cell)
	if s.isMissing(text, '.') || s.isMissing(text, ',') && scanNumber(text, '.') == 0 {
		return
	}
	if p.filled++; p.filled == 1 {
		p.first = fmt.Sprintf("%.100s", text)
	}
	if s.JSON && cell[0] == '"' {
		p.quoted++
	}
	point, comma := scanNumber(text, '.'), scanNumber(text, ',')
	if s.JSON && cell[0] != '"' && point&marked != 0 {
		comma = 0
	}
	p.point.add(point, comma)
	p.comma.add(comma, point)
	if point != 0 && comma != 0 && (point|comma)&marked != 0 {
		p.ambiguous++
	}
	if point|comma != 0 {
		p.addLength(text, point)
	} else if _, ok := parseBool(text); ok {
		p.booleans++
	} else if parts, ok := elements(text); ok {
		p.addVector(parts)
	}
}

func (p *profile) addLength(text string, f form) {
	const exactDigits = 15
	if len(text) > exactDigits && f&(valid|fractional|grouped) == valid {
		_, err := strconv.ParseInt(text, 10, 64)
		p.long, p.huge = true, p.huge || err != nil
	}
}

func (p *profile) addVector(parts []string) {
	if p.vectors++; p.widths == nil {
		p.widths = map[int]int{}
	}
	p.widths[len(parts)]++
	for _, part := range parts {
		f := scanNumber(part, '.')
		p.vectorsForms |= f
		p.addLength(part, f)
	}
}

// spelling decides what the column holds: what most of its cells are. mark is
// the file's decimal mark, which is either forced, or proven by some cell, or a guess.
func (p *profile) spelling(s Spelling, mark byte, forced, proven bool) Spelling {
	tie := p.point.numbers == p.comma.numbers
	s.Comma = mark == ','
	if !tie && !forced {
		s.Comma = p.comma.numbers > p.point.numbers
	}
	r := p.point
	if s.Comma {
		r = p.comma
	}
	switch {
	case p.filled == 0:
		s.Kind, s.Empty = Number, true
	case 2*r.numbers > p.filled:
		// A comma is no likelier to be a decimal mark for being in a file of points.
		guessed := !forced && !proven && (mark == 0 || p.comma.forms&marked != 0)
		s.Kind, s.Ambiguous = Number, tie && p.ambiguous > 0 && guessed
		s.Integer = r.forms&fractional == 0 && !s.Ambiguous
		s.ID = s.Integer && (r.forms&padded != 0 || p.huge || p.quoted > 0)
		s.Irregular = r.numbers < p.filled || r.forms&grouped != 0 || s.ID || s.Ambiguous || p.quoted > 0 || p.long && !s.Integer
	case 2*p.vectors > p.filled:
		s.Kind, s.Comma, s.Integer = Vector, false, p.vectorsForms&fractional == 0
		s.Irregular = p.vectors < p.filled || p.huge || p.quoted > 0 || p.long && !s.Integer
		for width, n := range p.widths {
			if 10*n >= 9*p.vectors {
				s.Width = width
			}
		}
	case p.booleans == p.filled && p.quoted == 0:
		s.Kind = Boolean
	default:
		s.Kind, s.Advice = Text, Advice(p.first)
	}
	return s
}

// isJunk reports whether cells hold nothing but spaces and stray separators.
func isJunk(cells []string) bool {
	for _, cell := range cells {
		if strings.Trim(cell, " \t,;\u00a0\x1a\x00") != "" {
			return false
		}
	}
	return true
}
