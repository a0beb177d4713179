// Package holdout keeps rows out of a fit, and later tells which rows a model
// has not seen. Both go by a hash of a row's feature values, so neither depends
// on the file's name, format or order, and equal rows share one fate.
//
// The model carries a note such as
//
//	750 fitted, 0.25 held out, marks 9f3a07c1...
//
// A row is held out if its hash lies in that top share of the range. The marks
// are the last eight hex digits of the fitted rows' least hashes: an even draw
// of those rows, by which a file that holds them is recognised. Rows that take
// few values would be found in any file, so a fit on those leaves no marks.
package holdout

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/numeric/vec"
	"github.com/otstream/otstream/minibatch"
)

// NoteKey is the key of the note among a model's notes.
const NoteKey = "source_rows"

const (
	noteFormat = "%d fitted, %g held out, marks %x"
	marks      = 8
	markBytes  = 4
	// If one in repeatedOneIn of the different rows comes twice, another file has some mark about once in seven times.
	repeatedOneIn = 100
	// rowsPerValue is more often than a faulty export repeats each record.
	rowsPerValue = 4
)

// Status says how rows stand to a model's fit.
type Status string

// The statuses, as reports spell them.
const (
	// Withheld rows were kept out of the fit.
	Withheld Status = "withheld"
	// Unseen rows have none of the fit's marks among them.
	Unseen Status = "unseen"
	// Fitted rows include some that the model was fitted on.
	Fitted Status = "fitted"
	// Unknown is for a model that has no marks, as a fleet's has not.
	Unknown Status = "unknown"
)

// Withhold returns the sample without about the given share of its rows, which
// may be 0, and the note for a model that is fitted on the rest.
func Withhold(s dataset.Sample, share float64) (dataset.Sample, string, error) {
	all := hashes(s.X)
	kept := where(all, func(hash uint64) bool { return !held(hash, share) })
	if len(kept) == 0 {
		return s, "", fmt.Errorf("holding out %g of the source's %d rows leaves none to fit on", share, len(all))
	}
	drawn := marksOf(vec.Pick(all, kept), s.X)
	if len(kept) < len(all) {
		s.Complete -= int64(len(all) - len(kept))
		s.Rows, s.Numbers = Pick(s.Rows, kept), vec.Pick(s.Numbers, kept)
	}
	return s, fmt.Sprintf(noteFormat, len(kept), share, drawn), nil
}

// marksOf returns the marks of the fitted rows, whose hashes it sorts. They are among those of x.
func marksOf(fitted []uint64, x *mat.Dense) (drawn []byte) {
	slices.Sort(fitted)
	repeated := vec.Where(len(fitted)-1, func(i int) bool { return fitted[i] == fitted[i+1] && (i == 0 || fitted[i-1] != fitted[i]) })
	if fitted = slices.Compact(fitted); repeatedOneIn*len(repeated) > len(fitted) && discrete(x) {
		return nil
	}
	for _, hash := range fitted[:min(marks, len(fitted))] {
		drawn = binary.BigEndian.AppendUint32(drawn, uint32(hash))
	}
	return drawn
}

// discrete reports whether every feature takes few values, so that equal rows are chance, and no record that came twice.
func discrete(x *mat.Dense) bool {
	n, d := x.Dims()
	for f := range d {
		column := mat.Col(nil, f, x)
		if slices.Sort(column); rowsPerValue*len(slices.Compact(column)) > n {
			return false
		}
	}
	return true
}

// Select returns the rows of x to judge a model on, given its note, and their status.
func Select(x *mat.Dense, note string) ([]int, Status) {
	all := hashes(x)
	every := where(all, func(uint64) bool { return true })
	var count int
	var share float64
	var drawn []byte
	_, _ = fmt.Sscanf(note, noteFormat, &count, &share, &drawn) // what is missing stays zero
	if share == 0 && len(drawn) == 0 || len(drawn)%markBytes != 0 {
		return every, Unknown
	}
	marked := map[uint32]bool{}
	for mark := range slices.Chunk(drawn, markBytes) {
		marked[binary.BigEndian.Uint32(mark)] = true
	}
	switch {
	case len(marked) > 0 && !slices.ContainsFunc(all, func(hash uint64) bool { return marked[uint32(hash)] }):
		return every, Unseen
	case share == 0:
		return every, Fitted
	}
	return where(all, func(hash uint64) bool { return held(hash, share) }), Withheld
}

// Split returns the rows of x that a fit which holds out a share uses, and those that it withholds.
func Split(x *mat.Dense, share float64) (fitted, withheld []int) {
	for i, hash := range hashes(x) {
		if held(hash, share) {
			withheld = append(withheld, i)
		} else {
			fitted = append(fitted, i)
		}
	}
	return fitted, withheld
}

// Share returns the share that a note says was held out, or 0.
func Share(note string) (share float64) {
	_, _ = fmt.Sscanf(note, noteFormat, new(int), &share, new([]byte)) // a model need not have the note
	return share
}

// Pick copies the rows at the given indices, of which there must be at least one.
func Pick(rows minibatch.Rows, indices []int) minibatch.Rows {
	picked := minibatch.Rows{X: mat.NewDense(len(indices), rows.X.RawMatrix().Cols, nil)}
	for i, index := range indices {
		picked.X.SetRow(i, rows.X.RawRowView(index))
	}
	if rows.Labels != nil {
		picked.Labels = vec.Pick(rows.Labels, indices)
	}
	if rows.Keys != nil {
		picked.Keys = vec.Pick(rows.Keys, indices)
	}
	return picked
}

func held(hash uint64, share float64) bool { return float64(hash>>11)/(1<<53) >= 1-share }

// hashes is part of the model's format: it must give the same values for ever.
func hashes(x *mat.Dense) []uint64 {
	out := make([]uint64, x.RawMatrix().Rows)
	var data []byte
	for i := range out {
		data = data[:0]
		for _, v := range x.RawRowView(i) {
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(v+0)) // −0 becomes 0
		}
		sum := sha256.Sum256(data)
		out[i] = binary.BigEndian.Uint64(sum[:])
	}
	return out
}

func where(hashes []uint64, keep func(uint64) bool) (indices []int) {
	for i, hash := range hashes {
		if keep(hash) {
			indices = append(indices, i)
		}
	}
	return indices
}
