package pipeline

import (
	"strings"
	"testing"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

func TestConsumeAnnotatesRowsWithTheirModelAndOrigin(t *testing.T) {
	r := newRig(t, onePartition)
	record := func(model, origin string, columns ...codec.Values) kafkaio.Record {
		columns = append([]codec.Values{{Name: "x", Data: []int64{1, 2}}}, columns...)
		return kafkaio.Record{
			Value:   must(must(codec.NewBatch(columns...)).Encode(1 << 20))[0],
			Headers: []kafkaio.Header{{Key: delivery.HeaderModel, Value: []byte(model)}, {Key: delivery.HeaderOrigin, Value: []byte(origin)}},
		}
	}
	bare := kafkaio.Record{Value: record("", "").Value}
	r.publish(r.cfg.Topics.Mapped, 0, record("v1", "s/0/0"), record("v\xff", "s/0/1"), bare,
		record("v3", "s/0/2", codec.Values{Name: "otstream_model", Data: []string{"own", "own"}}))
	var out strings.Builder
	must(Consume(t.Context(), r.cfg, ConsumeOptions{Topic: r.cfg.Topics.Mapped, Out: "-", OutFormat: "csv", Stdout: &out, Annotate: true}, r.log))
	want := "x,otstream_model,otstream_origin\n1,v1,s/0/0\n2,v1,s/0/0\n1,v?,s/0/1\n2,v?,s/0/1\n1,,\n2,,\n1,own,s/0/2\n2,own,s/0/2\n"
	if got := strings.ReplaceAll(out.String(), `""`, ""); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
