package delivery

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/ot"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A bench maps records by 2x + 0.25, and fills gaps with 10.
type bench struct {
	testing.TB
	cfg     config.Config
	decoder *Decoder
	model   *models.File
	topic   kafkaio.Topic
}

var (
	nested = codec.Features{{Name: "x"}, {Name: "in.y"}}
	vector = codec.Features{{Name: "v", Width: 2}}
)

func newBench(t testing.TB, features codec.Features, change ...func(*config.Config)) *bench {
	b := &bench{TB: t, cfg: config.Default(), topic: kafkaio.Topic{Name: "out", MaxMessageBytes: 1 << 20}}
	b.cfg.Messages.Format = "json"
	for _, f := range change {
		f(&b.cfg)
	}
	d := features.Dims()
	linear := must(ot.NewLinearMap(nil, mat.DenseCopyOf(mat.NewDiagDense(d, slices.Repeat([]float64{2}, d))), slices.Repeat([]float64{0.25}, d)))
	file := models.File{Version: "v1", Model: &codec.Model{Features: features, Map: linear, Fill: slices.Repeat([]float64{10}, d)}}
	b.decoder, b.model = must(NewDecoder(&b.cfg, zap.NewNop())), must(file.Serve(&b.cfg, models.Target{}))
	return b
}

func (b *bench) messages(values ...string) []*Message {
	records := make([]kafkaio.Record, len(values))
	for i, value := range values {
		records[i] = kafkaio.Record{Offset: int64(i), Key: fmt.Append(nil, "k", i), Value: []byte(value)}
	}
	return must(b.decoder.Messages(b.Context(), records))
}

func (b *bench) mapAll(messages []*Message) *Outbox {
	out := NewOutbox(b.topic, b.topic, "in", 0)
	for _, m := range messages {
		m.MapTo(out, b.model, &b.cfg)
	}
	return out
}

func (b *bench) run(values ...string) *Outbox { return b.mapAll(Join(b.messages(values...))) }

func values(records []kafkaio.Record) string {
	var all []string
	for _, r := range records {
		all = append(all, string(r.Value))
	}
	return strings.Join(all, "|")
}

func missing(policy string, markers ...string) func(*config.Config) {
	return func(c *config.Config) { c.Features.Missing, c.Features.MissingValues = policy, markers }
}

func audited(c *config.Config) { c.KeepRaw, c.Annotate = true, true }

const good, goodMapped = `{"x":1,"in":{"y":2}}`, `{"x":2.25,"in":{"y":4.25}}`

var jsonCases = []struct {
	features           codec.Features
	change             func(*config.Config)
	in, out, dead, why string
}{
	{
		in:  "\ufeff" + ` { "n" : 18446744073709551617123, "in": {"é\u00e9":"\ud83d\ude00 x", "y" : -1.5e1 , "e":{}}, "l":[{"x":1},"a"], "f":1.10, "\u0078":0.875 }` + "\n",
		out: "\ufeff" + ` { "n" : 18446744073709551617123, "in": {"é\u00e9":"\ud83d\ude00 x", "y" : -29.75 , "e":{}}, "l":[{"x":1},"a"], "f":1.10, "\u0078":2.0 }` + "\n",
	},
	{in: `{" X":1,"in.y":2}`, out: `{" X":2.25,"in.y":4.25}`},
	{in: `{"X":5,"x":1,"in.y":2}`, out: `{"X":5,"x":2.25,"in.y":4.25}`},
	{in: "[ " + good + ",\n" + good + " ]", out: "[ " + goodMapped + ",\n" + goodMapped + " ]"},
	{in: good + "\r\n" + good + "\n", out: goodMapped + "\r\n" + goodMapped + "\n"},
	{in: `[]`, out: `[]`},
	{in: `[{"x":"1"}, ` + good + `, {"x":1}, ` + good + `]`, out: "[" + goodMapped + ", " + goodMapped + "]", dead: `[{"x":"1"}, {"x":1}]`, why: `row 0, column "x": "1" is not a number; 2 rows are`},
	{in: good + "\n{}\n", out: goodMapped + "\n", dead: "{}\n", why: `row 1, column "x": the value is null or missing`},
	{in: `{"x":NaN,"in":{"y":2}}`, why: `column "x": NaN is not a finite number`},
	{in: `{"x":1e308,"in":{"y":2}}`, why: "not a finite float64"},
	{in: `{"x":1,"in":{"y":2},"x":3}`, why: `2 fields answer to the name "x"`},
	{in: `{"x":[1],"in":{"y":2}}`, change: missing("impute"), why: `"[1]" is not a number`},
	{in: `{"x":1,"in":{"y":2}`, why: "it ends after 19 bytes"},
	{in: `[1]`, why: "at byte 1: expected an object"},
	{in: "\x00\x00\x00\x00\x01" + good, why: "needs registry.url"},
	{in: `{"x":null,"in":{"y":-Infinity}}`, change: missing("impute"), out: `{"x":20.25,"in":{"y":20.25}}`},
	{in: `{"x":1}`, change: missing("impute"), out: `{"x":2.25}`},
	{in: `{"x":-200,"in":{"y":2}}`, change: missing("impute", "-200"), out: `{"x":null,"in":{"y":4.25}}`},
	{in: `{"x":-200.0,"in":{"y":2e0}}`, change: missing("pass", "-200"), out: `{"x":null,"in":{"y":2e0}}`},
	{in: `{"x":NaN,"in":{"y":2}}`, change: missing("pass"), out: `{"x":NaN,"in":{"y":2}}`},
	{in: `{"x":-200,"in":{"y":2}}`, change: missing("dead", "-200"), why: "declared marker"},
	{in: `{"w":[3],"v":[1, 2]}`, features: vector, out: `{"w":[3],"v":[2.25, 4.25]}`},
	{in: `{"v":[null,2]}`, features: vector, change: missing("impute"), out: `{"v":[20.25,4.25]}`},
	{in: `{"v":[1]}`, features: vector, why: "the vector has 1 values, not 2"},
	{in: `{"v":[1,"2"]}`, features: vector, why: "is not a list of numbers"},
	{
		in: `{"otstream_model":7,"x":1.0,"in":{"y":2} }`, change: audited,
		out: `{"otstream_model":"v1","x":2.25,"in":{"y":4.25},"raw_x":1.0,"raw_in.y":2,"otstream_novelty":null}`,
	},
	{in: `{"x":1,"in":{"y":2},"raw_x":0}`, change: audited, why: `--keep-raw cannot add the field "raw_x"`},
	{in: good, change: func(c *config.Config) { c.Messages.Format = "arrow" }, why: "looks like JSON (set messages.format to json)"},
}

