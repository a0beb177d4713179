package state

import "strings"

// A Report is for people, and no worker decides by it. All that it says is in its payload,
// which package status defines, so one that is damaged stops nobody.
type Report struct{}

// ReportKey is where a report of some name is kept.
func ReportKey(name string) Key[Report] { return Key[Report](scope + "report/" + name) }

// Reports returns those whose names have a prefix, in no order.
func (v *View) Reports(prefix string) (all []Entry[Report]) {
	start := string(ReportKey(prefix))
	for key := range v.values {
		if strings.HasPrefix(key, start) {
			all = append(all, Get(v, Key[Report](key)))
		}
	}
	return all
}
