package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A value that is too large for its topic is written in parts, and then a manifest under its own key:
//
//	part/SLOT/INDEX/KEY   the value's digest, and a stretch of it
//	KEY                   {"format":2,"parts":3,"slot":1,"digest":"..."}
//
// A key's values take its two slots in turn. So compaction removes old parts, and a
// writer that dies among its parts leaves the last value whole.
const (
	partPrefix = "part/"
	// manifestStart makes a release without parts ask for an upgrade.
	manifestStart = `{"format":2,"parts":`
	digestLength  = 32
	// mostUnfinished is how many values of one key may have their parts mixed, or lie abandoned, before
	// a reader forgets the oldest. It allows for the owner, a zombie, and the remains of a crash.
	mostUnfinished = 3
)

type manifest struct {
	Format int    `json:"format"`
	Parts  int    `json:"parts"`
	Slot   int    `json:"slot"`
	Digest string `json:"digest"`
}

func partKey(key string, slot, index int) string {
	return fmt.Sprintf("%s%d/%d/%s", partPrefix, slot, index, key)
}

// parsePartKey undoes partKey.
func parsePartKey(recordKey []byte) (key string, slot, index int, isPart bool) {
	fields := strings.SplitN(string(recordKey), "/", 4)
	if len(fields) != 4 || fields[0]+"/" != partPrefix {
		return "", 0, 0, false
	}
	_, err := fmt.Sscan(fields[1]+" "+fields[2], &slot, &index)
	return fields[3], slot, index, err == nil
}

// wholeKey returns the key of the value that a record has, or has a part of.
func wholeKey(recordKey []byte) string {
	if key, _, _, isPart := parsePartKey(recordKey); isPart {
		return key
	}
	return string(recordKey)
}

func digestOf(value []byte) string {
	sum := sha256.Sum256(value)
	return hex.EncodeToString(sum[:digestLength/2])
}

// split returns a record as it is if it fits in room, and otherwise its parts and their manifest.
func split(r kafkaio.Record, room int, slot func(key, digest string) int) []kafkaio.Record {
	const partOverhead = 64 // the digest, and what a part's key adds
	size := room - (r.Size() - len(r.Value)) - partOverhead
	if r.Size() <= room || size < 1 {
		return []kafkaio.Record{r}
	}
	key := string(r.Key)
	digest := digestOf(r.Value)
	m := manifest{Format: 2, Slot: slot(key, digest), Digest: digest}
	var records []kafkaio.Record
	for stretch := range slices.Chunk(r.Value, size) {
		records = append(records, kafkaio.Record{Time: r.Time, Key: []byte(partKey(key, m.Slot, m.Parts)), Value: append([]byte(m.Digest), stretch...)})
		m.Parts++
	}
	r.Value, _ = json.Marshal(m) // numbers and a string cannot fail
	return append(records, r)
}

// publishInParts is publish to a topic of one partition, for records of any size.
func publishInParts(ctx context.Context, client *kafkaio.Client, topic string, slot func(key, digest string) int, records ...kafkaio.Record) error {
	for last := 0; ; {
		room, err := client.Room(ctx, topic)
		if err != nil {
			return err
		}
		var fitting []kafkaio.Record
		for _, r := range records {
			fitting = append(fitting, split(r, room, slot)...)
		}
		// The topic's limit may have been lowered.
		if err = publish(ctx, client, topic, 0, fitting...); !errors.Is(err, kafkaio.ErrTooLarge) || room == last {
			return err
		}
		last = room
	}
}

// An assembler puts values together again, from a topic's records in their order. The zero value is ready.
type assembler map[string]*partedKey

type partedKey struct {
	unfinished []*unfinished // oldest first
	// latest has the digest in the last write of each slot's parts, which is the one that compaction keeps.
	latest map[[2]int]string
	// manifest is the key's last record, or has no parts if that was a plain one.
	manifest manifest
}

type unfinished struct {
	digest string
	offset int64 // of its first part
	parts  map[int][]byte
}

// An assembled is what one record says of a key.
type assembled struct {
	// Record is the key's new value, if complete is set. Its offset is that of its first part.
	kafkaio.Record
	complete bool
	parts    int
	// torn says that compaction would not leave the key's last value whole.
	torn bool
}

func (a assembler) add(r kafkaio.Record) assembled {
	if key, slot, index, isPart := parsePartKey(r.Key); isPart {
		if len(r.Value) < digestLength {
			return assembled{} // a model's part is deleted
		}
		k := a.of(key)
		k.addPart(slot, index, r)
		return assembled{Record: kafkaio.Record{Key: []byte(key)}, torn: k.torn()}
	}
	var m manifest
	if !bytes.HasPrefix(r.Value, []byte(manifestStart)) || json.Unmarshal(r.Value, &m) != nil {
		if k := a[string(r.Key)]; k != nil {
			k.manifest = manifest{}
		}
		return assembled{Record: r, complete: true}
	}
	k := a.of(string(r.Key))
	k.manifest = m
	r.Value, r.Offset = k.finish(m)
	return assembled{Record: r, complete: r.Value != nil, parts: m.Parts, torn: k.torn()}
}

func (a assembler) of(key string) *partedKey {
	if a[key] == nil {
		a[key] = &partedKey{latest: map[[2]int]string{}}
	}
	return a[key]
}

func (k *partedKey) find(digest string) int {
	return slices.IndexFunc(k.unfinished, func(u *unfinished) bool { return u.digest == digest })
}

func (k *partedKey) addPart(slot, index int, r kafkaio.Record) {
	digest := string(r.Value[:digestLength])
	k.latest[[2]int{slot, index}] = digest
	if k.find(digest) < 0 {
		k.unfinished = slices.Delete(k.unfinished, 0, max(0, len(k.unfinished)+1-mostUnfinished))
		k.unfinished = append(k.unfinished, &unfinished{digest, r.Offset, map[int][]byte{}})
	}
	k.unfinished[k.find(digest)].parts[index] = bytes.Clone(r.Value[digestLength:])
}

// finish returns a manifest's value and the offset of its first part, or nil if some are missing.
func (k *partedKey) finish(m manifest) (value []byte, offset int64) {
	i := k.find(m.Digest)
	if i < 0 {
		return nil, 0
	}
	u := k.unfinished[i]
	for index := range min(m.Parts, len(u.parts)) {
		value = append(value, u.parts[index]...)
	}
	if digestOf(value) != m.Digest {
		return nil, 0
	}
	k.unfinished = slices.Delete(k.unfinished, i, i+1)
	return value, u.offset
}

func (k *partedKey) torn() bool {
	for index := range k.manifest.Parts {
		if k.latest[[2]int{k.manifest.Slot, index}] != k.manifest.Digest {
			return true
		}
	}
	return false
}
