package delivery

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/otstream/otstream/codec"
)

func TestAnObjectIsNoMissingValue(t *testing.T) {
	r := newRegistry(t)
	const object = `{"type":"record","name":"Reading","fields":[{"name":"value","type":"double"}]}`
	inAvro := r.encode(withX(object), rowWithX(map[string]any{"value": 25.1}))
	for _, c := range []struct {
		b       *bench
		in, why string
	}{
		{newBench(t, nested, missing("impute")), `{"x":{"value":25.1},"in":{"y":2}}`, `"{\"value\":25.1}" is not a number`},
		{newBench(t, nested[:1], missing("impute"), r.use), inAvro, `"{\"value\":25.1}" is not a number`},
		{newBench(t, vector, missing("impute")), `{"v":{}}`, "is not a list of numbers"},
		{newBench(t, nested, audited), `{"x":1,"in":{"y":2},"raw_x":{"a":1}}`, `--keep-raw cannot add the field "raw_x"`},
		{newBench(t, codec.Features{{Name: "otstream_model.a"}}, audited), `{"otstream_model":{"a":1}}`, "--annotate cannot replace"},
	} {
		if out := c.b.run(c.in); values(out.Dead) != c.in || !strings.Contains(fmt.Sprint(out.DeadLetters), c.why) {
			t.Errorf("%q gave %q and %v", c.in, values(out.Mapped), out.DeadLetters)
		}
	}
}

func TestAColumnHoldsAllItsValuesExactly(t *testing.T) {
	for in, want := range map[string]string{
		`{"n":9007199254740993} {"n":1} {"n":1.5}`: `[{"n":"9007199254740993"} {"n":"1"} {"n":"1.5"}]`,
		`{"n":1.5} {"n":-9007199254740993}`:        `[{"n":"1.5"} {"n":"-9007199254740993"}]`,
		`{"n":[9007199254740993,1.5]}`:             `[{"n":"[9007199254740993,1.5]"}]`,
		`{"n":9007199254740993} {"n":{"a":1}}`:     `[{"n":9007199254740993,"n.a":null} {"n":null,"n.a":1}]`,
		`{"n":2} {"n":1.5}`:                        `[{"n":2.0} {"n":1.5}]`,
	} {
		if got := fmt.Sprintf("%s", must(encodeJSON(must(newBench(t, nested).messages(in)[0].Batch())))); got != want {
			t.Errorf("%s gave %s", in, got)
		}
	}
}

func TestAvroTimestampsStayTimestamps(t *testing.T) {
	r := newRegistry(t)
	for logical, want := range map[string]string{
		"timestamp-millis": "timestamp[us, tz=UTC] 1500000", "timestamp-nanos": "timestamp[ns, tz=UTC] 1500",
		"local-timestamp-millis": "timestamp[us] 1500000", "local-timestamp-micros": "timestamp[us] 1500", "local-timestamp-nanos": "timestamp[ns] 1500",
	} {
		in := r.encode(`{"type":"record","name":"R","fields":[{"name":"at","type":{"type":"long","logicalType":"`+logical+`"}}]}`, map[string]any{"at": int64(1500)})
		record := must(recordOf(must(newBench(t, nested, r.use).messages(in)[0].Batch())))
		if got := fmt.Sprint(record.Schema.Fields[0].Type, arrow.GetData[int64](record.Columns[0].Values)[0]); got != want {
			t.Errorf("%s gave %s", logical, got)
		}
	}
}
