package delivery

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/format/registry"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// A fakeRegistry gives each schema a subject of its own.
type fakeRegistry struct {
	*srfake.Registry
	subjects int
}

func newRegistry(t testing.TB) *fakeRegistry {
	r := &fakeRegistry{Registry: srfake.New()}
	t.Cleanup(r.Close)
	return r
}

func (r *fakeRegistry) use(c *config.Config) { c.Messages.Format, c.Registry.URL = "avro", r.URL() }

// frame registers a schema, and returns the start of its messages.
func (r *fakeRegistry) frame(s sr.Schema) string {
	r.subjects++
	id, _, err := r.RegisterSchema(fmt.Sprint("s", r.subjects), s)
	frame := make([]byte, registry.FrameBytes)
	registry.SetID(frame, must(id, err))
	return string(frame)
}

// encode is the Avro library's encoding, and so checks ours.
func (r *fakeRegistry) encode(schema string, value any) string {
	return r.frame(sr.Schema{Schema: schema}) + string(must(avro.MustParse(schema).Encode(value)))
}

// withX is a schema in which x has a type, between fields that must pass through.
func withX(x string) string {
	return `{"type":"record","name":"R","namespace":"n","fields":[
		{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"x","type":` + x + `},
		{"name":"state","type":{"type":"enum","name":"S","symbols":["off","on"]}},
		{"name":"history","type":{"type":"array","items":["null","S"]}}]}`
}

func rowWithX(x any) map[string]any {
	return map[string]any{"at": time.UnixMilli(1500), "x": x, "state": "on", "history": []any{"off", nil}}
}

const price = `{"type":"bytes","logicalType":"decimal","precision":4,"scale":1}`

var avroCases = []struct {
	x        string
	in, out  any
	why      string
	features codec.Features
}{
	{x: `"double"`, in: 1.5, out: 3.25},
	{x: `"double"`, in: -200.0, out: math.NaN()},
	{x: `"float"`, in: float32(1.5), out: float32(3.25)},
	{x: `["null","double"]`, in: nil, out: 20.25},
	{x: `["double","null"]`, in: -200.0, out: nil},
	{x: `["null","string","int"]`, in: 100, out: 200},
	{x: `["null","string","int"]`, in: "a", why: `"a" is not a number`},
	{x: `"long"`, in: -3, out: -6},
	{x: `"int"`, in: math.MaxInt32, why: "does not fit an Avro int"},
	{x: `"int"`, in: -200, why: "neither null nor NaN"},
	{x: price, in: big.NewRat(-128, 10), out: big.NewRat(-254, 10)},
	{x: price, in: big.NewRat(600, 1), why: "does not fit a decimal(4, 1)"},
	{x: `{"type":"fixed","name":"F","size":3,"logicalType":"decimal","precision":6,"scale":2}`, in: big.NewRat(-1, 1), out: big.NewRat(-175, 100)},
	{x: `{"type":"int","logicalType":"date"}`, in: time.Unix(86400, 0), why: `"1970-01-02" is not a number`},
	{x: `{"type":"array","items":["null","long"]}`, in: []any{nil, 100}, out: []any{20, 200}, features: codec.Features{{Name: "x", Width: 2}}},
	{x: `{"type":"map","values":"double"}`, in: map[string]any{"t": 1.0}, out: map[string]any{"t": 2.25}, features: codec.Features{{Name: "x.t"}}},
	{x: `["null",{"type":"record","name":"In","fields":[{"name":"t","type":"double"}]}]`, in: map[string]any{"t": 1.0}, out: map[string]any{"t": 2.25}, features: codec.Features{{Name: "x.t"}}},
}

