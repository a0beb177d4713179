package simulation

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"

	"github.com/otstream/otstream/internal/fleet/protocol"
)

type millis = protocol.Millis

const second = protocol.Second

// A scheduler runs processes one at a time, in simulated time.
type scheduler struct {
	now    millis
	events events
	order  int // breaks ties, so that a run is reproducible
	all    []*process
}

type event struct {
	at    millis
	order int
	run   func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e events) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(e[i].at, e[j].at), cmp.Compare(e[i].order, e[j].order)) < 0
}
func (e *events) Push(x any) { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func (s *scheduler) after(delay millis, run func()) {
	s.order++
	heap.Push(&s.events, event{s.now + delay, s.order, run})
}

func (s *scheduler) runFor(length millis) {
	until := s.now + length
	for len(s.events) > 0 && s.events[0].at <= until {
		next := heap.Pop(&s.events).(event)
		s.now = next.at
		next.run()
	}
	s.now = until
}

// A host is what processes run on, and are paused and killed with.
type host struct {
	pausedUntil millis
	dead        bool
}

// A process stands for a goroutine.
type process struct {
	scheduler *scheduler
	host      *host
	resume    func() (struct{}, bool)
	end       func()
	yield     func(struct{}) bool
	waits     int // tells a wake-up for this wait from one for an earlier wait
}

// unwound is the panic that ends a process when its run is over.
type unwound struct{}

func (s *scheduler) spawn(on *host, body func(*process)) {
	p := &process{scheduler: s, host: on}
	p.resume, p.end = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if r := recover(); r != nil && r != (unwound{}) {
				panic(r)
			}
		}()
		p.yield = yield
		body(p)
	})
	s.all = append(s.all, p)
	p.wakeAfter(0)
}

func (s *scheduler) close() {
	for _, p := range s.all {
		p.end()
	}
}

func (p *process) wakeAfter(delay millis) {
	wait := p.waits
	p.scheduler.after(delay, func() {
		switch paused := p.host.pausedUntil - p.scheduler.now; {
		case p.waits != wait || p.host.dead:
		case paused > 0:
			p.wakeAfter(paused)
		default:
			p.waits++
			p.resume()
		}
	})
}

func (p *process) sleep(length millis) {
	p.wakeAfter(length)
	if !p.yield(struct{}{}) {
		panic(unwound{})
	}
}

// A signal wakes the processes that wait for a change.
type signal struct{ waiting []*process }

func (s *signal) notify() {
	for _, p := range s.waiting {
		p.wakeAfter(0)
	}
	s.waiting = s.waiting[:0]
}

// await sleeps until the signal, or for at most so long. It may return sooner.
func (p *process) await(s *signal, most millis) {
	s.waiting = append(s.waiting, p)
	p.sleep(most)
	s.waiting = slices.DeleteFunc(s.waiting, func(other *process) bool { return other == p })
}

const hour = 3600 * second

func (p *process) awaitUntil(s *signal, done func() bool) {
	for !done() {
		p.await(s, hour)
	}
}
