package evaluate

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/otstream/otstream/internal/fleet/status"
)

// namesAsTyped is an error whose text goes through status.AsTyped.
type namesAsTyped struct{ error }

func (e namesAsTyped) Error() string { return status.AsTyped(e.error.Error()) }
func (e namesAsTyped) Unwrap() error { return e.error }

// shortName quotes a key or a class, for status.AsTyped, so that it is short and cannot pass for the null key.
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
