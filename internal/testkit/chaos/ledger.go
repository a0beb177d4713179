//go:build unix

package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

var errLost = errors.New("rows were lost")

// A ledger holds the source topic, and checks what the fleet made of it.
type ledger struct {
	inputs      map[string]*input  // by origin
	byPartition map[int32][]*input // in order
	rows        int64
	// reached is the offset after the last input that has appeared, by output.
	reached map[output]int64
	// claims holds, by model, what the mapped records say that it computes.
	claims map[string]*claim
	// keyed says that a record with a key has that key's map, which no model holds.
	keyed bool

	claimed, mappedRows, deadRows, deadMessages, repeats int
}

type output struct {
	dead      bool
	partition int32
}

type input struct {
	record     *kgo.Record // without its value, unless that is garbage
	good, bad  []row
	goodSoFar  int64 // in its partition, with its own
	seenMapped bool
	seenDead   bool
}

type claim struct{ in, out []row }

func newLedger() *ledger {
	return &ledger{inputs: map[string]*input{}, byPartition: map[int32][]*input{}, reached: map[output]int64{}, claims: map[string]*claim{}}
}

func (l *ledger) source(r *kgo.Record) error {
	in := &input{record: &kgo.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp, Key: bytes.Clone(r.Key)}}
	if string(r.Value) == garbage {
		in.record.Value = []byte(garbage)
	} else {
		rows, err := decodeRows(r.Value)
		if err != nil {
			return err
		}
		l.rows += int64(len(rows))
		in.bad = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !r.bad() })
		in.bad, in.good = slices.Clone(in.bad), slices.DeleteFunc(rows, row.bad)
	}
	in.goodSoFar = l.goodBefore(r.Partition, r.Offset) + int64(len(in.good))
	l.inputs[place(r)] = in
	l.byPartition[r.Partition] = append(l.byPartition[r.Partition], in)
	return nil
}

// goodBefore counts a partition's good rows before an offset.
func (l *ledger) goodBefore(partition int32, offset int64) int64 {
	inputs := l.byPartition[partition]
	i, _ := slices.BinarySearchFunc(inputs, offset, func(in *input, offset int64) int { return cmp.Compare(in.record.Offset, offset) })
	if i == 0 {
		return 0
	}
	return inputs[i-1].goodSoFar
}

func header(r *kgo.Record, key string) string {
	if i := slices.IndexFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == key }); i >= 0 {
		return string(r.Headers[i].Value)
	}
	return ""
}

// appear finds an output's input, and reports whether this is its first appearance.
func (l *ledger) appear(r *kgo.Record, dead bool) (in *input, first bool, _ error) {
	origin := header(r, "otstream-origin")
	switch in = l.inputs[origin]; {
	case in == nil:
		return nil, false, fmt.Errorf("its origin %q is not a committed input", origin)
	case r.Partition != in.record.Partition || !bytes.Equal(r.Key, in.record.Key) || !r.Timestamp.Equal(in.record.Timestamp):
		return nil, false, fmt.Errorf("its partition, key or time is not that of %s", origin)
	}
	seen, where := &in.seenMapped, output{dead, r.Partition}
	if dead {
		seen = &in.seenDead
	}
	if *seen {
		l.repeats++
		return in, false, nil
	}
	if in.record.Offset < l.reached[where] {
		return nil, false, fmt.Errorf("%s first appears out of order, after offset %d", origin, l.reached[where]-1)
	}
	*seen, l.reached[where] = true, in.record.Offset+1
	return in, true, nil
}

// holding decodes a record, which must hold exactly the wanted ids in order.
func holding(r *kgo.Record, want []row) ([]row, error) {
	rows, err := decodeRows(r.Value)
	if err == nil && !slices.EqualFunc(rows, want, func(a, b row) bool { return a.id == b.id }) {
		err = fmt.Errorf("its %d rows are not the %d that belong there", len(rows), len(want))
	}
	return rows, err
}

func (l *ledger) mapped(r *kgo.Record) error {
	in, first, err := l.appear(r, false)
	if err != nil {
		return err
	}
	rows, err := holding(r, in.good)
	if err != nil {
		return err
	}
	if first {
		l.mappedRows += len(rows)
	}
	if l.keyed && r.Key != nil {
		return nil
	}
	l.claimed++
	version := header(r, "otstream-model")
	c := cmp.Or(l.claims[version], new(claim))
	c.in, c.out = append(c.in, in.good...), append(c.out, rows...)
	l.claims[version] = c
	return nil
}

func (l *ledger) dead(r *kgo.Record) error {
	in, first, err := l.appear(r, true)
	switch {
	case err != nil:
		return err
	case header(r, "otstream-error") == "":
		return errors.New("it names no cause")
	case in.record.Value == nil:
		_, err = holding(r, in.bad)
	case !bytes.Equal(r.Value, in.record.Value):
		err = errors.New("it is not the message as it came")
	case first:
		l.deadMessages++
	}
	if first {
		l.deadRows += len(in.bad)
	}
	return err
}

// complete checks that every input has appeared wherever it belongs.
func (l *ledger) complete() error {
	var lost []string
	for origin, in := range l.inputs {
		if len(in.good) > 0 && !in.seenMapped || (len(in.bad) > 0 || in.record.Value != nil) && !in.seenDead {
			lost = append(lost, origin)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %d rows from %d messages, such as %s", errLost, l.rows-int64(l.mappedRows+l.deadRows), len(lost), slices.Min(lost))
}

// summaries checks that no summary counts more rows than its offsets hold, and
// returns how many rows the furthest ones have learned.
func (l *ledger) summaries(all []summary) (learned int64, _ error) {
	most := map[int32]int64{}
	for _, s := range all {
		if held := l.goodBefore(s.partition, s.Next); s.Admitted > held || s.Learned+s.Skipped > s.Admitted {
			return 0, fmt.Errorf("rows were learned twice: the summary %+v covers only %d", s, held)
		}
		most[s.partition] = max(most[s.partition], s.Learned)
	}
	for partition := range l.byPartition {
		if most[partition] == 0 {
			return 0, fmt.Errorf("nothing was learned from partition %d", partition)
		}
		learned += most[partition]
	}
	return learned, nil
}
