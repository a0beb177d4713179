package codec

import (
	"fmt"
	"slices"
	"strings"
)

// Column describes a column of numbers.
type Column struct {
	Name    string `json:"name"`
	Width   int    `json:"width,omitempty"`   // 0 for a scalar, or else the vector's length
	Integer bool   `json:"integer,omitempty"` // whether it holds integers
	// Caveat, if set, says why the column is not chosen unless it is asked for: it is a "decimal" or a "time".
	Caveat string `json:"caveat,omitempty"`
	// Nested is set for a member of a struct or a Spark vector, of which the same holds. Chosen features have neither.
	Nested bool `json:"nested,omitempty"`

	// What a reading of a file showed.
	empty, id bool
}

func (c Column) dims() int { return max(1, c.Width) }

// Features are the columns that a map reads and writes, in the order of its dimensions.
type Features []Column

// Dims returns the number of dimensions.
func (f Features) Dims() int {
	d := 0
	for _, c := range f {
		d += c.dims()
	}
	return d
}

// Names returns a name for each dimension. Those of a vector v are v[0], v[1] and so on.
func (f Features) Names() []string {
	names := make([]string, 0, f.Dims())
	for _, c := range f {
		if c.Width == 0 {
			names = append(names, c.Name)
		}
		for k := range c.Width {
			names = append(names, fmt.Sprintf("%s[%d]", c.Name, k))
		}
	}
	return names
}

// Equal reports whether both have the same names and widths in the same order.
// Whether a column holds integers does not matter to a map.
func (f Features) Equal(other Features) bool {
	return slices.EqualFunc(f, other, func(a, b Column) bool { return a.Name == b.Name && a.Width == b.Width })
}

// String lists the columns, leaving out the middle of a long list.
func (f Features) String() string {
	names := make([]string, len(f))
	for i, c := range f {
		if names[i] = c.Name; c.Width > 0 {
			names[i] += fmt.Sprintf(" (%d values)", c.Width)
		}
	}
	return listNames(names)
}

func listNames(names []string) string {
	const head, tail = 16, 3
	if len(names) == 0 {
		return "none"
	}
	if len(names) > head+tail+1 {
		gap := fmt.Sprintf("... %d more ...", len(names)-head-tail)
		names = slices.Concat(names[:head], []string{gap}, names[len(names)-tail:])
	}
	return fmt.Sprintf("%.1000s", strings.Join(names, ", "))
}

// nameIndex finds columns by name. An exact match wins; failing that, case and
// surrounding spaces do not matter.
type nameIndex struct{ exact, loose map[string][]int }

func indexNames(names []string) nameIndex {
	index := nameIndex{map[string][]int{}, map[string][]int{}}
	for i, name := range names {
		index.exact[name] = append(index.exact[name], i)
		index.loose[fold(name)] = append(index.loose[fold(name)], i)
	}
	return index
}

func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// find returns the place of the named column, or -1.
func (n nameIndex) find(name string) (int, error) {
	found := n.exact[name]
	if found == nil {
		found = n.loose[fold(name)]
	}
	switch len(found) {
	case 0:
		return -1, nil
	case 1:
		return found[0], nil
	}
	return -1, fmt.Errorf("%d columns answer to the name %q", len(found), name)
}
