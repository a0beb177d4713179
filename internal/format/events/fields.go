package events

// Lacking returns the rows in which no one field answers to a name. A field that is null answers.
func (s Span) Lacking(name string) (rows []int) {
	p := &Projection{Faults: map[int]string{}, span: s, columns: []Column{{Name: name, Kind: Token}}}
	p.matchNames()
	p.findCells()
	for row, cell := range p.cells {
		if cell < 0 {
			rows = append(rows, row)
		}
	}
	return rows
}
