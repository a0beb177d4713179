package pipeline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// repeats recognises output that was published before, by its origin and part. It
// keeps runs of offsets, not just the furthest, since backfills can put an earlier
// stretch after a later one. The key is an origin's topic and partition.
type repeats map[string]*seenOffsets

type seenOffsets struct {
	runs []offsetRange // of whole messages: sorted, and never touching
	// parts holds the furthest part of each message whose last part is still to come.
	parts map[int64]int
}

// An offsetRange is the offsets from from up to to.
type offsetRange struct{ from, to int64 }

// originOf splits a record's origin into its topic and partition, and its offset.
func originOf(record kafkaio.Record) (partition string, offset int64, ok bool) {
	origin := record.Header(headerOrigin)
	cut := strings.LastIndexByte(origin, '/')
	offset, err := strconv.ParseInt(origin[cut+1:], 10, 64)
	return origin[:max(cut, 0)], offset, cut >= 0 && err == nil
}

// repeated reports whether a record was seen before, and notes it.
func (r repeats) repeated(record kafkaio.Record) bool {
	partition, offset, ok := originOf(record)
	if !ok {
		return false
	}
	seen := r[partition]
	if seen == nil {
		seen = &seenOffsets{parts: map[int64]int{}}
		r[partition] = seen
	}
	// i is the first run that ends after the offset.
	i, _ := slices.BinarySearchFunc(seen.runs, offset, func(run offsetRange, offset int64) int { return cmp.Compare(run.to-1, offset) })
	if i < len(seen.runs) && seen.runs[i].from <= offset {
		return true
	}
	if number, count, cut := strings.Cut(record.Header(headerPart), "/"); cut && number != count {
		part, _ := strconv.Atoi(number)
		furthest := seen.parts[offset]
		seen.parts[offset] = max(part, furthest)
		return part <= furthest
	}
	delete(seen.parts, offset)
	run, j := offsetRange{offset, offset + 1}, i
	if i > 0 && seen.runs[i-1].to == run.from {
		i--
		run.from = seen.runs[i].from
	}
	if j < len(seen.runs) && seen.runs[j].from == run.to {
		run.to = seen.runs[j].to
		j++
	}
	seen.runs = slices.Replace(seen.runs, i, j, run)
	return false
}
