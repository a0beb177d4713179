package codec

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Selection says which columns are features. Entries are names, or patterns
// with *, ? and [...].
type Selection struct {
	Features []string // empty for every float column that both sides have
	Ignore   []string
	Label    string // or the response
	Bag      string // like Label, never a feature
	By       string // likewise
	ID       string // likewise
}

// ErrSelection is matched by the errors that a different Selection would cure.
var ErrSelection = errors.New("cannot choose the features")

// pandasIndex matches the names under which pandas saves its index.
var pandasIndex = regexp.MustCompile(`^(__index_level_\d+__|)$`)

// ChooseFeatures picks, in the target's order and spelling, the columns that
// both sides have and s selects. The rules are in docs/messages.md.
func ChooseFeatures(source, target []Column, s Selection) (Features, error) {
	features, err := choose(source, target, s)
	if limit := DefaultLimits().Features; err == nil && features.Dims() > limit {
		err = fmt.Errorf("%d features are %w of %d", features.Dims(), ErrLimit, limit)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSelection, err)
	}
	return features, nil
}

func choose(source, target Features, s Selection) (Features, error) {
	names := target.columnNames()
	left, err := matchAll(target, s.Ignore)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{s.Label, s.Bag, s.By, s.ID} {
		if i, _ := indexNames(names).find(name); name != "" && i >= 0 {
			left[i] = true
		}
	}
	named, err := matchAll(target, s.Features)
	if err != nil {
		return nil, err
	}
	if err := checkNamed(source, target, s); err != nil {
		return nil, err
	}

	var chosen, integers, others Features
	inSource, inTarget := indexNames(source.columnNames()), indexNames(names)
	for i, c := range target {
		if left[i] || pandasIndex.MatchString(c.Name) || len(s.Features) > 0 && !named[i] {
			continue
		}
		j, err := inSource.find(c.Name)
		if err != nil {
			return nil, fmt.Errorf("in the source, %w", err)
		}
		if j < 0 || source[j].Name != c.Name && inTarget.exact[source[j].Name] != nil {
			continue
		}
		if _, err := inTarget.find(c.Name); err != nil {
			return nil, fmt.Errorf("in the target, %w", err)
		}
		caveat := cmp.Or(c.Caveat, source[j].Caveat)
		if len(s.Features) == 0 && (caveat != "" || c.Nested || source[j].Nested) {
			if caveat != timeCaveat && haveFloats(c, source[j]) {
				others = append(others, Column{Name: c.Name, Width: c.Width})
			}
			continue
		}
		if len(s.Features) == 0 && (c.id || source[j].id || c.empty && source[j].empty) {
			continue
		}
		if c.empty || source[j].empty {
			side := map[bool]string{true: "source", false: "target"}[source[j].empty]
			return nil, fmt.Errorf("column %q is empty in the %s: every value is missing (leave it out with --ignore)", c.Name, side)
		}
		if source[j].Width != c.Width {
			return nil, fmt.Errorf("column %q holds %s in the source but %s in the target", c.Name, shape(source[j].Width), shape(c.Width))
		}
		if c = (Column{Name: c.Name, Width: c.Width, Integer: c.Integer && source[j].Integer}); c.Integer && len(s.Features) == 0 {
			integers = append(integers, c)
		} else {
			chosen = append(chosen, c)
		}
	}
	switch {
	case len(integers) > 0 && len(s.Ignore) == 0:
		return nil, fmt.Errorf("an integer column may be a sensor or an id, and both sides have %v: "+
			"name the features with --features, or the others with --ignore (a label with --label)", integers)
	case len(chosen) > 0:
		return chosen, nil
	case len(integers) > 0:
		return integers, nil
	case len(others) > 0:
		return others, nil
	}
	return nil, fmt.Errorf("no column of numbers is left that both sides have (the source has %v; the target has %v)", source, target)
}

// haveFloats reports whether two sides' columns make a feature of floats.
func haveFloats(a, b Column) bool {
	return a.Width == b.Width && !a.empty && !b.empty && (!a.Integer || !b.Integer)
}

func shape(width int) string {
	if width == 0 {
		return "single numbers"
	}
	return fmt.Sprintf("vectors of %d", width)
}

func (f Features) columnNames() []string {
	names := make([]string, len(f))
	for i, c := range f {
		names[i] = c.Name
	}
	return names
}

// checkNamed makes sure that each entry of s.Features selects something on both sides.
func checkNamed(source, target Features, s Selection) error {
	for _, entry := range s.Features {
		for _, other := range []struct{ role, name string }{{"label", s.Label}, {"bag", s.Bag}, {"key", s.By}, {"id", s.ID}} {
			if other.name != "" && fold(entry) == fold(other.name) {
				return fmt.Errorf("%q cannot be both the %s and a feature", entry, other.role)
			}
		}
	}
	for i, columns := range []Features{source, target} {
		side, index := []string{"source", "target"}[i], indexNames(columns.columnNames())
		for _, entry := range s.Features {
			found, err := match(columns, index, entry)
			if err != nil {
				return err
			}
			if len(found) == 0 {
				return fmt.Errorf("no column of numbers in the %s matches %q (it has %v)", side, entry, columns)
			}
		}
	}
	return nil
}

func matchAll(columns Features, entries []string) (map[int]bool, error) {
	index, matched := indexNames(columns.columnNames()), map[int]bool{}
	for _, entry := range entries {
		found, err := match(columns, index, entry)
		if err != nil {
			return nil, err
		}
		for _, i := range found {
			matched[i] = true
		}
	}
	return matched, nil
}

// match returns the columns that an entry selects. It is tried as a name first,
// since names such as "T [K]" look like patterns. A pattern without a dot takes
// nested columns only if it matches no other.
func match(columns Features, index nameIndex, entry string) ([]int, error) {
	if found := index.exact[entry]; len(found) > 0 {
		return found, nil
	}
	if i, err := index.find(entry); err != nil || i >= 0 {
		return []int{i}, err
	}
	var found []int
	for _, normalise := range []func(string) string{strings.TrimSpace, fold} {
		// To path.Match a slash is special, but in "m/s" it is not.
		text := func(s string) string { return strings.ReplaceAll(normalise(s), "/", "\x00") }
		for i, c := range columns {
			ok, err := path.Match(text(entry), text(c.Name))
			if err != nil {
				return nil, fmt.Errorf("%q is neither a column nor a valid pattern", entry)
			}
			if ok {
				found = append(found, i)
			}
		}
		if len(found) > 0 {
			break
		}
	}
	top := slices.DeleteFunc(slices.Clone(found), func(i int) bool { return columns[i].Nested })
	if len(top) > 0 && !strings.Contains(entry, ".") {
		return top, nil
	}
	return found, nil
}
