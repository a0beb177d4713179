package fit

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/minibatch"
)

// withLabelled returns rows followed by more, which have labels, and keys if rows have. There may be no more.
func withLabelled(rows, more minibatch.Rows) minibatch.Rows {
	if more.X == nil {
		return rows
	}
	if rows.Labels == nil {
		rows.Labels = make([]string, rows.X.RawMatrix().Rows)
	}
	all := minibatch.Rows{X: new(mat.Dense), Labels: slices.Concat(rows.Labels, more.Labels), Keys: slices.Concat(rows.Keys, more.Keys)}
	all.X.Stack(rows.X, more.X)
	return all
}

// sampleWithLabelled numbers the added rows −1, as they are not in the sample's table.
func sampleWithLabelled(s dataset.Sample, more minibatch.Rows) dataset.Sample {
	s.Rows, s.Complete = withLabelled(s.Rows, more), s.Complete+int64(len(more.Labels))
	s.Numbers = slices.Concat(s.Numbers, slices.Repeat([]int64{-1}, len(more.Labels)))
	return s
}
