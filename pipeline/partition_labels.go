package pipeline

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/internal/fleet/join"
	"github.com/otstream/otstream/internal/fleet/learning"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/recent"
	"github.com/otstream/otstream/internal/keyed"
	"github.com/otstream/otstream/internal/keyed/keymap"
	"github.com/otstream/otstream/ot"
)

// keylessBytes bounds a partition's labels that wait for their key's first row. It holds 7,500 of 128 features.
const keylessBytes = 8 << 20

// partitionLabels takes a partition's late labels from the join to its keys and its learner. Its methods also take nil.
type partitionLabels struct {
	port    *join.Port
	learner *learning.Learner
	keys    *partitionKeys // nil without by
	scores  *recent.Scores

	// epoch is that of what follows.
	epoch int64
	// keyless are for keys that the partition did not have when it had keyCount, oldest first.
	keyless  []join.Label
	keyCount int
	// unwritten says that keys hold labels that are not yet stored. The join's checkpoint is withheld until they are.
	unwritten bool
	withheld  *join.Batch
}

// take reports to the join, and passes on what it has ready. It must be called between two steps, when all that the keys have learned is committed.
func (l *partitionLabels) take(ctx context.Context, in input, machine *protocol.Partition) error {
	if l == nil {
		return nil
	}
	progress := machine.Progress()
	if l.port.Report(progress); l.epoch != progress.Lineage.Epoch {
		l.epoch, l.keyless, l.unwritten, l.withheld = progress.Lineage.Epoch, nil, false, nil
	}
	if !machine.TakesLabels(in.Input) {
		return nil
	}
	if l.keyless != nil && l.keyCount != l.keys.owner.Len() {
		if err := l.labelKeys(ctx, in, machine, nil); err != nil {
			return err
		}
	}
	for left := len(l.port.Batches); left > 0 && l.learner.HasRoomForLabels(); left-- {
		if b := <-l.port.Batches; b.Lineage.Epoch == l.epoch {
			if err := l.pass(ctx, in, machine, b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *partitionLabels) pass(ctx context.Context, in input, machine *protocol.Partition, b join.Batch) error {
	var forKeys []join.Label
	for _, label := range b.Labels {
		if label.Key == "" {
			l.score(in, label, nil)
		} else if !label.Replayed || !l.keys.owner.Restored(label.Key) {
			forKeys = append(forKeys, label)
		}
	}
	if forKeys != nil {
		if err := l.labelKeys(ctx, in, machine, forKeys); err != nil {
			return err
		}
	}
	if b.Checkpoint != nil && l.unwritten {
		l.withheld, b.Checkpoint = &join.Batch{Lineage: b.Lineage, Checkpoint: b.Checkpoint}, nil
	} else if b.Checkpoint != nil {
		l.withheld = nil
	}
	l.learner.OfferLabels(b)
	return nil
}

// labelKeys gives the labels that have waited, and then some more, to those of their keys that the partition has.
func (l *partitionLabels) labelKeys(ctx context.Context, in input, machine *protocol.Partition, more []join.Label) error {
	owner := l.keys.owner
	target, err := l.keys.worker.targets.await(ctx, in.View)
	if target == nil {
		return err // a reset has voided them
	}
	labels, bytes := append(l.keyless, more...), 0
	l.keyless = nil
	for _, label := range labels {
		key, err := owner.Label(ctx, target, label.Key, label.ID, label.X, label.Value)
		if err != nil {
			return fmt.Errorf("wake a key from %s/%d: %w", l.keys.cfg.Topics.Keys, l.keys.id, err)
		}
		if key == nil {
			l.keyless, bytes = append(l.keyless, label), bytes+label.Bytes()
		} else {
			l.unwritten = true
			l.score(in, label, key)
		}
	}
	for ; bytes > keylessBytes; l.keyless = l.keyless[1:] {
		bytes -= l.keyless[0].Bytes()
	}
	l.keyCount = owner.Len()
	machine.KeysLearned(0, owner.Unwritten())
	// Labels that changed no key bring no write to wait for.
	l.unwritten = l.unwritten && owner.Unwritten() > 0
	return nil
}

// keysWritten follows a WriteKeys.
func (l *partitionLabels) keysWritten() {
	if l == nil {
		return
	}
	if l.withheld != nil {
		l.learner.OfferLabels(*l.withheld)
	}
	l.unwritten, l.withheld = false, nil
}

// score maps a row as it would be published now. A correction takes its row out, since the map has learned from that. key may be nil.
func (l *partitionLabels) score(in input, label join.Label, key *keyed.Key) {
	if !label.First && !label.Replayed {
		l.scores.Withdraw(label.X)
	}
	if !label.First || label.Value == "" || in.model == nil || !in.model.Model.Features.Equal(in.View.Reference().Body.Features) {
		return
	}
	l.scores.AddLate(func() recent.Pair {
		model := *in.model.Model
		if key != nil && key.Map() != nil && !in.View.Pinned() {
			model.Map = keyMap{model.Map, key.Map()}
		} else if own := model.Keys[label.Key].Map; own != nil {
			model.Map = keyMap{model.Map, own}
		}
		mapped := mat.NewDense(1, len(label.X), nil)
		model.ApplyTo(mapped, mat.NewDense(1, len(label.X), label.X))
		return recent.Pair{Raw: label.X, Mapped: mapped.RawRowView(0), Label: label.Value}
	})
}

// A keyMap puts a key's own map in the place of a model's, so that the model's limit holds for it.
type keyMap struct {
	ot.Map
	own *keymap.Map
}

func (m keyMap) ApplyTo(dst, x *mat.Dense) {
	for i := range x.RawMatrix().Rows {
		m.own.Apply(dst.RawRowView(i), x.RawRowView(i))
	}
}