func TestJSONChangesOnlyInItsFeatures(t *testing.T) {
	for _, c := range jsonCases {
		if c.features == nil {
			c.features = nested
		}
		if c.change == nil {
			c.change = missing("dead")
		}
		if c.out == "" {
			c.dead = c.in
		}
		out := newBench(t, c.features, c.change).run(c.in)
		if why := fmt.Sprint(out.DeadLetters); values(out.Mapped) != c.out || values(out.Dead) != c.dead || !strings.Contains(why, c.why) {
			t.Errorf("%s\ngave %s\nand the dead %s\n%s", c.in, values(out.Mapped), values(out.Dead), why)
		}
	}
}

// sameAlone fails unless a batch gives the records that its messages give one by one.
func (b *bench) sameAlone(inputs ...string) {
	together, alone := b.run(inputs...), NewOutbox(b.topic, b.topic, "in", 0)
	for i, value := range inputs {
		record := kafkaio.Record{Offset: int64(i), Key: fmt.Append(nil, "k", i), Value: []byte(value)}
		must(b.decoder.Messages(b.Context(), []kafkaio.Record{record}))[0].MapTo(alone, b.model, &b.cfg)
	}
	describe := func(o *Outbox) string { return fmt.Sprint(o.Mapped, o.Dead, o.DeadLetters, o.RowsIn, o.RowsOut) }
	if describe(together) != describe(alone) {
		b.Fatalf("together:\n%s\n%v\nalone:\n%s\n%v", values(together.Mapped), together.DeadLetters, values(alone.Mapped), alone.DeadLetters)
	}
}

func arrowMessage(x, y float64) string {
	batch := must(codec.NewBatch(codec.Values{Name: "x", Data: []float64{x}}, codec.Values{Name: "in.y", Data: []float64{y}}))
	return string(must(batch.Encode(math.MaxInt))[0])
}

func TestARecordsOutputDoesNotDependOnItsNeighbours(t *testing.T) {
	var inputs []string
	for _, c := range jsonCases {
		inputs = append(inputs, c.in)
	}
	if joined := Join(newBench(t, nested).messages(inputs...)); len(joined) != 1 {
		t.Errorf("the records make %d batches", len(joined))
	}
	inputs = slices.Concat(inputs, []string{arrowMessage(1, 2), ""}, inputs)
	// A limit that a batch exceeds and its records do not.
	tight := func(c *config.Config) { c.Limits.Columns, c.Limits.Rows = 12, 5 }
	for _, change := range []func(*config.Config){missing("dead"), missing("impute", "-200"), missing("pass"), audited, tight} {
		newBench(t, nested, change).sameAlone(inputs...)
		newBench(t, vector, change).sameAlone(inputs...)
	}
}

func TestEventsKeepTheirKeyTimeAndHeadersAndArrowStaysArrow(t *testing.T) {
	b := newBench(t, nested)
	var records []kafkaio.Record
	for i, value := range []string{good, good, arrowMessage(1, 2)} {
		records = append(records, kafkaio.Record{
			Offset: int64(7 + i), Time: time.UnixMilli(int64(i)), Key: []byte{byte(i)}, Value: []byte(value), Headers: []kafkaio.Header{{Key: "h", Value: fmt.Append(nil, i)}},
		})
	}
	out := b.mapAll(Join(must(b.decoder.Messages(t.Context(), records))))
	for i, want := range []string{goodMapped, goodMapped, arrowMessage(2.25, 4.25)} {
		r := out.Mapped[i]
		headers := fmt.Sprintf("[{h %d} {otstream-model v1} {otstream-origin in/0/%d}]", i, 7+i)
		if string(r.Value) != want || r.Key[0] != byte(i) || r.Time.UnixMilli() != int64(i) || fmt.Sprintf("%s", r.Headers) != headers {
			t.Errorf("record %d is %+v", i, r)
		}
	}
}

