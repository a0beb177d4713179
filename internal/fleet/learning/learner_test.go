package learning

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/minibatch"
)

// A fakeStore keeps the state topic in memory, and takes no notice of metrics.
type fakeStore struct{ view *state.View }

func (b *fakeStore) Watch() (*state.View, <-chan struct{}) { return b.view, nil }
func (*fakeStore) SplitEnded(error)                        {}
func (*fakeStore) Summarised(_, _ int64)                   {}

func (b *fakeStore) Write(_ context.Context, records ...state.Record) (err error) {
	b.view, err = b.view.With(records...)
	return err
}

func TestBaggedRowsCountOnceTowardASummary(t *testing.T) {
	cfg, store := config.Default(), &fakeStore{new(state.View)}
	cfg.BagWait = time.Nanosecond
	reference := minibatch.NewReference(cfg.Learn, 1)
	reference.Add(minibatch.Rows{X: mat.NewDense(2, 1, []float64{0, 1}), Labels: []string{"1", "2"}})
	payload, err := reference.MarshalBinary()
	if err = errors.Join(err, store.Write(t.Context(), state.ReferenceKey.Record(state.Reference{Features: codec.Features{{Name: "x"}}}, payload))); err != nil {
		t.Fatal(err)
	}
	parts := Parts{Config: &cfg, Log: zap.NewNop(), Store: store, Budget: NewCPUBudget(2, 0), Metrics: store, Now: func() protocol.Millis { return 0 }}
	l := NewLearner(parts, 0, protocol.NewLearner(protocol.Settings{RefitRows: 8, RefitInterval: protocol.Second}, protocol.Topic{Partitions: 1}, 0))
	for i, want := range []int64{0, 8} {
		rows := baggedRows("a:1 a:2 a:1 a:2")
		rows.next = int64(i + 1)
		if _, err := l.step(t.Context(), store.view, pending{rows: []offeredRows{rows}}); err != nil {
			t.Fatal(err)
		}
		if got := store.view.Summary(0).Body.Admitted; got != want {
			t.Errorf("after %d rows, the summary has %d, want %d", 4*(i+1), got, want)
		}
	}
}
