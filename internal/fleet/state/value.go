package state

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
)

const formatVersion = 1

type envelope[T any] struct {
	Format int     `json:"format"`
	Rank   []int64 `json:"rank,omitempty"`
	Body   T       `json:"body"`
}

// A Record is one write to the state topic. A nil value deletes the key.
type Record struct {
	Key   string
	Value []byte
	// Torn, in place of a value, says that the topic no longer holds all parts of the key's last one.
	Torn bool
	// Offset is where a value that was read starts in the topic.
	Offset int64
}

// Record encodes a value for the state topic. The payload may be nil.
func (k Key[T]) Record(body T, payload []byte) Record {
	e := envelope[T]{Format: formatVersion, Body: body}
	if ranked, ok := any(body).(interface{ rank() []int64 }); ok {
		e.Rank = ranked.rank()
	}
	line, err := json.Marshal(e)
	if err != nil {
		panic(err) // bodies hold only strings, integers and times
	}
	return Record{Key: string(k), Value: bytes.Join([][]byte{line, payload}, []byte{'\n'})}
}

// A value is a parsed record of the state topic.
type value struct {
	raw    []byte // nil if only the body is held
	offset int64
	rank   []int64
	body   any

	once    sync.Once
	decoded any
	err     error
}

// supersedes reports whether v, which was written later, takes the place of old.
func (v *value) supersedes(old *value) bool {
	if body, ok := v.body.(interface{ supersedes(old any) bool }); ok {
		return body.supersedes(old.body)
	}
	return slices.Compare(v.rank, old.rank) >= 0
}

// parsers has an entry for the word that follows the scope in each key.
var parsers = map[string]func(json.RawMessage) (any, error){
	"summary": parseBody[Summary], "columns": parseBody[Columns], "backlog": parseBody[Backlog],
	"reference": parseBody[Reference], "guide": parseBody[Guide], "current": parseBody[Current],
	"change": parseBody[Change], "grants": parseBody[Grants], "pin": parseBody[Pin], "reset": parseBody[Reset], "start": parseBody[Start],
	"source": parseBody[Source], "restarts": parseBody[Restarts], "join": parseBody[Join], "position": parseBody[Position],
	"catalogue": parseBody[Catalogue], "report": parseBody[Report],
}

func parseBody[T any](text json.RawMessage) (any, error) {
	var body T
	err := json.Unmarshal(text, &body)
	return body, err
}

// parse returns nil for a key that this release does not know, so that a later
// release can add keys during a rolling upgrade. The value shares the record's memory.
func parse(r Record) (*value, error) {
	key := r.Key
	name, scoped := strings.CutPrefix(key, scope)
	kind, _, _ := strings.Cut(name, "/")
	parser, known := parsers[kind]
	if !scoped || !known {
		return nil, nil
	}
	line, _, _ := bytes.Cut(r.Value, []byte{'\n'})
	var e envelope[json.RawMessage]
	if err := json.Unmarshal(line, &e); err != nil {
		return nil, fmt.Errorf("key %s is not otstream state: %w", key, err)
	}
	if e.Format != formatVersion {
		return nil, fmt.Errorf("key %s has state format %d, and this release reads format %d (upgrade otstream)", key, e.Format, formatVersion)
	}
	body, err := parser(e.Body)
	if err != nil {
		return nil, fmt.Errorf("key %s is damaged: %w", key, err)
	}
	return &value{raw: r.Value, offset: r.Offset, rank: e.Rank, body: body}, nil
}

// payload returns what follows the envelope, after any sections that the body has.
func (v *value) payload() []byte {
	if v.raw == nil {
		panic("the view does not hold this payload")
	}
	_, payload, _ := bytes.Cut(v.raw, []byte{'\n'})
	if parted, ok := v.body.(interface{ sections() []byte }); ok && len(parted.sections()) > 0 {
		return slices.Concat(parted.sections(), payload)
	}
	return payload
}

// An Entry is a value of the state topic. The zero Entry stands for none.
type Entry[T any] struct {
	Body  T
	value *value
}

// Found reports whether there is a value.
func (e Entry[T]) Found() bool { return e.value != nil }

// Payload decodes an entry's payload as a P, once for all callers, who must not
// change the result. It returns nil if there is no entry, and panics for a summary that the view is not [View.Holding].
func Payload[P any, PP interface {
	*P
	encoding.BinaryUnmarshaler
}, T any](e Entry[T]) (*P, error) {
	v := e.value
	if v == nil {
		return nil, nil
	}
	v.once.Do(func() {
		p := new(P)
		v.decoded, v.err = p, PP(p).UnmarshalBinary(v.payload())
	})
	if v.err != nil {
		return nil, fmt.Errorf("read the fleet's state: %w (`otstream model reset` discards it)", v.err)
	}
	return v.decoded.(*P), nil
}
