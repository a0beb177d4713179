package fit

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/learning"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/minibatch"
)

// A fileBag is a bag of a table, whose rows may lie anywhere in it.
type fileBag struct {
	id      string
	members []int // rows of the sample
	labels  []string
	size    int // rows of the table
}

// matchFileBags gives each bagged row of the source's sample the label that is its own.
func matchFileBags(ctx context.Context, cfg config.Config, table *dataset.Table, source, target dataset.Sample, log *zap.Logger) error {
	if cfg.Bag == "" {
		return nil
	}
	found, err := findBags(cfg, table, source)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return fmt.Errorf("%w: %s has no row with both a label in column %q and a bag in column %q", config.ErrInvalid, table.Name, cfg.Label, cfg.Bag)
	}
	d, bags := source.X.RawMatrix().Cols, make([]minibatch.Bag, len(found))
	bagged := make([]bool, len(source.Numbers))
	for k, bag := range found {
		if bag.size > minibatch.MaxBagRows {
			return fmt.Errorf("%s: bag %.100q has %d rows, and the limit is %d (leave column %q empty for rows that are in no bag)",
				table.Name, bag.id, bag.size, minibatch.MaxBagRows, cfg.Bag)
		}
		bags[k] = minibatch.Bag{X: mat.NewDense(len(bag.members), d, nil), Labels: bag.labels}
		for place, i := range bag.members {
			bags[k].X.SetRow(place, source.X.RawRowView(i))
			bagged[i] = true
		}
	}

	settings := cfg.Learn
	settings.HalfLife, settings.TargetHalfLife = 1<<30, 1<<30 // no row of a file is older than another
	reference, learner := minibatch.NewReference(settings, d), minibatch.NewLearner(settings, d, 0, nil)
	reference.Add(target.Rows)
	for i := range bagged {
		if !bagged[i] {
			learner.Admit(minibatch.Rows{X: source.X.Slice(i, i+1, 0, d).(*mat.Dense), Labels: source.Labels[i : i+1]})
		}
	}
	dealt, err := learner.MatchBags(ctx, reference, nil, bags)
	if err != nil {
		return err
	}
	matched := 0
	for k, bag := range found {
		if dealt[k].Labels == nil {
			dealt[k].Labels = make([]string, len(bag.members))
		} else {
			matched++
		}
		for place, i := range bag.members {
			source.Labels[i] = dealt[k].Labels[place]
		}
	}
	log.Info("matched the bags' labels to their rows", zap.Int("bags", len(found)), zap.Int("used", matched))
	return nil
}

// findBags returns the bags that have a label, and a row in the sample. It reads
// the table twice, so that it need not remember any others.
func findBags(cfg config.Config, table *dataset.Table, sample dataset.Sample) ([]*fileBag, error) {
	if sample.Labels == nil {
		return nil, nil
	}
	var bags []*fileBag
	byID := map[string]*fileBag{}
	err := eachBaggedRow(cfg, table, func(number int64, id, _ string) {
		if i, sampled := slices.BinarySearch(sample.Numbers, number); sampled {
			if byID[id] == nil {
				byID[id] = &fileBag{id: id}
				bags = append(bags, byID[id])
			}
			byID[id].members = append(byID[id].members, i)
		}
	})
	if err != nil {
		return nil, err
	}
	err = eachBaggedRow(cfg, table, func(_ int64, id, label string) {
		if bag := byID[id]; bag != nil {
			if bag.size++; label != "" && len(bag.labels) <= minibatch.MaxBagRows {
				bag.labels = append(bag.labels, label)
			}
		}
	})
	return slices.DeleteFunc(bags, func(bag *fileBag) bool { return bag.labels == nil }), err
}

func eachBaggedRow(cfg config.Config, table *dataset.Table, visit func(number int64, id, label string)) error {
	var first int64
	for batch, err := range table.Batches() {
		if err != nil {
			return err
		}
		columns, err := learning.ReadBags(cfg, batch)
		if err != nil {
			return fmt.Errorf("%s: %w", table.Name, err)
		}
		for i := 0; columns != nil && i < len(columns.IDs); i++ {
			if columns.IDs[i] != "" {
				visit(first+int64(i), columns.IDs[i], columns.Labels[i])
			}
		}
		first += int64(batch.Rows())
	}
	return nil
}
