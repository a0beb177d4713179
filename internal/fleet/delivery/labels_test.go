package delivery

import (
	"fmt"
	"math"
	"strings"
	"testing"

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
		{[]codec.Values{column("id", []int64{7})}, "[]", `missing column "dose"`},
		{[]codec.Values{doses}, "[]", `a label needs the column "id", or else its row's features`},
	} {
		cfg, topic := config.Default(), kafkaio.Topic{MaxMessageBytes: 1 << 20}
		cfg.ID, cfg.Response = "id", "dose"
		batch, _ := codec.NewBatch(c.columns...)
		parts, _ := batch.Encode(math.MaxInt32)
		out := NewOutbox(topic, topic, "labels", 0)
		got := fmt.Sprint(NewMessage(kafkaio.Record{Value: parts[0]}, &cfg.Limits).Labels(out, codec.Features{{Name: "x"}}, &cfg))
		if dead := fmt.Sprint(out.DeadLetters); got != c.want || !strings.Contains(dead, c.dead) || (c.dead == "") != (out.Dead == nil) {
			t.Errorf("%v: read %s, and %s is dead", c.columns, got, dead)
		}
	}
}
