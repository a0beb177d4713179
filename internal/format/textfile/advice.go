package textfile

import (
	"fmt"
	"regexp"
	"strings"
)

var libsvmPair = regexp.MustCompile(`^\d+:[-+.\d][-+.\deE]*$`)

// Advice shows a cell that holds several numbers with spaces between them, and
// says what to do about it. It is empty for any other cell.
func Advice(cell string) string {
	parts := strings.Fields(strings.Trim(cell, "[] "))
	advice := "pass --separator spaces"
	switch numbers := count(parts, isNumber); {
	case count(parts, libsvmPair.MatchString) > 1:
		advice = "it is in LIBSVM's format, which must be converted to columns first"
	case numbers < 2 || 2*numbers < len(parts):
		return ""
	case strings.HasPrefix(cell, "["):
		advice = "a vector needs commas, as in [1.5, 2], which NumPy's tolist() gives"
	}
	return fmt.Sprintf("%.60q holds several numbers in one cell (%s)", cell, advice)
}
