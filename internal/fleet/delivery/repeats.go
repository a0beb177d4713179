package delivery

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// Repeats recognises output that was published before, by its origin and part. It
// keeps runs of offsets, not just the furthest, since backfills can put an earlier
// stretch after a later one. The key is an origin's topic and partition.
type Repeats map[string]*seenOffsets

type seenOffsets struct {
	runs []OffsetRange // of whole messages: sorted, and never touching
	// parts holds the furthest part of each message whose last part is still to come.
	parts map[int64]int
	epoch int // the latest of the source's leaders
}

// forgetFrom is for a log that has a new leader from an offset on. Whatever was seen from there on was cut.
func (s *seenOffsets) forgetFrom(offset int64) {
	s.runs = slices.DeleteFunc(s.runs, func(run OffsetRange) bool { return run.From >= offset })
	if last := len(s.runs) - 1; last >= 0 {
		s.runs[last].To = min(s.runs[last].To, offset)
	}
	maps.DeleteFunc(s.parts, func(at int64, _ int) bool { return at >= offset })
}

// An OffsetRange is the offsets from From up to To.
type OffsetRange struct{ From, To int64 }

// OriginOf splits a record's origin into its topic and partition, and its offset.
func OriginOf(record kafkaio.Record) (partition string, offset int64, ok bool) {
	origin := record.Header(HeaderOrigin)
	cut := strings.LastIndexByte(origin, '/')
	offset, err := strconv.ParseInt(origin[cut+1:], 10, 64)
	return origin[:max(cut, 0)], offset, cut >= 0 && err == nil
}

// Repeated reports whether a record was seen before, and notes it.
func (r Repeats) Repeated(record kafkaio.Record) bool {
	partition, offset, ok := OriginOf(record)
	if !ok {
		return false
	}
	seen := r[partition]
	if seen == nil {
		seen = &seenOffsets{parts: map[int64]int{}}
		r[partition] = seen
	}
	if epoch, _ := strconv.Atoi(record.Header(HeaderEpoch)); epoch > seen.epoch {
		seen.epoch = epoch
		seen.forgetFrom(offset)
	}
	// i is the first run that ends after the offset.
	i, _ := slices.BinarySearchFunc(seen.runs, offset, func(run OffsetRange, offset int64) int { return cmp.Compare(run.To-1, offset) })
	if i < len(seen.runs) && seen.runs[i].From <= offset {
		return true
	}
	if number, count, cut := strings.Cut(record.Header(HeaderPart), "/"); cut && number != count {
		part, _ := strconv.Atoi(number)
		furthest := seen.parts[offset]
		seen.parts[offset] = max(part, furthest)
		return part <= furthest
	}
	delete(seen.parts, offset)
	run, j := OffsetRange{offset, offset + 1}, i
	if i > 0 && seen.runs[i-1].To == run.From {
		i--
		run.From = seen.runs[i].From
	}
	if j < len(seen.runs) && seen.runs[j].From == run.To {
		run.To = seen.runs[j].To
		j++
	}
	seen.runs = slices.Replace(seen.runs, i, j, run)
	return false
}
