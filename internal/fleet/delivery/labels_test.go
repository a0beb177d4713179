package delivery

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

func TestBadLabelsGoToTheDeadTopicAndTheRestAreRead(t *testing.T) {
	column := func(name string, data any) codec.Values { return codec.Values{Name: name, Data: data} }
	doses := column("dose", []float64{1.5, math.NaN()})
	for _, c := range []struct {
		columns    []codec.Values
		want, dead string
	}{
		{[]codec.Values{column("id", []float64{7, 8}), doses}, "[{7 []  1.5} {8 []  }]", ""},
		{[]codec.Values{column("id", []string{"7", ""}), column("x", []float64{1, 2}), doses}, "[{7 []  1.5} { [2]  }]", ""},
		{[]codec.Values{column("id", []string{"7", ""}), doses}, "[{7 []  1.5}]", "row 1: a label needs an id"},
		{[]codec.Values{column("x", []float64{1, math.Inf(1)}), doses}, "[{ [1]  1.5}]", "row 1: a label needs an id"},
		{[]codec.Values{column("id", []string{strings.Repeat("7", 257), "8"}), doses}, "[{8 []  }]", "row 0: an id or a label has more than 256 bytes"},
		{[]codec.Values{column("id", []int64{7, 8}), column("dose", []string{"high", "2"})}, "[{8 []  2}]", `"high" is not a finite number`},
		{[]codec.Values{column("id", []int64{-999, 8}), column("dose", []float64{2, -999})}, "[{-999 []  2} {8 []  }]", ""},
		{[]codec.Values{column("id", []int64{7})}, "[]", `missing column "dose"`},
		{[]codec.Values{doses}, "[]", `a label needs the column "id", or else its row's features`},
	} {
		cfg, topic := config.Default(), kafkaio.Topic{MaxMessageBytes: 1 << 20}
		cfg.ID, cfg.Response, cfg.Features.MissingValues = "id", "dose", []string{"-999"}
		batch, _ := codec.NewBatch(c.columns...)
		parts, _ := batch.Encode(math.MaxInt32)
		out := NewOutbox(topic, topic, "labels", 0)
		got := fmt.Sprint(NewMessage(kafkaio.Record{Value: parts[0]}, &cfg.Limits).Labels(out, codec.Features{{Name: "x"}}, &cfg))
		if dead := fmt.Sprint(out.DeadLetters); got != c.want || !strings.Contains(dead, c.dead) || (c.dead == "") != (out.Dead == nil) {
			t.Errorf("%v: read %s, and %s is dead", c.columns, got, dead)
		}
	}
}

func TestLabelsAreFoundInANestedColumn(t *testing.T) {
	b := newBench(t, nested, func(cfg *config.Config) { cfg.Label = "truth.gas" })
	for event, want := range map[string]bool{`{"x":1,"truth":{"gas":"a"}}`: true, `{"x":1,"truth":{"gas":null}}`: false, `{"x":1}`: false, `{`: false} {
		if got := b.messages(event)[0].HasLabels(&b.cfg); got != want {
			t.Errorf("%s: got %v", event, got)
		}
	}
	row := arrow.StructOf(arrow.Field{Name: "gas", Type: arrow.BinaryTypes.String})
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "truth", Type: row}}, nil), strings.NewReader(`[{"truth":{"gas":"a"}}]`))
	var stream bytes.Buffer
	w := ipc.NewWriter(&stream, ipc.WithSchema(record.Schema()))
	if err := errors.Join(err, w.Write(record), w.Close()); err != nil {
		t.Fatal(err)
	}
	if !b.messages(stream.String())[0].HasLabels(&b.cfg) {
		t.Error("a label in an Arrow struct is not found")
	}
}

func TestOnlyAnExplicitNullOrEmptyFieldWithdrawsALabel(t *testing.T) {
	b := newBench(t, nested, func(cfg *config.Config) { cfg.ID, cfg.Label = "id", "gas" })
	out := NewOutbox(b.topic, b.topic, "labels", 0)
	m := b.messages(`[{"id":6,"gas":"a"},{"id":5,"note":"retest"},{"id":4,"gas":null},{"id":3,"gas":""},{"id":2,"gas":{"was":"b"}}]`)[0]
	if got := fmt.Sprint(m.Labels(out, nested, &b.cfg)); got != "[{6 []  a} {4 []  } {3 []  }]" {
		t.Errorf("read %s", got)
	}
	if dead := values(out.Dead); !strings.Contains(dead, "retest") || strings.Contains(dead, `"id":6`) || !strings.Contains(fmt.Sprint(out.DeadLetters), `one field "gas"`) {
		t.Errorf("%s is dead: %v", dead, out.DeadLetters)
	}
}

func TestAvroLabels(t *testing.T) {
	const schema = `{"type":"record","name":"L","fields":[{"name":"id","type":["null","long"]},{"name":"x","type":["null","double"]},
		{"name":"gas","type":["null",{"type":"enum","name":"G","symbols":["a","b"]}]}]}`
	r := newRegistry(t)
	b := newBench(t, nested[:1], r.use, func(cfg *config.Config) { cfg.ID, cfg.Label = "id", "gas" })
	row := func(id, x, gas any) string { return r.encode(schema, map[string]any{"id": id, "x": x, "gas": gas}) }
	neither, unlabelled := row(nil, nil, "a"), r.encode(`{"type":"record","name":"N","fields":[{"name":"id","type":"long"}]}`, map[string]any{"id": 9})
	out := NewOutbox(b.topic, b.topic, "labels", 0)
	var got []Label
	for _, m := range b.messages(row(7, nil, "b"), row(8, nil, nil), row(nil, 1.5, "a"), neither, unlabelled) {
		got = append(got, m.Labels(out, nested[:1], &b.cfg)...)
	}
	if fmt.Sprint(got) != "[{7 []  b} {8 []  } { [1.5]  a}]" || values(out.Dead) != neither+"|"+unlabelled {
		t.Errorf("read %v, and %v is dead", got, out.DeadLetters)
	}
}
