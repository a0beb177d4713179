//go:build unix

package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
)

// An inventory holds what one build was seen to offer, as a set of items of each kind.
type inventory map[string]map[string]bool

func (v inventory) add(kind, format string, args ...any) {
	if v[kind] == nil {
		v[kind] = map[string]bool{}
	}
	v[kind][fmt.Sprintf(format, args...)] = true
}

// addFile adds a file by its content.
func (v inventory) addFile(kind, name, path string) error {
	data, err := os.ReadFile(path)
	v.add(kind, "%s with SHA-256 %.8x", name, sha256.Sum256(data))
	return err
}

// addJSON adds each value of a decoded document with its path, so that a later build may add fields.
func (v inventory) addJSON(kind, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			v.addJSON(kind, path+"."+key, field)
		}
	case []any:
		for i, element := range value {
			v.addJSON(kind, fmt.Sprintf("%s[%d]", path, i), element)
		}
	default:
		v.add(kind, "%s = %v", path, value)
	}
}

// mostListed bounds the lost items of one kind that an error lists.
const mostListed = 20

// keptBy fails for each item of the given kinds that a later inventory lacks,
// and for a kind that has none, since nothing would then be compared.
func (v inventory) keptBy(later inventory, kinds ...string) error {
	var faults []error
	var counts []string
	for _, kind := range kinds {
		if len(v[kind]) == 0 {
			faults = append(faults, fmt.Errorf("the release showed no %s, so the check itself is broken", kind))
		}
		lost := slices.DeleteFunc(slices.Sorted(maps.Keys(v[kind])), func(item string) bool { return later[kind][item] })
		for _, item := range lost[:min(len(lost), mostListed)] {
			faults = append(faults, fmt.Errorf("lost %s: %s", kind, item))
		}
		if len(lost) > mostListed {
			faults = append(faults, fmt.Errorf("and %d more", len(lost)-mostListed))
		}
		counts = append(counts, fmt.Sprintf("%s %d", kind, len(v[kind])))
	}
	log.Print("  compared: ", strings.Join(counts, ", "))
	return errors.Join(faults...)
}

// compare takes an inventory of each build. The new one must have all that the old one has.
func (c comparison) compare(take func(build, inventory) error, kinds ...string) error {
	before, after := inventory{}, inventory{}
	if err := take(c.old, before); err != nil {
		return fmt.Errorf("the release: %w", err)
	}
	if err := take(c.new, after); err != nil {
		return err
	}
	return before.keptBy(after, kinds...)
}
