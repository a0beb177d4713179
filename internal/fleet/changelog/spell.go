package changelog

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Spell quotes a key that is not text, as a record's may not be, or that could be taken for a quoted one.
func Spell(key string) string {
	if !utf8.ValidString(key) || strings.HasPrefix(key, `"`) {
		return strconv.Quote(key)
	}
	return key
}
