package dataset

import (
	"cmp"
	"context"
	"fmt"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/minibatch"
)

// longestID bounds a label's id, in bytes, as on Kafka.
const longestID = 256

// joined holds the labels of a table's rows that come from another table.
type joined struct {
	idColumn string
	byID     map[string]*labelLine
}

// A labelLine is the last word on one row.
type labelLine struct {
	id, label, key string
	// values are the row's features, if a line brought them.
	values []float64
	// rows counts the source's complete rows that have the id.
	rows int
}

// JoinLabels makes [Piece.Complete] give the source's rows the labels that another table has for their
// ids, in place of their own. It returns the labelled rows that the table brings itself and the source
// lacks, with keys if cfg has them, and logs the counts. Memory grows with the labels alone.
func JoinLabels(ctx context.Context, source, labels *Table, features codec.Features, cfg config.Config, log *zap.Logger) (own minibatch.Rows, _ error) {
	if cfg.Outcome() == "" {
		return own, fmt.Errorf("%w: --labels needs --label or --response, to name its column", config.ErrInvalid)
	}
	j := &joined{cfg.ID, map[string]*labelLine{}}
	lines, err := j.read(ctx, labels, features, cfg)
	if err != nil {
		return own, err
	}
	if len(j.byID) > 0 {
		if err := j.find(ctx, source, features); err != nil {
			return own, err
		}
		source.joined = j
	}
	var found, lost, shared, sharing int
	var firstLost, firstShared string
	var values []float64
	for _, line := range lines {
		switch {
		case line.rows > 0:
			if found++; line.rows > 1 {
				shared, sharing, firstShared = shared+1, sharing+line.rows, cmp.Or(firstShared, line.id)
			}
		case line.values == nil:
			lost, firstLost = lost+1, cmp.Or(firstLost, line.id)
		default:
			values, own.Labels = append(values, line.values...), append(own.Labels, line.label)
			if cfg.By != "" {
				own.Keys = append(own.Keys, line.key)
			}
		}
	}
	if values != nil {
		own.X = mat.NewDense(len(own.Labels), features.Dims(), values)
	}
	switch {
	case len(lines) == 0:
		return own, fmt.Errorf("%s has no value in column %q", labels.Name, cfg.Outcome())
	case lost == len(lines):
		return own, fmt.Errorf("none of the %d labels in %s has all the features, or the id of a complete row of %s (the first id is %.40q)", lost, labels.Name, source.Name, firstLost)
	case lost > 0:
		log.Warn("some labels found no complete row", zap.String("file", labels.Name), zap.Int("labels", lost), zap.String("first_id", firstLost))
	}
	if shared > 0 {
		log.Warn("some labels have an id that several source rows share, and label them all", zap.String("file", labels.Name),
			zap.Int("ids", shared), zap.Int("rows", sharing), zap.String("first_id", firstShared))
	}
	log.Info("read the labels", zap.Int("joined_by_id", found), zap.Int("with_own_features", len(own.Labels)), zap.Int("without_a_row", lost))
	return own, nil
}

// read returns a line for each row that the table labels, in the order of their first mention. A row with no id is known by its key and values.
func (j *joined) read(ctx context.Context, labels *Table, features codec.Features, cfg config.Config) (lines []*labelLine, _ error) {
	byValues := map[string]*labelLine{}
	for p, err := range labels.Pieces() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		next, err := j.linesOf(p, features, cfg)
		if err != nil {
			return nil, err
		}
		for _, line := range next {
			if line.label == "" {
				continue
			}
			known, name := j.byID, line.id
			if name == "" {
				known, name = byValues, fmt.Sprint(line.values, line.key)
			}
			last := known[name]
			if last == nil || line.id == "" && line.values == nil {
				last = new(labelLine)
				known[name], lines = last, append(lines, last)
			}
			if line.values == nil { // a correction need not repeat the features
				line.values, line.key = last.values, last.key
			}
			*last = line
		}
	}
	return lines, nil
}

// linesOf returns a line for each of a piece's rows.
func (j *joined) linesOf(p Piece, features codec.Features, cfg config.Config) ([]labelLine, error) {
	labels, err := p.column(cfg.Outcome(), p.Labels)
	if err != nil {
		return nil, err
	}
	var ids []string
	if j.idColumn != "" {
		if ids, err = p.Keys(j.idColumn); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Path, err)
		}
	}
	lines := make([]labelLine, p.Rows())
	for i := range lines {
		if lines[i].label = labels[i]; ids != nil {
			lines[i].id = ids[i]
		}
		if len(lines[i].id) > longestID {
			return nil, fmt.Errorf("%s, row %d: the id has more than %d bytes", p.Path, p.Row+int64(i), longestID)
		}
	}
	e, rows, err := p.Complete(features, "", cfg.By)
	if err != nil {
		if ids == nil {
			return nil, fmt.Errorf("labels need the features, or else the column that --id names: %w", err)
		}
		return lines, nil
	}
	for k, i := range e.Rows() {
		if lines[i].values = rows.X.RawRowView(k); rows.Keys != nil {
			lines[i].key = rows.Keys[k]
		}
	}
	return lines, nil
}

// find counts the complete rows of the source that have each line's id.
func (j *joined) find(ctx context.Context, source *Table, features codec.Features) error {
	for p, err := range source.Pieces() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		e, _, err := p.Complete(features, "", "")
		if err == nil {
			err = j.visit(p, e, func(_ int, line *labelLine) { line.rows++ })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// relabel writes over the labels of a piece's complete rows.
func (j *joined) relabel(p Piece, e *codec.Extraction, rows *minibatch.Rows) error {
	return j.visit(p, e, func(k int, line *labelLine) {
		if rows.Labels == nil {
			rows.Labels = make([]string, rows.X.RawMatrix().Rows)
		}
		rows.Labels[k] = line.label
	})
}

// visit gives the place among a piece's complete rows of each that has a line.
func (j *joined) visit(p Piece, e *codec.Extraction, visit func(int, *labelLine)) error {
	ids, err := p.column(j.idColumn, p.Keys)
	if err != nil {
		return err
	}
	for k, i := range e.Rows() {
		if line := j.byID[ids[i]]; line != nil {
			visit(k, line)
		}
	}
	return nil
}

// column returns the text of each row in a column that --labels needs.
func (p Piece) column(name string, read func(string) ([]string, error)) ([]string, error) {
	texts, err := read(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Path, err)
	}
	if texts == nil {
		return nil, fmt.Errorf("%w: %s has no column %q, which --labels needs", config.ErrInvalid, p.Path, name)
	}
	return texts, nil
}
