package kafkaio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/segmentio/kafka-go/compress"
)

// seal sets a batch's first offset, and makes its length and checksum right.
func seal(batch []byte, offset int64) []byte {
	binary.BigEndian.PutUint64(batch, uint64(offset))
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-lengthEnd))
	binary.BigEndian.PutUint32(batch[crcAt:], crc32.Checksum(batch[crcEnd:], castagnoli))
	return batch
}

func batchOf(offset int64, value string) []byte {
	return seal(joinedBatch([]Record{{Value: []byte(value)}}, time.Unix(1, 0)), offset)
}

// compressed returns a batch at offset 1 whose records are the data.
func compressed(t testing.TB, codec compress.Compression, data []byte) []byte {
	batch := bytes.NewBuffer(batchOf(0, "")[:batchHeaderSize])
	w := codec.Codec().NewWriter(batch)
	_, err := w.Write(data)
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	batch.Bytes()[crcEnd+1] = byte(codec)
	return seal(batch.Bytes(), 1)
}

var codecs = []compress.Compression{compress.Gzip, compress.Snappy, compress.Lz4, compress.Zstd}

var usualUnpacker = newUnpacker(0)

func readAll(data []byte) (records []Record, next int64) {
	for b := newBatches(usualUnpacker, data, nil); b.peek() != nil; {
		var more []Record
		more, next = b.read(next, fetchBytes, nil)
		records = append(records, more...)
	}
	return records, next
}

func TestAnUnreadableBatchBecomesOneRecord(t *testing.T) {
	t.Parallel()
	flipped, old := batchOf(1, "x"), batchOf(1, "x")
	flipped[len(flipped)-2]++
	old[magicAt] = 1
	crowd := joinedBatch([]Record{{Headers: make([]Header, leastUnpacked/headerCost)}}, time.Now())
	cases := map[string]struct {
		batch []byte
		cause string
	}{
		"corrupt":       {flipped, "checksum"},
		"old":           {old, "format 1"},
		"cut record":    {seal(batchOf(1, "value")[:batchHeaderSize+7], 1), "malformed"},
		"empty headers": {seal(crowd, 1), "limit of 64 MiB"},
	}
	bomb := cases["empty headers"]
	for _, codec := range codecs {
		bomb.batch = compressed(t, codec, make([]byte, leastUnpacked+1))
		cases[codec.String()] = bomb
	}
	for name, c := range cases {
		got, next := readAll(slices.Concat(batchOf(0, "before"), c.batch, batchOf(2, "after")))
		if len(got) != 3 || next != 3 || string(got[0].Value) != "before" || string(got[2].Value) != "after" {
			t.Fatalf("%s: read %d records up to %d", name, len(got), next)
		}
		if r := got[1]; r.Offset != 1 || !bytes.Equal(r.Value, c.batch) || !says(r.Unreadable, c.cause) {
			t.Errorf("%s: offset %d: %v", name, r.Offset, r.Unreadable)
		}
	}
}

func TestACutBatchIsLeftForTheNextFetch(t *testing.T) {
	whole, cut := batchOf(0, "whole"), batchOf(1, "cut")
	for n := range cut {
		if got, next := readAll(slices.Concat(whole, cut[:n])); len(got) != 1 || next != 1 {
			t.Errorf("cut at %d: read %d records up to %d", n, len(got), next)
		}
	}
}

// FuzzBatch checks that no batch panics, and that what is read encodes within
// its Size and reads back the same.
func FuzzBatch(f *testing.F) {
	plain := joinedBatch([]Record{{}, {Key: []byte("k"), Headers: []Header{{"h", []byte("v")}}}}, time.Unix(1, 0))
	f.Add(plain)
	for _, codec := range codecs {
		f.Add(compressed(f, codec, plain[batchHeaderSize:]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		readAll(data)
		if len(data) < batchHeaderSize {
			return
		}
		records, _ := readAll(seal(slices.Clone(data), 0))
		for _, r := range records {
			if r.Unreadable != nil || r.Time.IsZero() {
				continue
			}
			r.Offset = 0
			batch := joinedBatch([]Record{r}, time.Time{})
			if again, _ := readAll(batch); len(batch) > batchHeaderSize+r.Size() || !reflect.DeepEqual(again, []Record{r}) {
				t.Fatalf("%+v became %+v in %d bytes", r, again, len(batch))
			}
		}
	})
}

func joinedBatch(records []Record, now time.Time) []byte {
	return bytes.Join(encodeBatch(records, now, anonymous), nil)
}