func TestAvroKeepsItsSchemaAndAllButItsFeatures(t *testing.T) {
	r := newRegistry(t)
	var inputs []string
	for _, c := range avroCases {
		if c.features == nil {
			c.features = nested[:1]
		}
		in := r.encode(withX(c.x), rowWithX(c.in))
		want, dead := "", in
		if inputs = append(inputs, in, in); c.why == "" {
			want, dead = r.encode(withX(c.x), rowWithX(c.out)), ""
		}
		out := newBench(t, c.features, r.use, missing("impute", "-200")).run(in)
		if why := fmt.Sprint(out.DeadLetters); values(out.Mapped) != want || values(out.Dead) != dead || !strings.Contains(why, c.why) {
			t.Errorf("%v as %s gave %q, not %q: %s", c.in, c.x, values(out.Mapped), want, why)
		}
	}
	// A float32 among doubles is still mapped in float32.
	inputs = append(inputs, r.encode(withX(`"double"`), rowWithX(0.1)), r.encode(withX(`"float"`), rowWithX(float32(-999.9))), inputs[0][:9], inputs[0]+"!")
	newBench(t, nested[:1], r.use, missing("impute", "-999.9")).sameAlone(inputs...)
}

func TestAvroBlocksLoseASizeThatMappingChanges(t *testing.T) {
	r := newRegistry(t)
	frame := r.frame(sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"v","type":{"type":"array","items":"int"}}]}`})
	// Two items in two bytes, 1 and 50; and then 2 and 100, which takes two bytes itself.
	if got := values(newBench(t, vector, r.use).run(frame + "\x03\x04\x02\x64\x00").Mapped); got != frame+"\x04\x04\xc8\x01\x00" {
		t.Errorf("%q", got)
	}
}

func TestAvroIsReadWithItsTypesAndReferences(t *testing.T) {
	r := newRegistry(t)
	r.frame(sr.Schema{Schema: `{"type":"record","name":"other.In","fields":[{"name":"price","type":` + price + `}]}`})
	frame := r.frame(sr.Schema{Schema: withX(`"other.In"`), References: []sr.SchemaReference{{Name: "other.In", Subject: "s1", Version: 1}}})
	m := newBench(t, nested, r.use).messages(frame + "\xb8\x17\x02\xf1\x02\x02\x02\x00\x00")[0]
	const want = `{"at":"1970-01-01T00:00:01.5Z","x.price":"-1.5","state":"on","history":"[\"off\"]"}`
	if got := must(encodeJSON(must(m.Batch()))); string(got[0]) != want || m.Columns() != nil {
		t.Errorf("%s, with the numbers %v", got, m.Columns())
	}
}

// registered gives the mapped records their schemas, as Publish does, and returns the first one's.
func (r *fakeRegistry) registered(t *testing.T, out *Outbox) string {
	if err := out.register(t.Context()); err != nil || len(out.Dead) > 0 {
		t.Fatal(err, out.DeadLetters)
	}
	latest, _ := r.GetSchema("out-value", 1)
	if id, _ := registry.ID(out.Mapped[0].Value); id != latest.ID {
		t.Fatalf("the output has schema %d, and its subject %d", id, latest.ID)
	}
	return latest.Schema.Schema
}

func TestAddedFieldsGetASchemaUnderTheOutputsSubject(t *testing.T) {
	r := newRegistry(t)
	schema := withX(`{"type":"record","name":"In","fields":[{"name":"t","type":"int"},{"name":"v","type":{"type":"array","items":"float"}}]}`)
	b := newBench(t, codec.Features{{Name: "x.t"}, {Name: "x.v", Width: 1}}, r.use, audited)
	out := b.run(r.encode(schema, rowWithX(map[string]any{"t": 1, "v": []float32{2}})))
	extended := avro.MustParse(r.registered(t, out))
	var row map[string]any
	rest := must(extended.Decode(out.Mapped[0].Value[registry.FrameBytes:], &row))
	delete(row, "at")
	const want = "map[history:[off <nil>] otstream_model:v1 otstream_novelty:NaN raw_x_t:1 raw_x_v:[2] state:on x:map[t:2 v:[4.25]]]"
	if fmt.Sprint(row) != want || len(rest) > 0 || avro.CheckCompatibility(avro.MustParse(schema), extended) != nil {
		t.Error(row, rest)
	}
	// Another fleet replaces the annotations, and refuses to copy again.
	again := newBench(t, b.model.Model.Features, r.use, func(c *config.Config) { c.Annotate = true })
	again.model.Audit.Version = "v2"
	must(extended.Decode(again.run(string(out.Mapped[0].Value)).Mapped[0].Value[registry.FrameBytes:], &row))
	if why := fmt.Sprint(b.run(string(out.Mapped[0].Value)).DeadLetters); row["otstream_model"] != "v2" || !strings.Contains(why, `"raw_x_t"`) {
		t.Error(row, why)
	}
}

func TestFramedJSONStaysWithinItsSchema(t *testing.T) {
	r := newRegistry(t)
	frame := r.frame(sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"object","additionalProperties":false,"$defs":{"count":{"type":["null","integer"]}},
		"properties":{"x":{"anyOf":[{"type":"integer"},{"type":"number"}]},"in":{"properties":{"y":{"$ref":"#/$defs/count"},"up":{"$ref":"#"}}}}}`})
	if got := values(newBench(t, nested, r.use).run(frame + good).Mapped); got != frame+`{"x":2.25,"in":{"y":4}}` {
		t.Errorf("%q", got)
	}
	var extended struct{ Properties map[string]any }
	must(0, json.Unmarshal([]byte(r.registered(t, newBench(t, nested, r.use, audited).run(frame+good))), &extended))
	if len(extended.Properties) != 6 || extended.Properties["raw_in.y"] == nil {
		t.Error(extended)
	}
}

