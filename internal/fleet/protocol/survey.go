package protocol

import (
	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/state"
)

// mostColumns bounds a union of columns against messages that keep naming new ones.
const mostColumns = 1 << 16

// A ColumnSet is the union of the columns of many messages, in order of first
// sight. A union lets one message that lacks a column go to the dead topic
// without narrowing the fleet's features.
type ColumnSet struct {
	Columns []codec.Column
	index   map[string]int
}

// Add takes in a message's columns.
func (s *ColumnSet) Add(columns []codec.Column) {
	if s.index == nil {
		s.index = map[string]int{}
	}
	for _, c := range columns {
		if i, known := s.index[c.Name]; known {
			// Writers that infer types make a float column of whole numbers an integer one.
			s.Columns[i].Integer = s.Columns[i].Integer && c.Integer
		} else if len(s.Columns) < mostColumns {
			s.index[c.Name] = len(s.Columns)
			s.Columns = append(s.Columns, c)
		}
	}
}

// A survey tells the refitter, whose own partition may be empty, which columns
// a source partition has. It is idle once the fleet has its features.
type survey struct {
	set  ColumnSet
	rows int
	// next is the offset after the last message noted.
	next int64

	reportedRows, reportedColumns int
	reported                      timer
}

func (v *survey) note(s Settings, view *state.View, messages []Message) {
	if s.MapOnly || PhaseOf(view) != ChoosingFeatures {
		return
	}
	for _, m := range messages {
		if rows, _ := m.Size(); rows > 0 && m.Offset() >= v.next {
			v.set.Add(m.Columns())
			v.rows, v.next = v.rows+rows, m.Offset()+1
		}
	}
}

// report writes the survey if it has news, or if a late write has undone it.
func (v *survey) report(s Settings, in Input, id int) (out actions) {
	if v.rows == 0 || PhaseOf(in.View) != ChoosingFeatures {
		return nil
	}
	stored := in.View.Columns(id).Body
	news := v.reportedRows < min(v.rows, s.WarmupRows) || v.reportedColumns < len(v.set.Columns)
	undone := stored.Rows < v.reportedRows || len(stored.Columns) < v.reportedColumns
	if news || undone && v.reported.reached(rewriteAfter, in.Now) {
		v.reportedRows, v.reportedColumns, v.reported = v.rows, len(v.set.Columns), startedAt(in.Now)
		out.write(state.ColumnsKey(id).Record(state.Columns{TargetEpoch: in.View.Reset().TargetEpoch, Rows: v.rows, Columns: v.set.Columns}, nil))
	}
	return out
}

// surveyedRows counts the rows in the partitions' surveys.
func surveyedRows(view *state.View, partitions int) (rows int) {
	for id := range partitions {
		rows += view.Columns(id).Body.Rows
	}
	return rows
}

// surveyedColumns returns the union of the partitions' surveys.
func surveyedColumns(view *state.View, partitions int) []codec.Column {
	var set ColumnSet
	for id := range partitions {
		set.Add(view.Columns(id).Body.Columns)
	}
	return set.Columns
}
