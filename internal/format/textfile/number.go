package textfile

import (
	"strconv"
	"strings"
)

// form is how a number is written.
type form uint8

const (
	valid      form = 1 << iota
	fractional      // it has a decimal mark or an exponent, or is infinite
	marked          // it has a decimal mark
	grouped         // its thousands are separated
	padded          // it starts with a needless zero or plus, as ids do
)

var groupMarks = []string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"}

// scanNumber checks that text is a number with the given decimal mark.
func scanNumber(text string, mark byte) form {
	f := valid
	switch {
	case strings.HasPrefix(text, "-"):
		text = text[1:]
	case strings.HasPrefix(text, "+"):
		text, f = text[1:], f|padded
	default:
		text = strings.TrimPrefix(text, "\u2212")
	}
	whole, rest := digits(text)
	if whole > 1 && text[0] == '0' {
		f |= padded
	}
	if whole == 0 && (strings.EqualFold(rest, "inf") || strings.EqualFold(rest, "infinity")) {
		return f | fractional
	}
	if whole > 0 && whole <= 3 && text[0] != '0' && len(rest) > 3 && rest[0] != mark {
		if after := skipGroups(rest); after != rest {
			rest, f = after, f|grouped
		}
	}
	fraction := 0
	if rest != "" && rest[0] == mark {
		fraction, rest = digits(rest[1:])
		f |= fractional | marked
	}
	if len(rest) > 1 && rest[0]|0x20 == 'e' {
		exponent := rest[1:]
		if exponent[0] == '+' || exponent[0] == '-' {
			exponent = exponent[1:]
		}
		if n, after := digits(exponent); n > 0 && f&grouped == 0 {
			rest, f = after, f|fractional
		}
	}
	if whole+fraction == 0 || rest != "" {
		return 0
	}
	return f
}

func digits(text string) (n int, rest string) {
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n, text[n:]
}

// skipGroups skips groups of three digits that each follow the same mark.
func skipGroups(text string) string {
	for _, mark := range groupMarks {
		rest := text
		for strings.HasPrefix(rest, mark) {
			n, after := digits(rest[len(mark):])
			if n != 3 {
				break
			}
			rest = after
		}
		if rest != text {
			return rest
		}
	}
	return text
}

// parseNumber reads a number with the given decimal mark.
func parseNumber(text string, mark byte) (float64, bool) {
	f := scanNumber(text, mark)
	if f == 0 {
		return 0, false
	}
	if f&grouped != 0 || f&marked != 0 && mark != '.' || text[0] >= 0x80 {
		text = strings.Map(func(r rune) rune {
			switch {
			case r == rune(mark):
				return '.'
			case r == '\u2212':
				return '-'
			case r >= 0x80 || strings.ContainsRune(",. '", r):
				return -1
			}
			return r
		}, text)
	}
	v, _ := strconv.ParseFloat(text, 64) // out of range is infinite, which is reported later
	return v, true
}

// isBlank reports whether text is one of the usual ways to write no number.
func isBlank(text string) bool {
	switch text {
	case "", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "-nan", "null", "NULL", "None":
		return true
	}
	return false
}

func parseBool(text string) (value, ok bool) {
	value = strings.EqualFold(text, "true")
	return value, value || strings.EqualFold(text, "false")
}

// elements splits a vector, which is written [1, 2.5, null].
func elements(text string) ([]string, bool) {
	if len(text) < 2 || text[0] != '[' || text[len(text)-1] != ']' {
		return nil, false
	}
	if text = strings.TrimSpace(text[1 : len(text)-1]); text == "" {
		return nil, true
	}
	parts := strings.Split(text, ",")
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
		if scanNumber(parts[i], '.')&(valid|grouped) != valid && (parts[i] == "" || !isBlank(parts[i])) {
			return nil, false
		}
	}
	return parts, true
}
