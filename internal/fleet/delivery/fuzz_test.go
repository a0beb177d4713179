package delivery

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"runtime/metrics"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/format/registry"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// capMemory fails once the process holds 1 GB. Go keeps freed memory mapped
// for some time, so a peak during the call still shows after it.
func capMemory(t testing.TB) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(samples)
	if held := samples[0].Value.Uint64(); held > 1e9 {
		t.Fatalf("the process has mapped %d bytes", held)
	}
}

// An excess is a message that starts with head and repeats unit, and the words that name the limit that it passes.
type excess struct{ limit, head, unit string }

func excesses(r *fakeRegistry) []excess {
	var keys strings.Builder
	for i := range codec.DefaultLimits().Columns + 1 {
		fmt.Fprintf(&keys, `"%d":0,`, i)
	}
	field := func(typ string) string {
		return r.frame(sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"f","type":` + typ + `}]}`})
	}
	const endless = "\xfe\xff\xff\xff\xff\xff\xff\xff\x7f" // a count
	return []excess{
		{"32 levels", "", `{"a":`},
		{"32 levels", `{"a":`, "["},
		{"fields are over the limit of 16384", "{" + keys.String(), " "},
		{"names are over the limit", `{"` + strings.Repeat("a", 1<<14) + `":{` + keys.String(), " "},
		{"once decoded", `{"a":[`, "0,"},
		{"rows", "", "{}"},
		{"32 levels", field(`["null","R"]`), "\x02"},
		{"values are over the limit", field(`{"type":"array","items":"null"}`) + endless, " "},
		{"once decoded", field(`{"type":"array","items":"int"}`) + endless, "\x00"},
	}
}

// record returns the largest such message within a size.
func (e excess) record(size int) []kafkaio.Record {
	value := bytes.Repeat([]byte(e.unit), size/len(e.unit))
	copy(value, e.head+strings.Repeat(" ", len(e.head)%len(e.unit)))
	return []kafkaio.Record{{Value: value}}
}

func (b *bench) refuses(record []kafkaio.Record, limit string) {
	err := must(b.decoder.Messages(b.Context(), record))[0].Err()
	if !errors.Is(err, codec.ErrLimit) || !strings.Contains(err.Error(), limit) {
		b.Errorf("%.20q... gave %v, and not %q", record[0].Value, err, limit)
	}
}

func TestEventsPastALimitAreRefused(t *testing.T) {
	const size = 1 << 18
	r := newRegistry(t)
	b := newBench(t, nested, r.use, func(c *config.Config) {
		c.Messages.Format, c.Limits.MessageBytes, c.Limits.DecodedBytes, c.Limits.Rows = "json", size, 1<<20, 1<<10
	})
	for _, e := range excesses(r) {
		b.refuses(e.record(size), e.limit)
	}
	b.refuses(excess{unit: " "}.record(size+1), "a message of")
}

// BenchmarkRefusal times the refusal of the largest messages under the default limits.
func BenchmarkRefusal(b *testing.B) {
	r := newRegistry(b)
	for i, e := range excesses(r) {
		b.Run(fmt.Sprint(i, " ", e.limit), func(b *testing.B) {
			bench := newBench(b, nested, r.use, func(c *config.Config) { c.Messages.Format = "json" })
			record := e.record(bench.cfg.Limits.MessageBytes)
			for b.Loop() {
				bench.refuses(record, e.limit)
			}
			capMemory(b)
		})
	}
}

// fuzzBench has settings for each bit of a number.
func fuzzBench(t *testing.T, options uint8, features ...codec.Features) *bench {
	policy := []string{"dead", "impute", "pass", "dead"}[options&3]
	return newBench(t, features[int(options>>5)%len(features)], missing(policy, "-200"), func(c *config.Config) {
		if c.KeepRaw, c.Annotate, c.Label = options&4 != 0, options&8 != 0, "state"; options&16 != 0 {
			c.Limits.Columns, c.Limits.Rows = 12, 4
		}
	})
}

// exercise checks that a message does not change its neighbours' output, and that no row is lost.
// It returns the message's error, and the values that came of it.
func (b *bench) exercise(value, neighbour string) (outputs [][]byte, _ error) {
	b.sameAlone(neighbour, value, neighbour)
	m := b.messages(value)[0]
	out := b.mapAll([]*Message{m})
	m.Columns()
	_, _ = m.Batch() // it may exceed a limit, and must not panic
	rows, _ := m.Size()
	for _, letter := range out.DeadLetters {
		rows -= letter.Rows
	}
	if rows != out.RowsOut {
		b.Fatalf("%d rows are not dead, and %d went out", rows, out.RowsOut)
	}
	for _, r := range out.Mapped {
		outputs = append(outputs, r.Value)
	}
	capMemory(b)
	return outputs, m.Err()
}

var nonFinite = regexp.MustCompile(`NaN|Infinity|^\x{feff}`)

// validJSON reports whether encoding/json finds objects, or one array of them.
func validJSON(data []byte) bool {
	var rows []json.RawMessage
	if json.Unmarshal(data, &rows) != nil || rows == nil {
		rows = nil
		for decoder := json.NewDecoder(bytes.NewReader(data)); rows == nil || len(bytes.Trim(data[decoder.InputOffset():], " \t\r\n")) > 0; {
			if rows = append(rows, nil); decoder.Decode(&rows[len(rows)-1]) != nil {
				return false
			}
		}
	}
	for _, row := range rows {
		if row[0] != '{' {
			return false
		}
	}
	return true
}

// FuzzJSON also checks that we accept what encoding/json does, and write only that.
func FuzzJSON(f *testing.F) {
	for i, c := range jsonCases {
		f.Add(uint8(37*i), []byte(c.in))
	}
	f.Fuzz(func(t *testing.T, options uint8, value []byte) {
		outputs, err := fuzzBench(t, options, nested, vector).exercise(string(value), good)
		if nonFinite.Match(value) || isArrow(value) || errors.Is(err, codec.ErrLimit) {
			return
		}
		if validJSON(value) != (err == nil) {
			t.Fatalf("encoding/json disagrees with %v", err)
		}
		for _, output := range outputs {
			if !validJSON(output) {
				t.Fatalf("the output is %q", output)
			}
		}
	})
}

// withSchema makes a schema the bench's first, without a registry.
func (b *bench) withSchema(kind, text string) (frame string, _ *format) {
	s := &schemas{cfg: &b.cfg}
	f := &format{cfg: &b.cfg, schemas: s, schema: registry.Schema{Type: kind, Text: text}}
	if f.parse() != nil {
		return "", nil
	}
	s.remember(0, func() { s.formats[1] = f })
	b.decoder.schemas = s
	return "\x00\x00\x00\x00\x01", f
}

// FuzzAvro also checks that the library reads our output of whatever it reads itself.
func FuzzAvro(f *testing.F) {
	for i, c := range avroCases {
		f.Add(uint8(37*i), withX(c.x), must(avro.MustParse(withX(c.x)).Encode(rowWithX(c.in))))
	}
	f.Fuzz(func(t *testing.T, options uint8, schema string, value []byte) {
		b := fuzzBench(t, options, nested[:1], codec.Features{{Name: "x", Width: 2}}, codec.Features{{Name: "x.t"}})
		frame, format := b.withSchema("AVRO", schema)
		if format == nil {
			return
		}
		outputs, err := b.exercise(frame+string(value), frame+"\x00")
		reads := func(schema string, data []byte) bool {
			var row any
			rest, err := avro.MustParse(schema, avro.WithLaxNames(nil)).Decode(data, &row)
			return err == nil && len(rest) == 0
		}
		if err != nil || !reads(schema, value) {
			return
		}
		for _, e := range format.extensions.Range {
			schema = e.(*extension).schema.Text
		}
		for _, output := range outputs {
			if !reads(schema, output[registry.FrameBytes:]) {
				t.Fatalf("the library cannot read %q", output)
			}
		}
	})
}

func FuzzJSONSchema(f *testing.F) {
	f.Add(uint8(12), `{"properties":{"x":{"$ref":"#/$defs/a"},"in":{"$ref":"#"}},"$defs":{"a":{"oneOf":[{"type":["integer"]},{"items":{}}]}}}`)
	f.Fuzz(func(t *testing.T, options uint8, schema string) {
		b := fuzzBench(t, options, nested)
		if frame, format := b.withSchema("JSON", schema); format != nil {
			if _, err := b.exercise(frame+good, good); err != nil {
				t.Fatal(err)
			}
		}
	})
}
