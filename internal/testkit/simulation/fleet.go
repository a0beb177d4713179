package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
)

// A fleet is one run: Kafka, the workers, and the dice.
type fleet struct {
	scheduler scheduler
	random    *rand.Rand
	trace     func(format string, args ...any)
	failure   error

	topic     protocol.Topic
	source    []*sourceLog
	targetEnd int64
	state     stateLog
	archive   archive
	group     group
	summaries payloads[summary]
	guides    payloads[guide]

	workers []*worker
	// settings are those of every worker, unless they are mixed.
	settings                   protocol.Settings
	mixed, keyed               bool
	messageRows, fetchMessages int

	// While the fleet is faulty, each of these is the chance of a fault.
	faulty                                                                    bool
	refitFailures, repeatedWrites, slowRequests, oddMessages, tornCheckpoints float64

	// regime counts the changes of the source, and onLearn, if set, is told of each message that a refit takes in.
	regime  int
	onLearn func(*message)

	lastCommit millis
	silences   int // times that a partition gave up on the refitter
	// steps counts those of the protocol at the moment stepsAt.
	steps   int
	stepsAt millis
}

// Run simulates the fleet that a seed gives, and returns the first check that
// failed. trace, if not nil, is told of everything that happens.
func Run(seed uint64, trace func(format string, args ...any)) error {
	f := newFleet(seed, trace)
	defer f.scheduler.close()
	for _, stage := range []func(){f.runFaults, f.calmDown, f.checkWaitingRows, f.checkTrickle, f.checkBacklog, f.checkChange, f.checkStoredKeys} {
		if stage(); f.failure != nil {
			return fmt.Errorf("seed %d: %w", seed, f.failure)
		}
	}
	return nil
}

func newFleet(seed uint64, trace func(string, ...any)) *fleet {
	f := &fleet{random: rand.New(rand.NewPCG(seed, 0)), trace: trace, faulty: true}
	f.topic = protocol.Topic{Name: "source", ID: "id", Partitions: pick(f, 1, 1, 2, 3, 5)}
	for range f.topic.Partitions {
		f.source = append(f.source, &sourceLog{committed: -1})
	}
	f.state.view, f.archive.lost = new(state.View), map[state.Pointer]bool{}
	f.group = group{scheduler: &f.scheduler, partitions: f.topic.Partitions, session: 6 * second}
	f.keyed = f.chance(0.5)
	f.settings, f.mixed = f.drawSettings(), f.chance(0.4)
	f.messageRows, f.fetchMessages = pick(f, 8, 100, 600), pick(f, 1, 5, 1000)
	f.refitFailures, f.repeatedWrites = pick(f, 0, 0.1, 0.6), pick(f, 0, 0.02, 0.2)
	f.slowRequests, f.oddMessages = pick(f, 0, 0.01, 0.1), pick(f, 0, 0.1)
	f.tornCheckpoints = pick(f, 0, 0.05, 0.2)
	return f
}

func (f *fleet) drawSettings() protocol.Settings {
	return protocol.Settings{
		Passthrough: f.chance(0.2), WarmupRows: pick(f, 64, 256, 1024), RefitRows: pick(f, 32, 512), MaxStaleness: pick(f, 0, 64, 512, 512),
		RefitRate: 1, WarmupTimeout: pick(f, second, 10*second), RefitInterval: pick(f, second, 5*second),
		StalenessTimeout: pick(f, 15*second, 30*second), SessionTimeout: f.group.session,
		RelearnRows: pick(f, 0, 64, 1024), SteadyRows: pick(f, 2000, 1<<22),
		Keyed: f.keyed, KeysLiftStaleness: f.keyed && f.chance(0.7), KeySleep: pick(f, shortSleep, hour),
	}
}

func (f *fleet) startWorker() {
	settings := f.settings
	if f.mixed {
		settings = f.drawSettings()
		settings.MapOnly = f.faulty && f.chance(0.3)
	}
	w := &worker{fleet: f, name: fmt.Sprint("worker ", len(f.workers)), settings: settings}
	f.tracef("%s starts with %+v", w.name, settings)
	f.workers = append(f.workers, w)
	f.scheduler.spawn(&w.host, w.run)
}

func (f *fleet) running() []*worker {
	return slices.DeleteFunc(slices.Clone(f.workers), func(w *worker) bool { return w.host.dead || w.stopping })
}

// runFaults strikes with a few kinds of fault. With all kinds in every run, one
// would usually clear up what another had caused (Groce et al., "Swarm Testing", 2012).
func (f *fleet) runFaults() {
	share := pick(f, 0.1, 0.3, 0.8)
	kinds := slices.DeleteFunc(slices.Clone(faults), func(fault) bool { return !f.chance(share) })
	for range pick(f, 1, 1, 2, 3) {
		f.startWorker()
	}
	f.targetEnd = pick[int64](f, 0, 1, 1)
	f.send(f.random.IntN(30), f.source...)
	traffic, pause := pick(f, 0, 0.2, 0.9), pick(f, second/5, second, 3*second)
	for until := f.between(second, 40*second); f.scheduler.now < until && f.failure == nil; f.scheduler.runFor(f.between(1, pause)) {
		if f.chance(traffic) {
			f.send(1, pick(f, f.source...))
		}
		if len(kinds) > 0 && f.chance(0.25) {
			fault := pick(f, kinds...)
			f.tracef("%s", fault.name)
			fault.strike(f)
		}
	}
}

// step guards against a role that goes round without letting time pass.
func (f *fleet) step() {
	const mostSteps = 100_000
	if f.stepsAt != f.scheduler.now {
		f.steps, f.stepsAt = 0, f.scheduler.now
	}
	if f.steps++; f.steps > mostSteps {
		f.require(false, "a role spins")
		panic(unwound{})
	}
}

func (f *fleet) require(holds bool, format string, args ...any) {
	if !holds && f.failure == nil {
		f.failure = fmt.Errorf("at %d ms: %s", f.scheduler.now, fmt.Sprintf(format, args...))
		f.tracef("%v", f.failure)
	}
}

func (f *fleet) tracef(format string, args ...any) {
	if f.trace != nil {
		f.trace("%6d %s", f.scheduler.now, strings.TrimSpace(strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " ")))
	}
}

func (f *fleet) chance(p float64) bool { return f.random.Float64() < p }

func (f *fleet) between(least, most millis) millis {
	return least + millis(f.random.Int64N(int64(most-least)+1))
}

func pick[T any](f *fleet, among ...T) T { return among[f.random.IntN(len(among))] }
