package protocol

import (
	"slices"

	"github.com/otstream/otstream/internal/fleet/state"
)

const (
	// sourcePerKeyByte is how many bytes of the source pay for one byte of a checkpoint. It
	// is thus also about the most that a new owner replays for each byte that it restores.
	sourcePerKeyByte = 10
	// leastCheckpointGap keeps a busy partition with few keys from writing after every delivery.
	leastCheckpointGap = Second
	// longestCheckpointGap keeps the messages that a replay needs well inside any retention.
	longestCheckpointGap = 300 * Second
	// idleCheckpoint is how long a partition has no messages before it writes its keys, whatever their size.
	idleCheckpoint = 30 * Second

	// A partition may also write freeBytesPerSecond, after a burst of freeBytes, so that the stored keys
	// of a small fleet are fresh. It does so at a pause in its stream, and otherwise every freeCheckpointGap.
	freeBytesPerSecond, freeBytes = 8 << 10, 1 << 20
	freeCheckpointGap             = 10 * Second

	// tendInterval is how long a stale write may lie on a key. It is far less than
	// the ten minutes after which Kafka may compact the better value away.
	tendInterval = 5 * Second
	// leastReplayBytes is more than one second's messages, which is what can pass between the checkpoints of few keys.
	leastReplayBytes = 2 << 30
)

// A Checkpoint says that a partition's stored keys have learned from every message before an offset.
type Checkpoint struct {
	// Rewinds counts the times that the partition's offsets have started again.
	Rewinds int64
	TopicID string
	Next    int64
	// Restarts is the sequence number of the last request to restart a key that the partition has dealt with.
	Restarts int64
}

// keysLiftStaleness reports whether the shared map is only the prior of new keys, and not worth waiting for.
func (s Settings) keysLiftStaleness(view *state.View) bool {
	return s.KeysLiftStaleness && PhaseOf(view) == Tracking
}

// A keyStage is how far a partition has come with its keys.
type keyStage int

const (
	noKeys   keyStage = iota
	restored          // they are as stored, and may lack committed rows
	upToDate          // they have learned from every committed row
)

// keyProgress decides when a partition's keys are read and written.
type keyProgress struct {
	stage keyStage
	epoch int64
	// covered is what a checkpoint would say now, and written what the last one said.
	covered, written Checkpoint
	replay           ReplayKeys

	// sourceBytes have been learned from since the last checkpoint, and keyBytes wait for the next.
	sourceBytes, keyBytes             int64
	free                              tokenBucket
	checkpointed, delivered, tendedAt timer
	// caughtUp times the last fetch that reached the source's end, of those that are wholly delivered.
	caughtUp timer
}

// stepKeys adds what the keys need before the next message is mapped, and reports whether there is any such thing.
// Keys learn while the fleet is Tracking, since they need its reference and its shared map.
func (p *Partition) stepKeys(out *actions, in Input) bool {
	s, k, epoch := p.settings, &p.keys, in.View.Reset().Epoch
	wanted := s.Keyed && !s.MapOnly && PhaseOf(in.View) == Tracking && in.Loaded != ""
	restarts := state.Get(in.View, state.RestartsKey).Body
	switch {
	case k.stage != noKeys && (!wanted || epoch != k.epoch):
		*k = keyProgress{}
		out.add(DropKeys{})
	case !wanted:
		return false
	case k.stage == noKeys:
		*k = keyProgress{epoch: epoch, covered: Checkpoint{Restarts: restarts.Sequence}, checkpointed: startedAt(in.Now)}
		out.add(RestoreKeys{})
	case k.stage == restored:
		if k.stage = upToDate; k.replay.From < k.replay.To {
			out.add(k.replay)
		}
	case k.covered.Rewinds != k.written.Rewinds:
		// No row is mapped before a checkpoint says where its replay would start.
		k.checkpoint(out, in.Now)
	case restarts.Sequence > k.covered.Restarts:
		done := func(r state.Restart) bool { return r.Sequence <= k.covered.Restarts }
		out.add(RestartKeys{slices.DeleteFunc(slices.Clone(restarts.Keys), done)})
		k.covered.Restarts = restarts.Sequence
		k.checkpoint(out, in.Now)
	case !k.tendedAt.within(max(recheck, min(tendInterval, s.KeySleep/2)), in.Now):
		k.tendedAt = startedAt(in.Now)
		out.add(TendKeys{})
	default:
		return false
	}
	return true
}

