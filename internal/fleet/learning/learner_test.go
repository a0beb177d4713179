package learning

import (
	"context"
	"encoding"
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

func (b *fakeStore) put(t *testing.T, value encoding.BinaryMarshaler, record func(payload []byte) state.Record) {
	t.Helper()
	payload, err := value.MarshalBinary()
	if err = errors.Join(err, b.Write(t.Context(), record(payload))); err != nil {
		t.Fatal(err)
	}
}

// newTestLearner has a reference of one feature, and writes a summary every 8 rows.
func newTestLearner(t *testing.T) (*Learner, *fakeStore) {
	cfg, store := config.Default(), &fakeStore{new(state.View)}
	cfg.BagWait = time.Nanosecond
	reference := minibatch.NewReference(cfg.Learn, 1)
	reference.Add(minibatch.Rows{X: mat.NewDense(2, 1, []float64{0, 1}), Labels: []string{"1", "2"}})
	store.put(t, reference, func(payload []byte) state.Record {
		return state.ReferenceKey.Record(state.Reference{Features: codec.Features{{Name: "x"}}}, payload)
	})
	parts := Parts{Config: &cfg, Log: zap.NewNop(), Store: store, Budget: NewCPUBudget(2, 0), Metrics: store, Now: func() protocol.Millis { return 0 }}
	return NewLearner(parts, 0, protocol.NewLearner(protocol.Settings{RefitRows: 8, RefitInterval: protocol.Second}, protocol.Topic{Partitions: 1}, 0)), store
}

func TestBaggedRowsCountOnceTowardASummary(t *testing.T) {
	l, store := newTestLearner(t)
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

func TestAFlushSolvesTheRowsThatWaitedForTheFirstGuide(t *testing.T) {
	l, store := newTestLearner(t)
	flush := func(rows ...offeredRows) {
		t.Helper()
		if _, err := l.step(t.Context(), store.view, pending{rows: rows, flushes: make([]chan struct{}, 1)}); err != nil {
			t.Fatal(err)
		}
	}
	flush(offeredRows{next: 1, rows: minibatch.Rows{X: mat.NewDense(1000, 1, nil)}})
	driver := l.driver
	if _, err := driver.Round(t.Context(), l.core); err != nil {
		t.Fatal(err)
	}
	store.put(t, driver.Guide, func(payload []byte) state.Record { return state.GuideKey.Record(state.Guide{Sequence: 1}, payload) })
	flush()
	if _, learned, _ := l.core.Summary().Counts(); learned != 1000 {
		t.Errorf("%d of 1000 rows are solved", learned)
	}
}
