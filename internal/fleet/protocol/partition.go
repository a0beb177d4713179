package protocol

import "github.com/otstream/otstream/internal/fleet/state"

const (
	// modelPatience is how long mapping waits for a model that is announced. A load
	// takes milliseconds, so a longer wait means that the models topic is in trouble.
	modelPatience = 2 * Second
	// recheck is the longest that a partition waits before it looks at its timers.
	recheck = Second / 2
)

// A Lineage says which summary some rows can be part of. Within one, a
// partition's offsets only grow, and each is learned at most once.
type Lineage struct {
	Epoch, TargetEpoch int64
	// Rewinds counts the times that the partition's offsets have started again.
	Rewinds int64
	TopicID string
}

// A Partition decides for one source partition, during one generation of the group.
//
// Until its worker has a model it reads ahead for the warm-up, and commits
// nothing. Then it goes back to the committed offset, and maps.
type Partition struct {
	settings       Settings
	id, partitions int

	mapping bool
	queue   queue
	// positioned is set once the cursor is at the queue's next offset. fetched times the last fetch.
	positioned bool
	fetched    timer
	committed  int64
	position   savedPosition
	size       deliverySize
	recovered  bool
	// orphans were fetched from a log that has since been cut or created anew.
	orphans queue

	lineage Lineage
	// lineageFrom is the committed offset at which this generation met the lineage.
	lineageFrom int64
	// offered is the offset after the last message that the learner has had in this lineage.
	offered int64
	early   earlyMessages
	survey  survey
	request request
	bound   stalenessBound
	steady  steadyRun
	keys    keyProgress
	// sample holds the rows that the learner may still be offered, once keys have made it a mere prior.
	sample tokenBucket

	model          modelWait
	warnedOfNoRows bool
}

// A modelWait times the load of the model that is to replace a version.
type modelWait struct {
	replaces string
	timer    timer
	warned   bool
}

// NewPartition takes over a partition. The view must hold every write from before the generation.
func NewPartition(s Settings, source Topic, id int, view *state.View, offsets Offsets) *Partition {
	reset, stored := view.Reset(), view.Summary(id).Body
	p := &Partition{
		settings: s, id: id, partitions: source.Partitions, committed: s.resumeAt(view, source, id, offsets),
		lineage: Lineage{reset.Epoch, reset.TargetEpoch, stored.Rewinds, source.ID}, offered: stored.Next,
		request: request{id: id, last: state.Get(view, state.BacklogKey(id)).Body},
	}
	p.position.key = state.PositionKey(s.Group, source.Name, id)
	p.position.last = state.Get(view, p.position.key).Body
	if saved := p.position.last; offsets.Committed < 0 && source.ID != "" && saved.TopicID == source.ID && saved.Next <= offsets.End {
		p.committed, p.recovered = saved.Next, saved.Next != p.committed
	}
	// An older otstream stored no id. If it mapped this topic, the group has a commit.
	unproven := stored.Next > 0 && stored.TopicID == "" && source.ID != "" && offsets.Committed < 0 && PhaseOf(view) == Tracking
	if stored.Next > offsets.End || differ(stored.TopicID, source.ID) || unproven {
		p.lineage.Rewinds, p.offered = p.lineage.Rewinds+1, 0
	}
	p.lineageFrom = p.committed
	return p
}

// Committed returns the group's offset, as it is once the last step's actions are carried out.
func (p *Partition) Committed() int64 { return p.committed }

// CatchingUp reports whether the partition works through a backlog without waiting for refits.
func (p *Partition) CatchingUp() bool { return p.bound.lifted && p.Behind() }

// Behind reports whether the partition has more to fetch at once.
func (p *Partition) Behind() bool { return !p.queue.reachesEnd() }

// Step returns the partition's next actions. end is the broker's latest word on where it ends.
func (p *Partition) Step(in Input, end Watermark) []Action {
	p.follow(in.View)
	p.size.step(in.Now)
	var out actions
	switch {
	case !p.mapping && (in.Loaded != "" || p.settings.Passthrough):
		if p.positioned {
			out.add(Flush{}) // the rows that it read ahead leave the learner's window before others come
		}
		if p.mapping = true; p.recovered {
			out.add(Commit{p.committed})
		}
		p.seek(&out, p.committed)
	case !p.mapping:
		p.readAhead(&out, in)
	case p.stepKeys(&out, in):
	default:
		p.bound.observe(&out, p.settings, in, p.queue.position(), end)
		p.mapNext(&out, in)
	}
	// The refitter should know the columns before this partition waits for it.
	return append(p.survey.report(p.settings, in, p.id), out...)
}

// follow starts a new lineage after a reset, or after another owner has seen the offsets start again.
func (p *Partition) follow(view *state.View) {
	if reset := view.Reset(); reset.Epoch != p.lineage.Epoch || reset.TargetEpoch != p.lineage.TargetEpoch {
		if reset.TargetEpoch != p.lineage.TargetEpoch {
			p.survey = survey{}
		}
		p.lineage.Epoch, p.lineage.TargetEpoch, p.offered = reset.Epoch, reset.TargetEpoch, 0
		// A warm-up reads its rows again, since the reset voids them and no others may come.
		p.positioned, p.lineageFrom = p.mapping, p.Progress().Next
	}
	if stored := view.Summary(p.id).Body; stored.Rewinds > p.lineage.Rewinds {
		p.lineage.Rewinds, p.offered = stored.Rewinds, stored.Next
	}
}

func (p *Partition) seek(out *actions, offset int64) {
	p.queue, p.positioned, p.fetched = queue{next: offset, end: offset}, true, timer{}
	out.add(Seek{offset})
}

