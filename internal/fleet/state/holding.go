package state

// Holding returns a view that keeps whole only the summaries of some partitions, now and after further
// records. Of the others it keeps the body, which is all that the protocol decides from.
//
// If v has only the body of one that is wanted, the new view has no value for that key. The caller
// must give it the key's records again, from the offset in reread on.
func (v *View) Holding(partitions []int) (next *View, reread map[string]int64) {
	next, reread = v.clone(), map[string]int64{}
	next.held = make(map[string]bool, len(partitions))
	for _, id := range partitions {
		next.held[string(SummaryKey(id))] = true
	}
	for key, found := range v.values {
		if found.raw == nil && next.held[key] {
			reread[key] = found.offset
			next.remove(key)
		} else {
			next.values[key] = next.kept(key, found)
		}
	}
	return next, reread
}

// kept returns as much of a value as the view holds.
func (v *View) kept(key string, whole *value) *value {
	summary, isSummary := whole.body.(Summary)
	if !isSummary || v.held == nil || v.held[key] {
		return whole
	}
	summary.Sections = nil
	return &value{offset: whole.offset, rank: whole.rank, body: summary}
}
