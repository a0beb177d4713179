package delivery

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/format/avroevent"
	"github.com/otstream/otstream/internal/format/events"
	"github.com/otstream/otstream/internal/format/jsonevent"
	"github.com/otstream/otstream/internal/format/registry"
)

const (
	// A request that fails is repeated after firstPause, and then at doubling pauses up to longestPause.
	firstPause, longestPause = 50 * time.Millisecond, 2 * time.Second
	// warnEvery spaces the log's lines on one outage.
	warnEvery = 10 * time.Second
	// replicaLag is how long after a record was written its schema may still be
	// on its way from the registry's leader to the replica that we ask.
	replicaLag = 5 * time.Second
	// cachedSchemaBytes bounds the text of the schemas that are remembered, which is thousands of usual ones.
	cachedSchemaBytes = 8 << 20
)

// A format is how some messages that are not Arrow are written.
type format struct {
	syntax interface {
		events.Syntax
		Extend([]events.Added) (schema string, _ error)
	}
	cfg *config.Config
	// Messages in Confluent's framing have these.
	schema  registry.Schema
	schemas *schemas

	// extensions holds an *extension by its fields' names and kinds.
	extensions sync.Map
}

// An extension is a format's schema with added fields.
type extension struct {
	schema  registry.Schema
	schemas *schemas
	err     error
}

// extended returns the schema of output that has gained fields, or nil if it needs no other.
func (f *format) extended(added []events.Added) *extension {
	if f.schemas == nil || len(added) == 0 {
		return nil
	}
	var key []byte
	for _, field := range added {
		key = append(append(key, field.Name...), 0, byte(field.Kind))
	}
	if known, found := f.extensions.Load(string(key)); found {
		return known.(*extension)
	}
	e := &extension{schema: f.schema, schemas: f.schemas}
	e.schema.Text, e.err = f.syntax.Extend(added)
	f.extensions.Store(string(key), e)
	return e
}

// schemas asks the registry until it answers, and remembers what it said. An id's schema never changes.
type schemas struct {
	client *registry.Client
	cfg    *config.Config
	log    *zap.Logger
	// givesUp makes a refusal end the asking.
	givesUp bool

	mu      sync.Mutex
	formats map[int]*format
	ids     map[[2]string]int // by subject and text
	bytes   int
	// failing counts the requests that have failed so far, and fault is the last failure.
	failing int
	fault   error
	warned  time.Time
}

// lookUp returns a function that gives an id's format, or why its messages are bad input, or the error of ctx or of a refusal.
// That asks once for each id, so a flood of bad ones costs a request for each fetch.
func (s *schemas) lookUp() func(ctx context.Context, id int, written time.Time) (*format, error) {
	type answer struct {
		format *format
		err    error
	}
	var answers map[int]answer
	var began time.Time
	return func(ctx context.Context, id int, written time.Time) (*format, error) {
		a, found := answers[id]
		if !found {
			if answers == nil {
				answers, began = map[int]answer{}, time.Now()
			}
			if written.After(began) {
				written = began
			}
			if a.format, a.err = s.format(ctx, id, written.Add(replicaLag)); a.err != nil {
				a.err = fmt.Errorf("schema %d: %w", id, a.err)
			}
			answers[id] = a
		}
		return a.format, a.err
	}
}

// format believes that the registry lacks an id only once the replicas are surely up to date.
func (s *schemas) format(ctx context.Context, id int, upToDate time.Time) (f *format, err error) {
	s.mu.Lock()
	f = s.formats[id]
	s.mu.Unlock()
	if f != nil {
		return f, nil
	}
	f = &format{cfg: s.cfg, schemas: s}
	err = s.retry(ctx, func() (again bool, err error) {
		f.schema, err = s.client.Schema(ctx, id)
		if errors.Is(err, registry.ErrUnknown) {
			return time.Now().Before(upToDate), err
		}
		return err != nil && !errors.Is(err, registry.ErrTooLarge), err
	})
	if err == nil {
		err = f.parse()
	}
	if err != nil {
		return nil, err
	}
	s.remember(f.schema.Bytes, func() { s.formats[id] = f })
	return f, nil
}

func (f *format) parse() (err error) {
	texts, named := []string{}, map[string]string{}
	for _, r := range f.schema.References {
		texts, named[r.Name] = append(texts, r.Text), r.Text
	}
	switch f.schema.Type {
	case "AVRO":
		f.syntax, err = avroevent.Parse(registry.FrameBytes, f.schema.Text, texts)
	case "JSON":
		f.syntax, err = jsonevent.WithSchema(registry.FrameBytes, f.schema.Text, named, decoding(&f.cfg.Limits))
	default:
		err = fmt.Errorf("it has the type %s, and only Avro and JSON are read", f.schema.Type)
	}
	return err
}

// register returns the id of a schema for a topic's values. It fails only as retry does.
func (s *schemas) register(ctx context.Context, topic string, schema registry.Schema) (id int, err error) {
	key := [2]string{topic + "-value", schema.Text}
	s.mu.Lock()
	id, found := s.ids[key]
	s.mu.Unlock()
	if found {
		return id, nil
	}
	err = s.retry(ctx, func() (again bool, err error) {
		id, err = s.client.Register(ctx, key[0], schema)
		return err != nil, err
	})
	if err == nil {
		s.remember(len(schema.Text), func() { s.ids[key] = id })
	}
	return id, err
}

// remember calls store, after forgetting everything if the cache is full.
func (s *schemas) remember(bytes int, store func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bytes += bytes + Overhead; s.formats == nil || s.bytes > cachedSchemaBytes {
		s.formats, s.ids, s.bytes = map[int]*format{}, map[[2]string]int{}, bytes
	}
	store()
}

// retry calls try for as long as it asks, or until ctx ends, or until a refusal if it gives up at those.
func (s *schemas) retry(ctx context.Context, try func() (again bool, _ error)) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		again, err := try()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !again || s.givesUp && registry.Refused(err) {
			return err
		}
		if pause == firstPause {
			s.countFailing(1)
			defer s.countFailing(-1)
		}
		s.note(err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (s *schemas) countFailing(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failing += change
}

func (s *schemas) note(fault error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault = fault; time.Since(s.warned) >= warnEvery {
		s.warned = time.Now()
		s.log.Warn("waiting for the schema registry", zap.Error(fault))
	}
}

func (s *schemas) waiting() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failing == 0 || s.fault == nil {
		return ""
	}
	return "waiting for the schema registry: " + s.fault.Error()
}