// KeysRestored takes in the result of a RestoreKeys: the checkpoint, or nil, and where the source partition ends.
func (p *Partition) KeysRestored(stored *Checkpoint, end int64) {
	k := &p.keys
	k.stage, k.covered.TopicID, k.covered.Next = restored, p.lineage.TopicID, p.committed
	if stored == nil {
		k.written.Rewinds = -1
		return
	}
	k.written, k.covered.Rewinds, k.covered.Restarts = *stored, stored.Rewinds, stored.Restarts
	switch {
	case stored.Next > end || differ(stored.TopicID, p.lineage.TopicID):
		k.covered.Rewinds++
	case p.committed > end: // the first fetch will find the log cut
	default:
		// If an operator has moved the offset back, keys skip the messages that they have had.
		k.covered.Next = max(stored.Next, p.committed)
		k.replay = ReplayKeys{From: stored.Next, To: p.committed, MostBytes: max(leastReplayBytes, 2*sourcePerKeyByte*int64(p.settings.KeyBytes))}
	}
}

// KeysLearned takes in the bytes of the messages that keys have just learned from, and of all keys that are not yet written.
func (p *Partition) KeysLearned(sourceBytes, keyBytes int64) {
	p.keys.sourceBytes, p.keys.keyBytes = p.keys.sourceBytes+sourceBytes, keyBytes
}

// CaughtUp reports whether the partition has delivered all that the source held a moment ago.
// Until then a key that looks silent may have rows in the backlog, and must not expire.
func (p *Partition) CaughtUp(now Millis) bool { return p.keys.caughtUp.within(tendInterval, now) }

// KeysWritten takes in the end of a WriteKeys.
func (p *Partition) KeysWritten() { p.keys.sourceBytes, p.keys.keyBytes = 0, 0 }

// Stop returns the last actions of a partition whose generation ends. They are due only if every
// action so far was carried out, or was [Optional]. Otherwise the keys may not match the committed offset.
func (p *Partition) Stop(now Millis) []Action {
	var out actions
	if p.keys.stage == upToDate {
		p.keys.checkpoint(&out, now)
	}
	p.savePosition(&out, now)
	return out
}

// Optional reports whether breaking an action off leaves the keys as the partition takes them to be. Such an action ends its step.
func Optional(action Action) bool {
	switch action.(type) {
	case Fetch, Wait, TendKeys:
		return true
	}
	return false
}

// rewind notes that the log starts again at an offset. The keys keep their maps, and learn from all of it.
func (k *keyProgress) rewind(topicID string, first int64) {
	k.covered.Rewinds, k.covered.TopicID, k.covered.Next = k.covered.Rewinds+1, topicID, first
}

// committed follows a Commit, or stands in for one in an idle partition, and adds a
// checkpoint if one is due. It goes by the bytes from before the step's own delivery.
func (k *keyProgress) committed(out *actions, now Millis, next int64) {
	if k.stage != upToDate {
		return
	}
	k.covered.Next = max(k.covered.Next, next)
	if k.covered == k.written && k.keyBytes == 0 || k.checkpointed.within(leastCheckpointGap, now) {
		return
	}
	k.free.fill(now, freeBytesPerSecond, freeBytes)
	idle := func(length Millis) bool {
		return !k.delivered.within(length, now) && k.checkpointed.reached(length, now)
	}
	measured := k.sourceBytes > 0
	paidFor := measured && k.sourceBytes >= sourcePerKeyByte*k.keyBytes
	goodMoment := idle(leastCheckpointGap) || measured && k.checkpointed.reached(freeCheckpointGap, now)
	free := goodMoment && float64(k.keyBytes) <= k.free.tokens
	if free && !paidFor {
		k.free.tokens -= float64(k.keyBytes)
	}
	if paidFor || free || idle(idleCheckpoint) || k.checkpointed.reached(longestCheckpointGap, now) {
		k.checkpoint(out, now)
	}
}

func (k *keyProgress) checkpoint(out *actions, now Millis) {
	k.written, k.checkpointed = k.covered, startedAt(now)
	out.add(WriteKeys{k.covered})
}

// RestartKey returns the record that asks a key's owners to make it new, and the request
// that is in it. It leaves out the earlier ones that every partition's checkpoint has dealt with.
func RestartKey(view *state.View, key string, checkpoints map[int]Checkpoint) (state.Record, state.Restart) {
	old := state.Get(view, state.RestartsKey).Body
	done, last := old.Sequence, old.Sequence
	for _, c := range checkpoints {
		// A checkpoint is ahead if compaction has left a stale request, and no worker has mended that yet.
		done, last = min(done, c.Restarts), max(last, c.Restarts)
	}
	request := state.Restart{Key: []byte(key), Sequence: last + 1}
	keys := slices.DeleteFunc(slices.Clone(old.Keys), func(r state.Restart) bool { return r.Sequence <= done || string(r.Key) == key })
	return state.RestartsKey.Record(state.Restarts{Sequence: request.Sequence, Keys: append(keys, request)}, nil), request
}
