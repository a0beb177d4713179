package join

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sort"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	// batchValues bounds the features in a Batch, to 1 MiB.
	batchValues = 1 << 17
	// checkpointGap keeps a stream without labels from sending a Batch after each of its deliveries.
	checkpointGap = time.Second
)

// A source reads one source partition for a session, and hands it its labels.
type source struct {
	session *session
	port    *Port
	part    *part
	lineage protocol.Lineage

	cursor *kafkaio.Cursor
	// ahead is fetched and not yet indexed.
	ahead kafkaio.Fetched
	sent  time.Time
}

// before returns the records up to an offset.
func before(records []kafkaio.Record, offset int64) []kafkaio.Record {
	return records[:sort.Search(len(records), func(i int) bool { return records[i].Offset >= offset })]
}

// rebuild indexes the checkpoint's rows.
func (s *source) rebuild(ctx context.Context) (err error) {
	j, p := s.session.joiner, s.part
	p.current, s.ahead.Next = p.resumed.Clone(), p.resumed.Rows.From
	p.current.LabelsID, p.current.Rows.Next = s.session.topic.id, p.resumed.Rows.From
	s.cursor = j.Client.Cursor(j.Config.Topics.Source, p.id, p.resumed.Rows.From)
	for more := true; more && err == nil; {
		more, err = s.read(ctx, p.resumed.Rows.Next)
	}
	return err
}

// read indexes up to one fetch of the messages before an offset, and reports whether more can be had at once.
func (s *source) read(ctx context.Context, end int64) (more bool, err error) {
	j, rows := s.session.joiner, &s.part.current.Rows
	if j.Config.ID == "" || rows.Next >= end {
		return false, nil
	}
	if s.ahead.Next == rows.Next {
		s.cursor.Recycle()
		if s.ahead, err = s.cursor.Fetch(ctx, 0); err != nil {
			return false, fmt.Errorf("read %s for the ids of its rows: %w", j.Config.Topics.Source, err)
		}
		if s.ahead.Rewound {
			<-ctx.Done() // mapping finds that too, and its new lineage ends the session
			return false, ctx.Err()
		}
	}
	committed, err := j.Decoder.Messages(ctx, before(s.ahead.Records, end))
	if err != nil {
		return false, err
	}
	records, runs := len(committed), delivery.Join(committed)
	for i, m := range runs {
		runs[i] = nil // or all would be held decoded
		count, _ := m.Size()
		if count == 0 {
			continue
		}
		ids, err := m.IDs(j.Config)
		if ids == nil {
			if ids = make([]string, count); !j.warnedOfIDs {
				j.warnedOfIDs = true
				j.Log.Warn("some source messages have no usable column of ids, so no late label can find their rows", zap.String("id", j.Config.ID), zap.Error(err))
			}
		}
		for part := range m.Parts() {
			if count, _ := part.Size(); count > 0 {
				s.session.matcher.rows(s.part, part.Offset(), ids[:count])
				ids = ids[count:]
			}
		}
	}
	from := rows.Next
	s.ahead.Records, rows.Next = s.ahead.Records[records:], min(s.ahead.Next, end)
	return from < rows.Next && rows.Next < end, nil
}

// hand sends the partition its labels and then, if asked and there is news, a checkpoint.
func (s *source) hand(ctx context.Context, withCheckpoint bool) error {
	p, most := s.part, max(1, batchValues/s.session.features.Dims())
	for len(p.ready)+len(p.hits) > 0 {
		if len(p.ready) == 0 {
			n := min(most, len(p.hits))
			if err := s.fetchRows(ctx, p.hits[:n]); err != nil {
				return err
			}
			p.hits = p.hits[n:]
		}
		n := min(most, len(p.ready))
		if err := s.send(ctx, Batch{Labels: p.ready[:n:n]}); err != nil {
			return err
		}
		p.ready, s.sent = p.ready[n:], time.Time{}
	}
	p.ready, p.hits = nil, nil
	sameLabels := maps.Equal(p.current.Labels, s.port.last.Labels)
	if !withCheckpoint || sameLabels && time.Since(s.sent) < checkpointGap {
		return nil
	}
	checkpoint := s.session.matcher.checkpoint(p, time.Now())
	if reflect.DeepEqual(checkpoint, s.port.last) {
		return nil
	}
	if err := s.send(ctx, Batch{Checkpoint: &checkpoint}); err != nil {
		return err
	}
	s.port.last, s.sent = checkpoint, time.Now()
	return nil
}

func (s *source) send(ctx context.Context, b Batch) error {
	b.Lineage = s.lineage
	select {
	case s.port.Batches <- b:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// fetchRows joins hits, in their order. A row that is gone, or not fit to learn from, leaves its label without one.
func (s *source) fetchRows(ctx context.Context, hits []hit) error {
	j, byOffset, rows := s.session.joiner, map[int64][]int{}, make([]Label, len(hits))
	for i, h := range hits {
		byOffset[h.at.offset] = append(byOffset[h.at.offset], i)
	}
	for record, err := range j.Client.ReadAt(ctx, j.Config.Topics.Source, s.part.id, slices.Sorted(maps.Keys(byOffset))) {
		var one []*delivery.Message // as a record is valid only until the next
		if err == nil {
			one, err = j.Decoder.Messages(ctx, []kafkaio.Record{record})
		}
		if err != nil {
			return fmt.Errorf("read the rows of late labels from %s: %w", j.Config.Topics.Source, err)
		}
		// Mapping has reported the message's faults.
		m := one[0]
		ids, _ := m.IDs(j.Config)
		all, _ := m.KeyedFeatures(s.session.features, j.Config)
		for _, i := range byOffset[m.Offset()] {
			if row := hits[i].at.row; row < min(len(ids), len(all)) && ids[row] == hits[i].entry.id {
				rows[i] = Label{X: slices.Clone(all[row].X), Key: all[row].Key}
			}
		}
	}
	for i, h := range hits {
		s.part.join(h, rows[i].X, rows[i].Key)
	}
	return nil
}
