package protocol

// warmupPoll is how often a partition looks for new messages during the warm-up.
const warmupPoll = Second / 10

// readAhead is a partition's part in the warm-up. It reads without committing,
// tells the refitter what it has, and hands the learner what the refitter grants.
func (p *Partition) readAhead(out *actions, in Input) {
	if p.settings.MapOnly || in.loading() {
		out.add(Wait{recheck})
		return
	}
	if !p.positioned {
		p.seek(out, max(p.committed, p.offered))
	}
	if n := p.granted(in.View); n > 0 && PhaseOf(in.View) != ChoosingFeatures {
		p.learn(out, in.View, p.queue.take(n, DeliveryBytes))
		return
	}
	// Nothing is committed, so the messages that are skipped here are delivered later.
	ahead, skipped := p.queue.lookAhead(p.settings.WarmupRows, true)
	if skipped != nil && !p.warnedOfNoRows {
		p.warnedOfNoRows = true
		out.add(Warn{Condition: NoRows, Message: skipped})
	}
	p.survey.note(p.settings, in.View, ahead.messages)
	mayHaveMore := !p.queue.reachesEnd() || !p.fetched.within(warmupPoll, in.Now)
	if ahead.exhausted && mayHaveMore {
		out.add(Fetch{})
		return
	}
	p.request.ask(out, in, p.queue.backlog(ahead, p.settings.WarmupRows))
	out.add(Wait{warmupPoll})
}

// earlyMessages holds the last messages that were sent on before the fleet had
// features, so that a model can be fitted without waiting for further rows.
type earlyMessages struct {
	messages    []Message
	rows, bytes int
}

func (e *earlyMessages) keep(messages []Message, enough int) {
	for _, m := range messages {
		if rows, bytes := m.Size(); rows > 0 {
			e.messages, e.rows, e.bytes = append(e.messages, m), e.rows+rows, e.bytes+bytes
		}
	}
	for len(e.messages) > 1 {
		rows, bytes := e.messages[0].Size()
		if e.rows-rows < enough && e.bytes <= lookAheadBytes {
			return
		}
		e.messages[0] = nil
		e.messages, e.rows, e.bytes = e.messages[1:], e.rows-rows, e.bytes-bytes
	}
}
