package topics

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// everyPartition is the key of an offset that holds for all partitions.
const everyPartition = -1

// A position is a place in each partition of a topic: a time, some offsets, or
// otherwise the first offset or the end.
type position struct {
	time    *time.Time
	offsets map[int]int64
	end     bool
}

// parsePosition reads a flag. end says where a partition is that the text leaves open.
func parsePosition(flag, text string, end bool) (position, error) {
	p := position{end: end, offsets: map[int]int64{}}
	switch text = strings.ToUpper(strings.TrimSpace(text)); text {
	case "":
		return p, nil
	case "EARLIEST", "LATEST":
		return position{end: text == "LATEST"}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return position{time: &t}, nil
		}
	}
	if offset, err := strconv.ParseUint(text, 10, 63); err == nil {
		p.offsets[everyPartition] = int64(offset)
		return p, nil
	}
	for pair := range strings.SplitSeq(text, ",") {
		left, right, _ := strings.Cut(pair, "=")
		partition, badPartition := strconv.ParseUint(strings.TrimSpace(left), 10, 31)
		offset, badOffset := strconv.ParseUint(strings.TrimSpace(right), 10, 63)
		if _, twice := p.offsets[int(partition)]; twice || badPartition != nil || badOffset != nil {
			return p, fmt.Errorf("%w: %s takes earliest, latest, a time such as 2025-03-01 or 2025-03-01T12:00:00Z, an offset, "+
				"or an offset for each partition, as in 0=120,1=95", config.ErrInvalid, flag)
		}
		p.offsets[int(partition)] = int64(offset)
	}
	return p, nil
}

// in returns the position's offset in a partition that holds a range of them.
func (p position) in(ctx context.Context, client *kafkaio.Client, topic kafkaio.Topic, partition int, held delivery.OffsetRange) (int64, error) {
	for named := range p.offsets {
		if named >= topic.Partitions {
			return 0, fmt.Errorf("%w: topic %s has no partition %d", config.ErrInvalid, topic.Name, named)
		}
	}
	for _, key := range []int{partition, everyPartition} {
		if offset, found := p.offsets[key]; found {
			return min(offset, held.To), nil
		}
	}
	switch {
	case p.time != nil:
		offset, err := client.OffsetAt(ctx, topic.Name, partition, *p.time)
		return min(offset, held.To), err
	case p.end:
		return held.To, nil
	}
	return held.From, nil
}