// Fetched is the result of a Fetch.
type Fetched struct {
	Messages []Message
	// Next is the offset after them, and End is the last stable offset.
	Next, End int64
	// Rewound says that the log was cut or created anew, and is read again from where it differs.
	Rewound bool
	TopicID string
}

// Fetched takes in the result of a Fetch.
func (p *Partition) Fetched(now Millis, f Fetched) {
	if f.Rewound {
		p.lineage.Rewinds, p.lineage.TopicID, p.offered = p.lineage.Rewinds+1, f.TopicID, 0
		p.early, p.survey.next, p.steady = earlyMessages{}, 0, steadyRun{}
		if p.mapping {
			p.orphans.messages = append(p.orphans.messages, p.queue.messages...)
		}
		p.queue.messages = nil
	} else if f.Next == p.queue.next {
		f.End = f.Next // a leader that lags is not asked again at once
	}
	p.queue.messages, p.queue.next, p.queue.end = append(p.queue.messages, f.Messages...), f.Next, f.End
	if f.Rewound {
		p.lineageFrom = p.queue.position()
		p.keys.rewind(f.TopicID, p.lineageFrom)
	}
	if p.fetched = startedAt(now); f.Rewound && !p.mapping {
		// The warm-up reads again what is left from before the cut.
		p.committed, p.positioned = min(p.committed, p.queue.position()), false
	}
}

func (p *Partition) mapNext(out *actions, in Input) {
	switch {
	case len(p.queue.messages)+len(p.orphans.messages) == 0:
		p.refill(out, in)
	case p.awaitsModel(out, in):
		out.add(Wait{recheck})
	case len(p.orphans.messages) > 0:
		// Their offsets mean nothing any more, so they are neither committed nor learned.
		out.add(Publish{Messages: p.orphans.take(len(p.orphans.messages), DeliveryBytes), Orphans: true})
	case p.passSteady(out, in):
	default:
		if n := p.allow(out, in); n > 0 {
			p.learnFrom(out, in, p.deliver(out, in, n, false))
		}
	}
}

func (p *Partition) refill(out *actions, in Input) {
	if p.queue.next != p.committed {
		// Only markers of transactions or a gap went by, which the group's lag should not count.
		p.committed = p.queue.next
		out.add(Commit{p.committed})
	}
	p.keys.committed(out, in.Now, p.committed)
	p.savePositionIfDue(out, in.Now)
	if p.fetched.running && p.queue.reachesEnd() { // only a fetch shows the end
		p.keys.caughtUp = p.fetched
		p.leaveRounds(out)
	}
	p.learn(out, in.View, nil)
	out.add(Fetch{Block: true, Recycle: len(p.early.messages) == 0})
}

// awaitsModel reports whether mapping should wait for the model in service. It
// waits for one load, and with a model at hand for no longer than modelPatience.
func (p *Partition) awaitsModel(out *actions, in Input) bool {
	w := &p.model
	if !in.loading() || w.timer.running && in.Loaded != w.replaces {
		*w = modelWait{}
		return false
	}
	w.replaces = in.Loaded
	if w.timer.runWhile(true, in.Now); in.Loaded == "" || w.timer.within(modelPatience, in.Now) {
		return true
	}
	if !w.warned {
		w.warned = true
		out.add(Warn{Condition: ModelLate})
	}
	return false
}

// deliver publishes the output of up to n messages, and then commits them. A
// crash between the two repeats output and loses none. Only then do their rows
// reach the learner, so no record is mapped by a model that has seen it. A checkpoint
// of the keys comes right after the commit, so that stored keys are never ahead of it.
func (p *Partition) deliver(out *actions, in Input, n int, steady bool) []Message {
	messages := p.size.take(p.settings, &p.queue, n, in.Now)
	p.survey.note(p.settings, in.View, messages)
	p.committed = p.queue.position()
	out.add(Publish{Messages: messages, Learned: p.offered, Steady: steady}, Commit{p.committed})
	p.keys.delivered = startedAt(in.Now)
	p.keys.committed(out, in.Now, p.committed)
	return messages
}

func (p *Partition) learnFrom(out *actions, in Input, messages []Message) {
	if p.settings.keysLiftStaleness(in.View) {
		messages = p.thin(in.Now, messages)
	}
	p.learn(out, in.View, messages)
}

// thin returns the first of some messages, as far as the shared learner has a use for them:
// RefitRows for each refit that RefitRate allows. The keys need the rest of the cores.
func (p *Partition) thin(now Millis, messages []Message) []Message {
	s, n := p.settings, 0
	p.sample.fill(now, s.RefitRate*float64(s.RefitRows)/float64(p.partitions), float64(max(s.RefitRows, s.WarmupRows)))
	for ; n < len(messages) && p.sample.tokens > 0; n++ {
		p.sample.tokens -= float64(weight(messages[n]))
	}
	return messages[:n]
}

// learn offers the learner those messages that it has not had. While the fleet
// has no features, the latest are kept for when it does.
func (p *Partition) learn(out *actions, view *state.View, messages []Message) {
	if p.settings.MapOnly {
		return
	}
	if PhaseOf(view) == ChoosingFeatures {
		p.early.keep(messages, p.settings.WarmupRows)
		return
	}
	if len(p.early.messages) > 0 {
		messages, p.early = append(p.early.messages, messages...), earlyMessages{}
	}
	for len(messages) > 0 && messages[0].Offset() < p.offered {
		messages = messages[1:]
	}
	if len(messages) > 0 {
		p.offered = messages[len(messages)-1].Offset() + 1
		out.add(Learn{Messages: messages, Features: view.Reference().Body.Features, Lineage: p.lineage})
	}
}
