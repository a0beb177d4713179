package codec

import (
	"fmt"
	"slices"
)

// LeftOut names each column that holds numbers on a side and is not among the
// features that ChooseFeatures gave, in one sentence for each reason. It passes
// over those that s gives another role or ignores, and a saved pandas index.
func LeftOut(source, target []Column, s Selection, features Features) (sentences []string) {
	sides := []Features{source, target}
	indices := []nameIndex{indexNames(sides[0].columnNames()), indexNames(sides[1].columnNames())}
	settled := map[string]bool{}
	for _, name := range append(features.columnNames(), s.Label, s.Bag, s.By, s.ID) {
		settled[fold(name)] = true
	}
	var reasons []string
	names := map[string][]string{}
	for side, columns := range sides {
		ignored, _ := matchAll(columns, s.Ignore) // ChooseFeatures reports a bad pattern
		for i, c := range columns {
			if ignored[i] || settled[fold(c.Name)] || pandasIndex.MatchString(c.Name) {
				continue
			}
			reason := "only the " + []string{"source", "target"}[side] + " has numbers under that name"
			if j, _ := indices[1-side].find(c.Name); j >= 0 {
				reason = whyNotChosen(c, sides[1-side][j], s)
			}
			if !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
			settled[fold(c.Name)], names[reason] = true, append(names[reason], c.Name)
		}
	}
	for _, reason := range reasons {
		sentences = append(sentences, fmt.Sprintf("%s: %s", listNames(names[reason]), reason))
	}
	return sentences
}

// whyNotChosen says so of a column that both sides have.
func whyNotChosen(a, b Column, s Selection) string {
	const advice = " (to map it, name it with --features)"
	switch {
	case len(s.Features) > 0:
		return "not among --features"
	case a.empty || b.empty:
		return "every value is missing"
	case a.Caveat == timeCaveat || b.Caveat == timeCaveat:
		return "it looks like a time" + advice
	case a.Nested || b.Nested:
		return "it is nested" + advice
	case a.Caveat == decimalCaveat || b.Caveat == decimalCaveat:
		return "it holds decimals" + advice
	}
	return "it holds integers, which may be ids" + advice
}
