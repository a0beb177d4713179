package cluster

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const testRoom = 400

// A partsLog is a state topic, with a store that has followed all of it.
type partsLog struct {
	*testing.T
	records  []kafkaio.Record
	follower *Store
}

func readerOf(t *testing.T, records []kafkaio.Record) *partsLog {
	l := &partsLog{T: t, follower: newStore(nil, "state")}
	l.append(records...)
	return l
}

func (l *partsLog) append(records ...kafkaio.Record) {
	l.records = append(l.records, records...)
	if err := l.follower.take(records, int64(len(l.records))); err != nil {
		l.Fatal(err)
	}
}

func (l *partsLog) split(r state.Record) []kafkaio.Record {
	records := split(kafkaio.Record{Key: []byte(r.Key), Value: r.Value}, testRoom, l.follower.slots.take)
	for _, record := range records {
		if record.Size() > testRoom {
			l.Fatalf("a record has %d bytes", record.Size())
		}
	}
	return records
}

func guideOf(sequence, size int) state.Record {
	return state.GuideKey.Record(state.Guide{Sequence: int64(sequence)}, bytes.Repeat([]byte{byte('a' + sequence%26)}, size))
}

type payload []byte

func (p *payload) UnmarshalBinary(data []byte) error { *p = data; return nil }

func (l *partsLog) guide() state.Record {
	e := l.follower.View().Guide()
	p, _ := state.Payload[payload](e)
	if p == nil {
		return state.Record{}
	}
	return state.GuideKey.Record(e.Body, *p)
}

func (l *partsLog) compacted() (kept []kafkaio.Record) {
	for i, r := range l.records {
		if !slices.ContainsFunc(l.records[i+1:], func(later kafkaio.Record) bool { return bytes.Equal(later.Key, r.Key) }) {
			kept = append(kept, r)
		}
	}
	return kept
}

func TestAValueInPartsOutlivesCrashesZombiesAndCompaction(t *testing.T) {
	for seed := range uint64(200) {
		random, l := rand.New(rand.NewPCG(seed, 0)), readerOf(t, nil)
		var want state.Record
		for sequence := 1; sequence < 8; sequence++ {
			next := guideOf(sequence, random.IntN(5*testRoom))
			own := l.split(next)
			switch random.IntN(3) {
			case 0: // the writer dies, and nobody need mend anything
				l.append(own[:random.IntN(len(own))]...)
				l.follower.slots.forgetUnread()
			case 1: // a zombie's records mix with the owner's, in either slot
				stale := guideOf(0, random.IntN(5*testRoom))
				zombie := split(kafkaio.Record{Key: []byte(stale.Key), Value: stale.Value}, testRoom, func(_, _ string) int { return random.IntN(2) })
				for len(own)+len(zombie) > 0 {
					from := &own
					if random.IntN(len(own)+len(zombie)) >= len(own) {
						from = &zombie
					}
					l.append((*from)[0])
					*from = (*from)[1:]
				}
				if best, shadowed := l.follower.View().Shadowed(next.Key); shadowed {
					l.append(l.split(best)...)
				}
				want = next
			default:
				l.append(own...)
				want = next
			}
			if _, shadowed := l.follower.View().Shadowed(next.Key); shadowed || !bytes.Equal(l.guide().Value, want.Value) {
				t.Fatalf("seed %d, value %d: the follower has %.70q, and would mend it: %t", seed, sequence, l.guide().Value, shadowed)
			}
			if got := readerOf(t, l.compacted()).guide(); !bytes.Equal(got.Value, want.Value) {
				t.Fatalf("seed %d, value %d: compaction leaves %.70q", seed, sequence, got.Value)
			}
		}
		if kept := len(l.compacted()); kept > 1+2*9 {
			t.Fatalf("seed %d: compaction keeps %d records", seed, kept)
		}
	}
}

func TestValuesTakeTurnsBeforeTheyAreReadBack(t *testing.T) {
	l := readerOf(t, nil)
	first, second := l.split(guideOf(1, testRoom)), l.split(guideOf(2, testRoom))
	l.append(first...)
	third := l.split(guideOf(3, testRoom))
	if bytes.Equal(first[0].Key, second[0].Key) || bytes.Equal(second[0].Key, third[0].Key) {
		t.Errorf("three values start at %s, %s and %s", first[0].Key, second[0].Key, third[0].Key)
	}
}

func TestStoredPartsAndAPositionOpen(t *testing.T) {
	data, err := os.ReadFile("testdata/parts.json")
	var stored [][2]string
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil {
		t.Fatal(err)
	}
	l := readerOf(t, nil)
	for _, r := range stored {
		l.append(kafkaio.Record{Key: []byte(r[0]), Value: []byte(r[1])})
	}
	if got := l.guide(); !bytes.Equal(got.Value, guideOf(3, 500).Value) {
		t.Errorf("the guide is %q", got.Value)
	}
	if got := state.Get(l.follower.View(), state.PositionKey("gas", "gas.source", 2)).Body; got != (state.Position{TopicID: "id", Next: 70}) {
		t.Errorf("the position is %+v", got)
	}
}

func FuzzParts(f *testing.F) {
	f.Add("part/0/0/k", []byte(digestOf([]byte("v"))+"v"), []byte(manifestStart+`1,"slot":0,"digest":"`+digestOf([]byte("v"))+`"}`))
	f.Fuzz(func(t *testing.T, key string, part, last []byte) {
		a := assembler{}
		a.add(kafkaio.Record{Key: []byte(key), Value: part})
		if got := a.add(kafkaio.Record{Key: []byte("k"), Value: last}); got.complete && !bytes.Equal(got.Value, last) && !bytes.HasSuffix(part, got.Value) {
			t.Errorf("assembled %q", got.Value)
		}
	})
}
