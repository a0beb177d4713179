package protocol

import (
	"slices"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/state"
)

// A survey tells the refitter, whose own partition may be empty, which columns
// a source partition has. It is idle once the fleet has its features.
type survey struct {
	set  ColumnSet
	rows int
	// next is the offset after the last message noted.
	next int64
	// columns are those of the set, as of the last note.
	columns []codec.Column

	reportedRows    int
	reportedColumns []codec.Column
	reported        timer
}

func (v *survey) note(s Settings, view *state.View, messages []Message) {
	if s.MapOnly || PhaseOf(view) != ChoosingFeatures {
		return
	}
	before := v.rows
	for _, m := range messages {
		if rows, _ := m.Size(); rows > 0 && m.Offset() >= v.next {
			m.Survey(&v.set)
			v.rows, v.next = v.rows+rows, m.Offset()+1
		}
	}
	if v.rows > before {
		v.columns = v.set.Columns()
	}
}

// report writes the survey if it has news, or if a late write has undone it.
func (v *survey) report(s Settings, in Input, id int) (out actions) {
	if v.rows == 0 || PhaseOf(in.View) != ChoosingFeatures {
		return nil
	}
	stored := in.View.Columns(id).Body
	news := v.reportedRows < min(v.rows, s.WarmupRows) || !slices.Equal(v.reportedColumns, v.columns)
	undone := stored.Rows < v.reportedRows || len(stored.Columns) < len(v.reportedColumns)
	if news || undone && v.reported.reached(rewriteAfter, in.Now) {
		v.reportedRows, v.reportedColumns, v.reported = v.rows, v.columns, startedAt(in.Now)
		out.write(state.ColumnsKey(id).Record(state.Columns{TargetEpoch: in.View.Reset().TargetEpoch, Rows: v.rows, Columns: v.columns}, nil))
	}
	return out
}

// SurveyedRows counts the rows in the partitions' surveys.
func SurveyedRows(view *state.View, partitions int) (rows int) {
	for id := range partitions {
		rows += view.Columns(id).Body.Rows
	}
	return rows
}

// surveyedColumns returns the union of the partitions' surveys.
func surveyedColumns(view *state.View, partitions int) []codec.Column {
	var set ColumnSet
	for id := range partitions {
		stored := view.Columns(id).Body
		set.Add(stored.Columns, stored.Rows)
	}
	return set.Columns()
}
