package pipeline

import (
	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// mostColumns bounds a union of columns against messages that keep naming new ones.
const mostColumns = 1 << 16

// A columnSet is the union of the columns of many messages, in order of first
// sight. A union lets one message that lacks a column go to the dead topic
// without narrowing the fleet's features.
type columnSet struct {
	columns []codec.Column
	index   map[string]int
}

func (s *columnSet) add(columns []codec.Column) {
	if s.index == nil {
		s.index = map[string]int{}
	}
	for _, c := range columns {
		if i, known := s.index[c.Name]; known {
			// Writers that infer types make a float column of whole numbers an integer one.
			s.columns[i].Integer = s.columns[i].Integer && c.Integer
		} else if len(s.columns) < mostColumns {
			s.index[c.Name] = len(s.columns)
			s.columns = append(s.columns, c)
		}
	}
}

// A survey tells the refitter, whose own partition may be empty, which columns
// a source partition has. It is idle once the fleet has its features.
type survey struct {
	enough      int
	targetEpoch int64
	columns     columnSet
	rows        int
	unreported  bool
}

func (s *survey) note(view *state.View, batch *codec.Batch) {
	if view.Reference().Found() {
		return
	}
	if epoch := view.Reset().TargetEpoch; epoch != s.targetEpoch {
		*s = survey{enough: s.enough, targetEpoch: epoch}
	}
	known := len(s.columns.columns)
	s.columns.add(batch.Columns())
	s.unreported = s.unreported || s.rows < s.enough || len(s.columns.columns) > known
	s.rows += batch.Rows()
}

// report returns the record to write, if there is news.
func (s *survey) report(partition int) (kafkaio.Record, bool) {
	if !s.unreported {
		return kafkaio.Record{}, false
	}
	s.unreported = false
	body := state.Columns{TargetEpoch: s.targetEpoch, Rows: s.rows, Columns: s.columns.columns}
	return state.ColumnsKey(partition).Record(body, nil), true
}