func TestWarmUpSendsEventsOnAsTheyCame(t *testing.T) {
	b := newBench(t, nested, audited)
	b.model = nil
	want := `{"x":1.50,"raw_x":1.50,"otstream_model":"none","otstream_novelty":null}|{"x":2.5,"raw_x":2.5,"otstream_model":"none","otstream_novelty":null}`
	if got := values(b.run(`{"x":1.50}`, `{"x":2.5}`).Mapped); got != want {
		t.Error(got)
	}
}

func TestLargeOutputIsCutWhateverItsValues(t *testing.T) {
	b := newBench(t, nested)
	b.topic.MaxMessageBytes = 8 << 10
	cuts := func(x string) (rows []int) {
		row := `{"x":` + x + `,"in":{"y":2}}`
		out := b.run("[" + strings.Repeat(row+",", 499) + row + "]")
		for _, m := range b.messages(strings.Split(values(out.Mapped), "|")...) {
			n, _ := m.Size()
			if rows = append(rows, n); m.Bytes() > b.topic.Room()-headerRoom || m.record.Value[0] != '[' {
				t.Errorf("a part has %d bytes", m.Bytes())
			}
		}
		if out.RowsOut != 500 || len(rows) < 2 {
			t.Errorf("%d rows went out, as %v", out.RowsOut, rows)
		}
		return rows
	}
	if short, long := cuts("1.00"), cuts("3e-9"); !slices.Equal(short, long) {
		t.Errorf("the parts have %v rows, and %v", short, long)
	}
	if out := b.run(`{"x":1,"in":{"y":2},"pad":"` + strings.Repeat("a", 9000) + `"}`); len(out.Mapped) > 0 || out.DeadLetters[0].Cause != CauseTooLarge {
		t.Error(out.DeadLetters)
	}
}

func TestKeysGetEachRecordsRowsAtItsOffset(t *testing.T) {
	for by, want := range map[string]string{"tags.host": "0 [a] [1];3 [7 ] [ b];", RecordKey: "0 [k0] [1];3 [k3 k3] [ b];"} {
		b, got := newBench(t, nested[:1], func(c *config.Config) { c.By, c.Label = by, "class" }), ""
		out := NewOutbox(b.topic, b.topic, "in", 0)
		m := Join(b.messages(`{"x":1,"tags":{"host":"a"},"class":true}`, `{`, `{"x":null}`, `[{"x":2,"tags":{"host":7.0}},{},{"x":3,"class":"b"}]`))[0]
		m.MapByKeys(out, b.model, &b.cfg, func(rows codec.KeyedRows, offset int64) {
			got += fmt.Sprintf("%d %v %v;", offset, rows.Keys, rows.Labels)
			rows.Mapped.Scale(-1, rows.Raw)
		})
		if mapped := values(out.Mapped); got != want || !strings.HasPrefix(mapped, `{"x":-1.0,`) || !strings.HasSuffix(mapped, `{"x":-3.0,"class":"b"}]`) || m.LiveRows() != 3 {
			t.Errorf("by %s: %s, and %s", by, got, mapped)
		}
	}
}

func TestTargetEventsGiveTheirColumnsAndGoodRows(t *testing.T) {
	b := newBench(t, nested)
	m := Join(b.messages(`{"x":1,"in":{"y":2},"v":[1,2.5],"s":"a"}`, `nonsense`, `{"x":"a","in":{"y":2.5}}`, `[{"x":3,"in":{"y":4}},{"x":5}]`))[0]
	if got := fmt.Sprint(must(m.Batch()).Names(), m.Columns()[0].Integer, codec.Features(m.Columns())); got != "[x in.y v s] true x, in.y, v (2 values)" {
		t.Error(got)
	}
	out := NewOutbox(b.topic, b.topic, "in", 0)
	x := m.Extract(out, nested, &b.cfg).X.RawMatrix().Data
	if dead := values(out.Dead); !slices.Equal(x, []float64{1, 2, 3, 4}) || dead != `nonsense|{"x":"a","in":{"y":2.5}}|[{"x":5}]` {
		t.Error(x, dead)
	}
}

func TestLateLabelsAreReadFromJSON(t *testing.T) {
	b := newBench(t, nested, func(c *config.Config) { c.ID, c.Response = "tags.id", "dose" })
	out := NewOutbox(b.topic, b.topic, "labels", 0)
	m := b.messages(`[{"tags":{"id":9007199254740993},"dose":1.5},{"dose":2},{"x":1,"in":{"y":2},"dose":3}]`)[0]
	if got := fmt.Sprint(m.Labels(out, nested, &b.cfg)); got != "[{9007199254740993 []  1.5} { [1 2]  3}]" || values(out.Dead) != `[{"dose":2}]` {
		t.Error(got, values(out.Dead))
	}
}
