package join

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	// deniedPause spares the log of a broker that refuses to describe the labels topic, to a fleet that does not need it.
	deniedPause = time.Minute
	// queuedBatches wait for a partition, which takes them between its deliveries.
	queuedBatches = 8
)

// Parts are what a worker lends to its Joiner.
type Parts struct {
	Config  *config.Config
	Log     *zap.Logger
	Client  *kafkaio.Client
	Decoder *delivery.Decoder
	Store   *cluster.Store
	Topics  cluster.Topics
	// Delivered is told of each outbox that is published.
	Delivered func(*delivery.Outbox)
}

// A Joiner joins labels for the partitions of one worker, during one generation of the group.
type Joiner struct {
	Parts
	ports []*Port // by rising partition
	// reported wakes Run, and committed its session.
	reported, committed chan struct{}
	warnedOfIDs         bool
}

// A Port is one source partition's end of a Joiner.
type Port struct {
	// Batches has the labels that have found their rows. The join waits while it is full.
	Batches chan Batch

	id     int
	joiner *Joiner
	// last is the latest checkpoint that was stored or sent, if found.
	last  state.Join
	found bool

	mu       sync.Mutex
	progress *protocol.Progress // nil before the first report
}

// New returns the join of some partitions, which are in rising order. The store must have every write from before the generation.
func New(parts Parts, owned []int) (*Joiner, map[int]*Port) {
	j, ports := &Joiner{Parts: parts, reported: make(chan struct{}, 1), committed: make(chan struct{}, 1)}, map[int]*Port{}
	for _, id := range owned {
		stored := state.Get(parts.Store.View(), state.JoinKey(id))
		ports[id] = &Port{Batches: make(chan Batch, queuedBatches), id: id, joiner: j, last: stored.Body, found: stored.Found()}
		j.ports = append(j.ports, ports[id])
	}
	return j, ports
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Report says how far the partition has committed. It never waits.
func (p *Port) Report(now protocol.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.progress == nil || p.progress.Lineage != now.Lineage {
		signal(p.joiner.reported)
	} else if p.progress.Next != now.Next {
		signal(p.joiner.committed)
	}
	p.progress = &now
}

func (p *Port) latest() *protocol.Progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.progress
}

// labelsTopic is the labels topic at one moment. It has no partitions if it is absent.
type labelsTopic struct {
	id         string
	partitions int
}

// errRewound ends a session whose offsets have lost their meaning.
var errRewound = errors.New("the labels topic was cut or created anew")

// Run joins until ctx ends. It starts a new session whenever the topic or a partition's lineage changes.
func (j *Joiner) Run(ctx context.Context) error {
	var running *session
	defer func() { running.stop() }()
	var topic labelsTopic
	for look := time.After(0); ; {
		view, changed := j.Store.Watch()
		next, err := j.plan(ctx, view, topic, running)
		if err != nil {
			return err
		}
		running = next
		select {
		case <-look:
			var pause time.Duration
			if topic, pause, err = j.look(ctx); err != nil {
				return err
			}
			look = time.After(pause)
		case err := <-running.failed():
			if j.Config.ID == "" && kafkaio.IsDenied(err) {
				topic, look = labelsTopic{}, time.After(deniedPause)
			} else if errors.Is(err, errRewound) {
				topic, look = labelsTopic{}, time.After(0)
			} else {
				return err
			}
		case <-changed:
		case <-j.reported:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// look describes the labels topic without creating it, and says when to look again.
func (j *Joiner) look(ctx context.Context) (labelsTopic, time.Duration, error) {
	topic, id, err := cluster.FindLabels(ctx, j.Client, j.Config)
	if j.Config.ID == "" && kafkaio.IsDenied(err) {
		return labelsTopic{}, deniedPause, nil
	}
	return labelsTopic{id, topic.Partitions}, j.Config.RefitInterval, err
}

// plan returns the session that should run now, or nil, and stops the running one if that is another.
func (j *Joiner) plan(ctx context.Context, view *state.View, topic labelsTopic, running *session) (*session, error) {
	if running.serves(view, topic) {
		return running, nil
	}
	running.stop()
	progress, ready := make([]protocol.Progress, len(j.ports)), topic.partitions > 0 && protocol.PhaseOf(view) != protocol.ChoosingFeatures
	var records []state.Record
	for i, port := range j.ports {
		at := port.latest()
		if at == nil || at.Lineage.Epoch != view.Reset().Epoch {
			ready = false
			continue
		}
		if progress[i] = *at; port.found && at.Continues(port.last) {
			continue
		}
		port.last, port.found = at.NewJoin(state.Get(view, state.JoinKey(port.id)).Body), true
		if j.Config.ID != "" { // the next owner must know where the window starts
			records = append(records, state.JoinKey(port.id).Record(port.last, nil))
		}
	}
	if records != nil {
		if err := j.Store.Write(ctx, records...); err != nil {
			return nil, err
		}
	}
	if !ready {
		return nil, nil
	}
	return startSession(ctx, j, view, topic, progress), nil
}
