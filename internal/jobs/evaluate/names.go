package evaluate

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var goString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// asTyped takes Go's escapes out of the quoted names in a sentence, which may come from
// another package. A name with characters that cannot be seen keeps them.
func asTyped(sentence string) string {
	return goString.ReplaceAllStringFunc(sentence, func(quoted string) string {
		name, err := strconv.Unquote(quoted)
		if err != nil || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) {
			return quoted
		}
		return `"` + name + `"`
	})
}

// namesAsTyped is an error whose text goes through asTyped.
type namesAsTyped struct{ error }

func (e namesAsTyped) Error() string { return asTyped(e.error.Error()) }
func (e namesAsTyped) Unwrap() error { return e.error }

// shortName quotes a key or a class, for asTyped, so that it is short and cannot pass for the null key.
func shortName(name string) string {
	const mostRunes = 48
	if name == "" {
		return "(null)"
	}
	short := fmt.Sprintf("%.*q", mostRunes, name)
	if short != strconv.Quote(name) {
		short += "..."
	}
	return short
}

// examples lists the first few of some names.
func examples(names []string) string {
	const mostNamed = 3
	if len(names) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
	}
	return strings.Join(names, ", ")
}
