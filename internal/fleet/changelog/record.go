package changelog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/protocol"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/format/tagged"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A Log is one partition of the keys topic. A record that it yields is valid until the next.
type Log interface {
	Append(ctx context.Context, records []kafkaio.Record) error
	// From yields the records from an offset to the present end.
	From(ctx context.Context, offset int64) iter.Seq2[kafkaio.Record, error]
	// At yields the records that are still at some ascending offsets.
	At(ctx context.Context, offsets []int64) iter.Seq2[kafkaio.Record, error]
}

// A Scope is what stored keys must have been learned under to count.
type Scope struct {
	Epoch    int64
	layout   string
	features int
}

// NewScope returns the scope of a fleet's keys in an epoch.
func NewScope(epoch int64, by string, features codec.Features) Scope {
	text, _ := json.Marshal([]any{by, features.Names()}) // strings cannot fail
	sum := sha256.Sum256(text)
	return Scope{Epoch: epoch, layout: string(sum[:8]), features: features.Dims()}
}

// ScopeOf returns the scope of a view, which has a reference.
func ScopeOf(view *state.View, by string) Scope {
	return NewScope(view.Reset().Epoch, by, view.Reference().Body.Features)
}

const (
	format        = 1
	keyPrefix     = "key/"
	checkpointKey = "checkpoint"
	// offsetBits leaves room for a million messages a second over eight years, and for 32,767 rewinds.
	offsetBits = 48
)

// position orders the messages of a partition, also after its offsets have started again.
func position(rewinds, offset int64) int64 { return rewinds<<offsetBits + offset }

const (
	tagFormat tagged.Tag = 1 + iota
	tagEpoch
	tagLayout
	tagPosition
	tagRestart
	tagSeen
	tagTopicID
	tagPayload
)

// A rank says how far a value has come.
type rank struct{ restart, position int64 }

// voidRank is below that of every value that counts.
var voidRank = rank{-1, -1}

func (r rank) below(other rank) bool {
	return cmp.Or(cmp.Compare(r.restart, other.restart), cmp.Compare(r.position, other.position)) < 0
}

// A value is that of a key or a checkpoint.
type value struct {
	rank
	seen    int64
	topicID string
	payload []byte
}

func (v value) void() bool { return v.rank == voidRank }

// checkpointBelow is rank.below for checkpoints.
func (v value) checkpointBelow(other value) bool {
	return rank{v.position, v.restart}.below(rank{other.position, other.restart})
}

// checkpoint returns nil for a void value.
func (v value) checkpoint() *protocol.Checkpoint {
	if v.void() {
		return nil
	}
	return &protocol.Checkpoint{Rewinds: v.position >> offsetBits, TopicID: v.topicID, Next: v.position & (1<<offsetBits - 1), Restarts: v.restart}
}

func (s Scope) record(key string, v value) kafkaio.Record {
	const envelopeBytes = 96
	w := make(tagged.Writer, 0, envelopeBytes+len(v.payload))
	w.Int(tagFormat, format)
	w.Int(tagEpoch, s.Epoch)
	w.Bytes(tagLayout, []byte(s.layout))
	w.Int(tagPosition, v.position)
	w.Int(tagRestart, v.restart)
	w.Int(tagSeen, v.seen)
	w.Bytes(tagTopicID, []byte(v.topicID))
	w.Bytes(tagPayload, v.payload)
	return kafkaio.Record{Key: []byte(key), Value: w}
}

// errLaterFormat is the only error of a value. One that is damaged is void, since nothing else could mend it.
var errLaterFormat = errors.New("upgrade otstream")

// parse reads a record's value, whose memory the payload shares.
func (s Scope) parse(data []byte) (value, error) {
	f, err := tagged.Parse(data)
	if err != nil {
		return value{rank: voidRank}, nil
	}
	if f.Int(tagFormat) > format {
		return value{}, fmt.Errorf("the keys' state has format %d, and this release reads format %d (%w)", f.Int(tagFormat), format, errLaterFormat)
	}
	v := value{rank{f.Int(tagRestart), f.Int(tagPosition)}, f.Int(tagSeen), string(f.Bytes(tagTopicID)), f.Bytes(tagPayload)}
	inScope := f.Int(tagFormat) == format && f.Int(tagEpoch) == s.Epoch && string(f.Bytes(tagLayout)) == s.layout
	if !inScope || v.restart < 0 || v.position < 0 {
		return value{rank: voidRank, seen: v.seen}, nil
	}
	return v, nil
}