func TestOnlyTheRegistrysOwnAnswerMakesAMessageBad(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	in := r.encode(withX(`"double"`), rowWithX(1.0))
	b := newBench(t, nested[:1], r.use)
	var requests atomic.Int64
	var waiting atomic.Value
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		statuses := []int{http.StatusServiceUnavailable, http.StatusNotFound, http.StatusOK, http.StatusUnauthorized}
		n := int(requests.Add(1))
		if n == len(statuses)+1 {
			waiting.Store(b.decoder.Waiting())
		} else if n <= len(statuses) {
			w.WriteHeader(statuses[n-1])
			fmt.Fprint(w, "{}")
		}
		return n <= len(statuses)
	})
	unknown := "\x00\x00\x00\x01\x00" + in[registry.FrameBytes:]
	out := b.run(in, unknown, in, unknown, good)
	why := fmt.Sprint(out.DeadLetters)
	if len(out.Mapped) != 2 || requests.Load() != 6 || !strings.Contains(why, "schema 256: the schema registry does not have it") || !strings.Contains(why, "set messages.format to json") {
		t.Errorf("%d mapped after %d requests: %s", len(out.Mapped), requests.Load(), why)
	}
	if !strings.Contains(fmt.Sprint(waiting.Load()), "refuses the credentials") || b.decoder.Waiting() != "" {
		t.Errorf("it said %q, and then %q", waiting.Load(), b.decoder.Waiting())
	}
	// The schema of a record that is new may not have reached this replica.
	ctx, cancel := context.WithTimeout(t.Context(), 2*firstPause)
	defer cancel()
	if _, err := b.decoder.Messages(ctx, []kafkaio.Record{{Time: time.Now().Add(-time.Second), Value: []byte(unknown)}}); err == nil {
		t.Error("it did not wait for a new record's schema")
	}
}

func TestRowsAreEncodedAsTheyAreRead(t *testing.T) {
	r := newRegistry(t)
	const rows = `{"in.y":1.5,"in.n":-7,"name":"é","ok":true,"v":[1.5,null]}|{"in.y":null,"in.n":null,"name":null,"ok":false,"v":null}`
	batch := must(Join(newBench(t, nested).messages(strings.Split(rows, "|")...))[0].Batch())
	for _, change := range []func(*config.Config){missing("dead"), r.use} {
		b := newBench(t, nested, change)
		encoded := must(b.decoder.Encode(t.Context(), "in", batch))
		again := must(encodeJSON(must(Join(b.messages(string(encoded[0]), string(encoded[1])))[0].Batch())))
		if got := fmt.Sprintf("%s|%s", again[0], again[1]); got != rows {
			t.Errorf("%s: %s", b.cfg.Messages.Format, got)
		}
	}
}
