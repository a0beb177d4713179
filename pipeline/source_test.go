package pipeline

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
	"github.com/otstream/otstream/minibatch"
)

// refused requires a worker with changed settings to stop as wrongly set up, and to say why.
func (r *rig) refused(change func(*config.Config), want ...string) {
	r.Helper()
	cfg := r.cfg
	change(&cfg)
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	for _, err := range []error{Run(ctx, cfg, r.log), Check(r.Context(), cfg, r.log, io.Discard)} {
		for _, part := range want {
			if !errors.Is(err, config.ErrInvalid) || !strings.Contains(err.Error(), part) {
				r.Errorf("got %v, want a refusal that says %q", err, part)
			}
		}
	}
}

func TestAFleetLearnsFromOneSourceTopicUntilItIsReset(t *testing.T) {
	r := newRig(t, onePartition)
	stop := r.warm()
	move := func(c *config.Config) { c.Topics.Source = c.Name + ".other" }
	r.refused(move, r.cfg.Topics.Source, r.cfg.Name+".other", "reset --source")
	r.awaitNewModel()

	stop()
	r.check(r.fleet().ResetSource(t.Context()))
	move(&r.cfg)
	r.sendSource(40, 16)
	r.start()
	r.eventually("the new topic is learned from its start", func() bool { return r.admitted() == 40*16 })
}

func TestASourceThatWasRecreatedMeanwhileIsLearnedFromItsStart(t *testing.T) {
	r := newRig(t, onePartition)
	r.warm()()
	r.deleteTopic(r.cfg.Topics.Source)
	must(cluster.EnsureTopics(t.Context(), r.client, r.cfg))
	r.sendSource(40, 16)
	r.start()
	r.awaitRows(0)
	r.settle()
}

func TestLagIsTheBrokersFigure(t *testing.T) {
	lag := func(messages int) string { return fmt.Sprintf("otstream_lag_messages{partition=\"0\"} %d\n", messages) }
	t.Run("in the warm-up", func(t *testing.T) {
		r := newRig(t, serveHTTP, onePartition)
		r.start()
		r.sendSource(25, 32)
		r.awaitAnswer("/metrics", lag(25))
	})
	t.Run("while mapping waits", func(t *testing.T) {
		t.Parallel()
		broker := kafkatest.Embedded(t)
		r := newRigOn(t, broker.Brokers(), serveHTTP, onePartition)
		r.warm()
		defer broker.Stall(r.cfg.Topics.Mapped)()
		r.sendSource(3, 32)
		r.awaitAnswer("/metrics", lag(3))
		r.sendSource(40, 32)
		r.awaitAnswer("/metrics", lag(43))
	})
	t.Run("not once the broker stops telling", func(t *testing.T) {
		t.Parallel()
		broker := kafkatest.Embedded(t)
		r := newRigOn(t, broker.Brokers(), serveHTTP, onePartition)
		r.start()
		r.awaitAnswer("/metrics", lag(0))
		broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Topic: r.cfg.Topics.Source, Err: kerr.KafkaStorageError, Count: -1})
		r.eventually("the figure is withdrawn", func() bool { return !strings.Contains(r.request(http.MethodGet, "/metrics"), lag(0)) })
	})
	t.Run("behind an open transaction", func(t *testing.T) {
		r := newRig(t, serveHTTP, onePartition)
		r.warm()
		producer := r.kgo(kgo.TransactionalID(r.cfg.Name), kgo.TransactionTimeout(5*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		r.check(producer.BeginTransaction())
		r.check(producer.ProduceSync(t.Context(), &kgo.Record{Topic: r.cfg.Topics.Source, Value: r.sourceMessage(5)}).FirstErr())
		r.sendSource(6, 5)
		r.awaitAnswer("/metrics", lag(7))
		r.check(producer.EndTransaction(t.Context(), kgo.TryCommit))
		r.awaitAnswer("/metrics", lag(0))
	})
}

func TestANewTargetHalfLifeReachesTheStoredReference(t *testing.T) {
	r := newRig(t)
	r.warm()()
	const halfLife = 12345
	before := r.view().Reference().Body.Sequence
	r.start(func(c *config.Config) { c.Learn.TargetHalfLife = halfLife })
	r.sendTarget(10)
	r.eventually("the target is read", func() bool { return r.view().Reference().Body.Sequence > before })
	stored := must(must(state.Payload[minibatch.Reference](r.view().Reference())).MarshalBinary())
	if !bytes.Contains(stored, binary.LittleEndian.AppendUint64(nil, math.Float64bits(halfLife))) {
		t.Error("the reference keeps its old half-life")
	}
}
