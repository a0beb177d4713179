package kafkaio

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	pool "github.com/libp2p/go-buffer-pool"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Positions and flags in a record batch of format 2.
const (
	lengthAt        = 8
	lengthEnd       = 12 // the length counts the bytes from here
	magicAt         = 16
	crcAt           = 17
	crcEnd          = 21 // the checksum covers the bytes from here
	batchHeaderSize = 61

	codecMask         = 7
	flagAppendTime    = 1 << 3
	flagTransactional = 1 << 4
	flagControl       = 1 << 5
)

const (
	// leastUnpacked is far above the batches that producers make of small messages.
	leastUnpacked = 64 << 20
	recordCost    = 128
	headerCost    = 40
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errMalformed = errors.New("its records are malformed")
)

// sharedValueBytes is the size from which copying a value costs more than a write of its own.
const sharedValueBytes = 64 << 10

// encodeBatch returns the records as one uncompressed batch, in pieces. Large
// values are not copied: each is a piece. The first piece starts a buffer from the pool.
func encodeBatch(records []Record, now time.Time, by batchStamp) (pieces [][]byte) {
	stamp := func(r *Record) int64 {
		if r.Time.IsZero() {
			return now.UnixMilli()
		}
		return r.Time.UnixMilli()
	}
	head := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, ProducerID: by.id, ProducerEpoch: by.epoch, FirstSequence: by.sequence,
		NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
		FirstTimestamp: stamp(&records[0]), MaxTimestamp: stamp(&records[0]),
	}
	if by.transactional {
		head.Attributes = flagTransactional
	}
	size := batchHeaderSize
	for i := range records {
		r := &records[i]
		if size += r.Size(); len(r.Value) >= sharedValueBytes {
			size -= len(r.Value)
		}
		head.MaxTimestamp = max(head.MaxTimestamp, stamp(r))
	}
	batch := head.AppendTo(pool.Get(size)[:0])
	var before, after []byte // a record's fields on either side of its value
	for i := range records {
		r := &records[i]
		before = append(before[:0], 0) // attributes
		before = kbin.AppendVarlong(before, stamp(r)-head.FirstTimestamp)
		before = kbin.AppendVarint(before, int32(i))
		before = kbin.AppendVarintBytes(before, r.Key)
		if r.Value == nil {
			before = kbin.AppendVarint(before, -1)
		} else {
			before = kbin.AppendVarint(before, int32(len(r.Value)))
		}
		after = kbin.AppendVarint(after[:0], int32(len(r.Headers)))
		for _, h := range r.Headers {
			after = kbin.AppendVarintBytes(kbin.AppendVarintString(after, h.Key), h.Value)
		}
		batch = kbin.AppendVarint(batch, int32(len(before)+len(r.Value)+len(after)))
		if batch = append(batch, before...); len(r.Value) < sharedValueBytes {
			batch = append(batch, r.Value...)
		} else {
			pieces, batch = append(pieces, batch, r.Value), batch[len(batch):]
		}
		batch = append(batch, after...)
	}
	pieces = append(pieces, batch)
	sum := crc32.Checksum(pieces[0][crcEnd:], castagnoli)
	for _, piece := range pieces[1:] {
		sum = crc32.Update(sum, castagnoli, piece)
	}
	binary.BigEndian.PutUint32(pieces[0][lengthAt:], uint32(totalLength(pieces)-lengthEnd))
	binary.BigEndian.PutUint32(pieces[0][crcAt:], sum)
	return pieces
}

func totalLength(pieces [][]byte) (bytes int) {
	for _, piece := range pieces {
		bytes += len(piece)
	}
	return bytes
}

// batches walks the batches of one fetch response, leaving out aborted ones.
type batches struct {
	unpacker *unpacker
	data     []byte
	upcoming []abortedTransaction // by first offset
	aborting map[int64]bool       // producers now inside an aborted transaction
}

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

