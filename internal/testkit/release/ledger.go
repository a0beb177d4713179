//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A ledger counts, by id, how often each source row has come out.
type ledger []int

func (l ledger) enter(ids []int64, dead bool) error {
	for _, id := range ids {
		if id < 0 || id >= int64(len(l)) || bad(id) != dead {
			return fmt.Errorf("row %d does not belong in this topic", id)
		}
		l[id]++
	}
	return nil
}

// balance fails if a row never came out, and counts the repeats.
func (l ledger) balance() (repeats int, _ error) {
	lost := 0
	for _, count := range l {
		lost, repeats = lost+max(0, 1-count), repeats+max(0, count-1)
	}
	if lost > 0 {
		return 0, fmt.Errorf("%d of %d rows were lost, the first being row %d", lost, len(l), slices.Index(l, 0))
	}
	return repeats, nil
}

// audit drains the fleet and checks that each row sent is in the dead topic if
// it is bad, and is otherwise mapped by the stored model that its header names.
func (f *fleet) audit(ctx context.Context) (repeats int, _ error) {
	if err := f.drain(ctx); err != nil {
		return 0, err
	}
	records, err := f.records(ctx)
	if err != nil {
		return 0, err
	}
	models := map[string]*codec.Model{}
	for stored, err := range (cluster.Archive{Client: f.client, Topic: topic("models")}).From(ctx, kafkaio.Earliest) {
		if err == nil {
			models[stored.Version], _, err = codec.DecodeModel(stored.File)
		}
		if err != nil {
			return 0, err
		}
	}
	l := make(ledger, f.sent.Load())
	for _, name := range []string{topic("mapped"), topic("dead")} {
		dead := name == topic("dead")
		for _, r := range records[name] {
			batch, ids, err := decode(r.Value)
			if err != nil && dead {
				continue // a part of the undecodable message; were it rows, they would count as lost
			}
			if err == nil {
				err = l.enter(ids, dead)
			}
			if err == nil && !dead {
				err = checkMapped(batch, ids, models[r.Header("otstream-model")])
			}
			if err != nil {
				return 0, fmt.Errorf("%s/%d/%d: %w", name, r.partition, r.Offset, err)
			}
		}
	}
	return l.balance()
}

func decode(value []byte) (*codec.Batch, []int64, error) {
	batch, err := codec.DecodeMessage(value, codec.DefaultLimits())
	if err != nil {
		return nil, nil, err
	}
	texts, err := batch.Labels("id")
	ids := make([]int64, len(texts))
	for i := 0; i < len(ids) && err == nil; i++ {
		ids[i], err = strconv.ParseInt(texts[i], 10, 64)
	}
	return batch, ids, err
}

func checkMapped(got *codec.Batch, ids []int64, model *codec.Model) error {
	if model == nil {
		return errors.New("its otstream-model header names no stored model")
	}
	want, err := rowsOf(ids).Apply(model, "", codec.MissingDead)
	if err != nil {
		return err
	}
	a, errGot := got.Extract(model.Features, "", codec.MissingDead, nil)
	b, errWant := want.Output.Extract(model.Features, "", codec.MissingDead, nil)
	if err := errors.Join(errGot, errWant); err != nil {
		return err
	}
	if a.X == nil || !mat.Equal(a.X, b.X) {
		return errors.New("its values are not those that its model gives")
	}
	return nil
}
