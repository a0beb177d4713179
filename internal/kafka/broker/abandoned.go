package broker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// After a crash kfake lists the transactions that were open as aborted, but writes no marker. Readers
// then skip the producer's later records too, and after another crash its next commit covers the aborted ones.

const (
	// The attributes of a batch.
	transactional, control = 1 << 4, 1 << 5
	// A batch's length counts the bytes from lengthFrom.
	lengthFrom = 12
	// kfake keeps an index entry for each batch. One of zeros says that it is in no open transaction.
	indexSuffix, indexEntryBytes = ".idx", 15
)

// abortAbandoned writes the markers of the transactions that a crash left open, and fences their producers.
// It first completes every partition's index.
func abortAbandoned(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, "session_state.json")); err == nil {
		return nil // a broker that was closed carries them on
	}
	folders, _ := os.ReadDir(filepath.Join(dir, live)) // a new folder has none, and kfake reports any other fault
	for _, folder := range folders {
		end, err := recoverLog(filepath.Join(dir, live, folder.Name()))
		if err != nil {
			return err
		}
		if len(end.open) == 0 {
			continue
		}
		// Unless the broker forgets a producer, that could commit the rest of its transaction.
		if err := os.Remove(filepath.Join(dir, "pids.log")); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := end.abort(); err != nil {
			return err
		}
	}
	return nil
}

// A logEnd describes the whole batches of a partition's last segment, and the transactions that are open there.
type logEnd struct {
	segment        string // its path, less the suffix
	bytes, batches int64
	next           int64
	open           map[int64]int16 // each producer's epoch
}

// recoverLog reads a partition's segments, and writes the index entries that they lack.
func recoverLog(folder string) (logEnd, error) {
	end := logEnd{open: map[int64]int16{}}
	bases, _ := segmentsIn(folder)
	for _, base := range bases {
		end.segment, end.bytes, end.batches = filepath.Join(folder, fmt.Sprint(base)), 0, 0
		data, err := os.ReadFile(end.segment + segmentSuffix)
		if err != nil {
			return end, err
		}
		var index []byte
		for b := new(kmsg.RecordBatch); b.ReadFrom(data[end.bytes:]) == nil && b.Length > 0; end.batches++ {
			end.bytes, end.next = end.bytes+lengthFrom+int64(b.Length), b.FirstOffset+int64(b.LastOffsetDelta)+1
			index = appendIndexEntry(index, b)
			if b.Attributes&control != 0 {
				delete(end.open, b.ProducerID)
			} else if b.Attributes&transactional != 0 {
				end.open[b.ProducerID] = b.ProducerEpoch
			}
		}
		if err := completeIndex(end.segment+indexSuffix, index); err != nil {
			return end, err
		}
	}
	return end, nil
}

// appendIndexEntry writes a version, a checksum, the leader's epoch, a time that kfake does not read, and whether b is a transaction's data.
func appendIndexEntry(index []byte, b *kmsg.RecordBatch) []byte {
	entry := [indexEntryBytes]byte{0: 1}
	binary.LittleEndian.PutUint32(entry[2:], uint32(b.PartitionLeaderEpoch))
	if b.Attributes&(transactional|control) == transactional {
		entry[indexEntryBytes-1] = 1
	}
	entry[1] = byte(crc32.Checksum(entry[2:], castagnoli))
	return append(index, entry[:]...)
}

// completeIndex keeps the whole entries of a file, and takes the rest from index.
// kfake writes a batch before its entry, and takes one without an entry to be in no transaction.
func completeIndex(path string, index []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if whole := size - size%indexEntryBytes; err == nil && whole < int64(len(index)) {
		_, err = file.WriteAt(index[whole:], whole)
	}
	return errors.Join(err, file.Close())
}

func (e logEnd) abort() error {
	markers, offset := []byte(nil), e.next
	for id, epoch := range e.open {
		markers = append(markers, abortMarker(offset, id, epoch)...)
		offset++
	}
	// kfake drops any index entries that have no batch, so those go first.
	index := e.segment + indexSuffix
	if err := errors.Join(os.Truncate(index, e.batches*indexEntryBytes), os.Truncate(index, (e.batches+int64(len(e.open)))*indexEntryBytes)); err != nil {
		return err
	}
	segment, err := os.OpenFile(e.segment+segmentSuffix, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	if err = segment.Truncate(e.bytes); err == nil {
		_, err = segment.Write(markers)
	}
	return errors.Join(err, segment.Close())
}

func abortMarker(offset, id int64, epoch int16) []byte {
	record := kmsg.Record{Key: (&kmsg.ControlRecordKey{Type: kmsg.ControlRecordKeyTypeAbort}).AppendTo(nil), Value: new(kmsg.EndTxnMarker).AppendTo(nil)}
	record.Length = int32(len(record.AppendTo(nil)) - 1) // less the byte that holds it
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		FirstOffset: offset, Magic: 2, Attributes: transactional | control, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: id, ProducerEpoch: epoch, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil),
	}
	batch.Length = int32(len(batch.AppendTo(nil)) - lengthFrom)
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[checksumAt:], crc32.Checksum(data[checkedFrom:], castagnoli))
	return data
}
