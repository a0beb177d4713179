package pipeline

import (
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/browsertest"
	"github.com/otstream/otstream/internal/testkit/samples"
)

func TestTheLivePage(t *testing.T) {
	r := newRig(t, serveHTTP)
	// The column with the awkward name is stuck in the source, and has one bad value.
	stuck, varying := make([]float64, 300), make([]float64, 300)
	stuck[7] = math.NaN()
	for i := range varying {
		varying[i] = r.random.NormFloat64()
	}
	for topic, values := range map[string][]float64{r.cfg.Topics.Source: stuck, r.cfg.Topics.Target: varying} {
		r.publish(topic, 0, kafkaio.Record{Value: samples.Message(r.clean(300), codec.Values{Name: browsertest.Script, Data: values})})
	}
	r.start()
	r.awaitAnswer("/", "Rows read: 300. Rows sent on: 299. Dead letters: 1.", "Drift over time", "stopped varying: 1 (&lt;script",
		"<td>0</td><td>1</td><td>2</td><td>3</td>", r.cfg.Topics.Source+"/0/0", "column &#34;&lt;script")
	r.awaitAnswer("/", "<code>"+r.view().InService().Version)
	for request, want := range map[[2]string]string{{http.MethodPost, "/"}: "405", {http.MethodGet, "/other"}: "404"} {
		if answer := r.request(request[0], request[1]); !strings.HasPrefix(answer, want) {
			t.Errorf("%s got %s", request, answer)
		}
	}
	t.Run("in a browser", func(t *testing.T) { browsertest.RequireText(t, "http://"+r.httpAddress()) })
}