func newBatches(u *unpacker, data []byte, aborted []abortedTransaction) batches {
	slices.SortFunc(aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return batches{u, data, aborted, map[int64]bool{}}
}

// peek returns the next batch, or nil. A broker may cut the last one short.
func (b *batches) peek() []byte {
	if len(b.data) <= magicAt {
		return nil
	}
	size := lengthEnd + int64(binary.BigEndian.Uint32(b.data[lengthAt:]))
	if size <= magicAt || size > int64(len(b.data)) {
		return nil
	}
	return b.data[:size:size]
}

// read returns about budget bytes of committed records from an offset on, and
// the offset after the batches that it consumed. epoch may be nil.
func (b *batches) read(from int64, budget int, epoch *leaderEpoch) (records []Record, next int64) {
	next = from
	for raw := b.peek(); raw != nil && budget > 0; raw = b.peek() {
		b.data = b.data[len(raw):]
		epoch.note(raw)
		before := len(records)
		var batch kmsg.RecordBatch
		err := batch.ReadFrom(raw)
		last := batch.FirstOffset + int64(batch.LastOffsetDelta)
		switch {
		case raw[magicAt] != 2:
			last = batch.FirstOffset // the older formats lead with their last offset
			err = fmt.Errorf("it has format %d, from before Kafka 0.11", raw[magicAt])
		case err != nil:
		case uint32(batch.CRC) != crc32.Checksum(raw[crcEnd:], castagnoli):
			err = errors.New("its checksum is wrong")
		case b.committed(&batch, last) && last >= next:
			var cost int
			records, cost, err = b.unpacker.appendRecords(records, &batch, next)
			budget -= cost
		}
		if err != nil && last >= next {
			records = append(records[:before], Record{
				Offset: last, Value: raw,
				Unreadable: fmt.Errorf("the Kafka batch at offsets %d to %d cannot be read: %w", batch.FirstOffset, last, err),
			})
			budget = 0
		}
		next = max(next, last+1)
	}
	return records, next
}

// committed reports whether a batch holds data that was not aborted. It must
// see every batch, in order.
func (b *batches) committed(batch *kmsg.RecordBatch, last int64) bool {
	for len(b.upcoming) > 0 && b.upcoming[0].FirstOffset <= last {
		b.aborting[b.upcoming[0].ProducerID] = true
		b.upcoming = b.upcoming[1:]
	}
	if batch.Attributes&flagControl == 0 {
		return batch.Attributes&flagTransactional == 0 || !b.aborting[batch.ProducerID]
	}
	// A marker's key is a version and a type, 0 for an abort.
	var marker kmsg.Record
	if marker.ReadFrom(batch.Records) == nil && len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == 0 {
		delete(b.aborting, batch.ProducerID)
	}
	return false
}

// appendRecords appends a batch's records from an offset on, which alias the
// batch, and returns the memory that they hold.
func (u *unpacker) appendRecords(records []Record, batch *kmsg.RecordBatch, from int64) (_ []Record, cost int, _ error) {
	if batch.NumRecords <= 0 {
		return records, 0, nil
	}
	data, err := u.decompress(batch.Records, batch.Attributes&codecMask)
	if err != nil {
		return records, 0, err
	}
	const leastRecordBytes = 7
	if more := min(int(batch.NumRecords), len(data)/leastRecordBytes, u.most/recordCost); len(records)+more > cap(records) {
		records = slices.Grow(records, max(more, len(records))) // append would add only a quarter
	}
	all := kbin.Reader{Src: data}
	for range batch.NumRecords {
		in := kbin.Reader{Src: all.Span(int(all.Varint()))}
		in.Int8() // attributes
		stamp := batch.FirstTimestamp + in.Varlong()
		r := Record{Offset: batch.FirstOffset + int64(in.Varint()), Epoch: max(0, batch.PartitionLeaderEpoch), Key: in.VarintBytes(), Value: in.VarintBytes()}
		if batch.Attributes&flagAppendTime != 0 {
			stamp = batch.MaxTimestamp
		}
		if stamp != -1 { // no timestamp
			r.Time = time.UnixMilli(stamp)
		}
		headers := int(in.Varint())
		if headers < 0 || headers > len(in.Src) {
			return records, 0, errMalformed
		}
		if cost += recordCost + headers*headerCost; cost > u.most {
			return records, 0, u.errBomb
		}
		r.Headers = slices.Grow(r.Headers, headers)
		for range headers {
			r.Headers = append(r.Headers, Header{in.VarintString(), in.VarintBytes()})
		}
		if !in.Ok() {
			return records, 0, errMalformed
		}
		if r.Offset >= from {
			r.Headers = slices.Clip(r.Headers)
			records = append(records, r)
		}
	}
	return records, cost + len(data), nil
}
