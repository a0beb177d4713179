// Package changelog keeps the keys' state in the keys topic, which is compacted and
// partitioned as the source is. An [Owner] has the keys of one partition while it
// maps, and a [Reader] has a digest of them all. Both reach Kafka through a [Log].
//
// # The keys topic, format 1
//
// A partition has a record "key/NAME" for each key, and one "checkpoint", which is
// written after the keys that it covers. A value is fields of package tagged:
//
//	tag  field     meaning
//	1    format    1
//	2    epoch     the fleet's count of resets
//	3    layout    a hash of by and the features
//	4    position  rewinds × 2⁴⁸ + the source offset after the last message covered
//	5    restart   the sequence number of the last request to restart a key that was dealt with
//	6    seen      when the key last sent, in Unix milliseconds; not in a checkpoint
//	7    topic id  the source's; only in a checkpoint
//	8    payload   keyed.Key.Encode, or in a checkpoint keyed.Table.Population
//
// A value of another epoch or layout is void. A worker that was paused may write late,
// so readers keep the value of highest rank: by restart and then position for a key,
// and the other way round for a checkpoint. The owner writes it again when a lower one
// lands, before compaction can leave only that. A null value forgets a key.
//
// Readers ignore records and fields that they do not know.
package changelog
