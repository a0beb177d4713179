package simulation

import (
	"context"
	"iter"
	"slices"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A keyLog is a partition of the keys topic.
type keyLog struct {
	records []kafkaio.Record
	end     int64

	// starts has, by epoch, the offsets at which owners that found no checkpoint wrote their first.
	starts map[int64]offsetRange
	// restarted has the keys that an operator has asked to restart.
	restarted map[string]bool
}

type offsetRange struct{ earliest, latest int64 }

func (l *keyLog) noteStart(epoch, offset int64) {
	if l.starts == nil {
		l.starts = map[int64]offsetRange{}
	}
	r, found := l.starts[epoch]
	if !found {
		r.earliest = offset
	}
	l.starts[epoch] = offsetRange{min(r.earliest, offset), max(r.latest, offset)}
}

func (l *keyLog) noteRestart(name string) {
	if l.restarted == nil {
		l.restarted = map[string]bool{}
	}
	l.restarted[name] = true
}

// compact keeps the last record of each key.
func (l *keyLog) compact() {
	last := map[string]int64{}
	for _, r := range l.records {
		last[string(r.Key)] = r.Offset
	}
	l.records = slices.DeleteFunc(slices.Clone(l.records), func(r kafkaio.Record) bool { return r.Offset != last[string(r.Key)] })
}

// land appends records. While there are faults, they may land again later.
func (f *fleet) land(l *keyLog, records []kafkaio.Record) {
	for _, r := range records {
		r.Offset, l.end = l.end, l.end+1
		l.records = append(l.records, r)
	}
	if f.faulty && f.chance(f.repeatedWrites) {
		f.scheduler.after(f.between(1, longestDelay), func() { f.land(l, records) })
	}
}

// A keyLogClient is the changelog.Log of one process, or without one of an observer that takes no time.
type keyLogClient struct {
	fleet   *fleet
	log     *keyLog
	process *process
	worker  *worker
}

func (c keyLogClient) Append(_ context.Context, records []kafkaio.Record) error {
	f, delay := c.fleet, c.fleet.latency()
	if f.faulty && f.chance(f.tornCheckpoints) {
		// The worker crashes or pauses between the keys and the checkpoint that covers them.
		f.halt(c.worker, pick(f, hour, 2*f.group.session))
		f.startWorker()
	}
	f.scheduler.after(delay, func() { f.land(c.log, records) })
	c.process.sleep(delay + f.latency())
	return nil
}

func (c keyLogClient) From(_ context.Context, offset int64) iter.Seq2[kafkaio.Record, error] {
	return c.read(func(r kafkaio.Record) bool { return r.Offset >= offset })
}

func (c keyLogClient) At(_ context.Context, offsets []int64) iter.Seq2[kafkaio.Record, error] {
	return c.read(func(r kafkaio.Record) bool { return slices.Contains(offsets, r.Offset) })
}

func (c keyLogClient) read(wanted func(kafkaio.Record) bool) iter.Seq2[kafkaio.Record, error] {
	return func(yield func(kafkaio.Record, error) bool) {
		records := c.log.records
		if c.process != nil {
			c.process.sleep(c.fleet.latency())
		}
		for _, r := range records {
			if wanted(r) && !yield(r, nil) {
				return
			}
		}
	}
}
