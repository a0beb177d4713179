package status

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// When spells a time in UTC, with its day unless that is now's.
func When(t, now time.Time) string {
	t, now = t.UTC(), now.UTC()
	return t.Format(either(t.Format(time.DateOnly) == now.Format(time.DateOnly), "15:04:05 UTC", "2 Jan 15:04 UTC"))
}

// Number spells a number with commas.
func Number(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Signed spells a correction, with no sign on zero.
func Signed(v float64) string {
	text := fmt.Sprintf("%+.2f", v)
	return either(text[1:] == "0.00", text[1:], text)
}

// Count spells a number of things.
func Count(n int64, thing string) string { return Number(n) + " " + thing + either(n == 1, "", "s") }

// Ranges spells ascending numbers as "0-3, 7".
func Ranges(numbers []int) string {
	var parts []string
	for to := 0; to < len(numbers); to++ {
		from := to
		for to+1 < len(numbers) && numbers[to+1] == numbers[to]+1 {
			to++
		}
		parts = append(parts, strconv.Itoa(numbers[from])+either(to > from, "-"+strconv.Itoa(numbers[to]), ""))
	}
	return either(parts == nil, "none", strings.Join(parts, ", "))
}

var goString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// AsTyped takes Go's escapes out of the quoted names in a sentence, which may come from
// another package. A name with characters that cannot be seen keeps them.
func AsTyped(sentence string) string {
	return goString.ReplaceAllStringFunc(sentence, func(quoted string) string {
		name, err := strconv.Unquote(quoted)
		if err != nil || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) {
			return quoted
		}
		return `"` + name + `"`
	})
}

var plainWord = regexp.MustCompile(`^[\w.,:/=@-]+$`)

// shellWord quotes a text, if a shell would not take it as one word.
func shellWord(text string) string {
	return either(plainWord.MatchString(text), text, "'"+strings.ReplaceAll(text, "'", `'\''`)+"'")
}

func (l *Lag) String() string {
	text := either(l.Complete, "", "at least ") + Count(l.Messages, "message")
	switch {
	case l.Earlier == nil:
		return text
	case l.PerMinute == 0:
		return text + ", level"
	}
	return fmt.Sprintf("%s, %s from %s at %s", text, either(l.PerMinute > 0, "up", "down"), Number(int64(l.Earlier.Value)), When(l.Earlier.Time, l.Earlier.Time))
}

func (r Rows) String() string {
	return fmt.Sprintf("%s read, %s published, %s rejected", Number(r.In), Number(r.Out), Number(r.Rejected)) +
		either(r.Unreadable > 0, "; "+Count(r.Unreadable, "unreadable message"), "") +
		either(r.Lost.Messages > 0, "; "+Count(r.Lost.Messages, "message")+" lost to retention", "")
}

func (r Rejection) String() string {
	return either(r.Rows > 0, Count(r.Rows, "row")+" in ", "") + Count(r.Messages, "message")
}

func (d *Drift) String() string { return fmt.Sprintf("%.2f unmapped, %.2f mapped", d.Before, d.After) }

func (s *Score) String() string {
	if s.IsAccuracy() {
		return fmt.Sprintf("accuracy is %.1f%% unmapped and %.1f%% mapped", 100*s.Before, 100*s.After)
	}
	return fmt.Sprintf("RMSE is %.4g unmapped and %.4g mapped", s.Before, s.After)
}

func (k *Keys) String() string {
	return fmt.Sprintf("%s awake, %s asleep, %s held", Number(k.Awake), Number(k.Asleep), Number(k.Held)) + either(k.NotApplied, "; their corrections are not applied under the pin", "")
}

// Describe says what a worker does.
func (w Worker) Describe(now time.Time) string {
	switch w.State {
	case NotReady:
		return "not ready: " + w.Reason
	case Failed:
		return fmt.Sprintf("failed at %s: %s", When(w.Heard, now), w.Reason)
	case Silent, Lost:
		return fmt.Sprintf("%s since %s", w.State, When(w.Heard, now))
	case NoFigures:
		return "a member with no figures, as of an earlier release"
	}
	return "ready" + either(w.Refitter, ", refitter", "") + either(w.MapOnly, ", map-only", "")
}

// Describe says since when the model has served, and what keeps it there.
func (m *Model) Describe(now time.Time) string {
	since := either(m.Since.IsZero(), "", " at "+When(m.Since, now))
	if m.Pinned {
		return "pinned" + since + either(m.Newest == m.Version, "", "; the newest is "+m.Newest)
	}
	return "published" + since + either(m.Steady, "; the source is steady", "")
}
