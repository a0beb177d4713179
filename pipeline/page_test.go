package pipeline

import (
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/jobs/topics"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/browsertest"
	"github.com/otstream/otstream/internal/testkit/samples"
)

// The browser's tests are in cmd/otstream, where workers are processes.
func TestTheLivePageShowsAWorkerWithoutHTTP(t *testing.T) {
	r := newRig(t, onePartition)
	// The column with the awkward name is stuck in the source, and has one bad value.
	stuck, varying := make([]float64, 300), make([]float64, 300)
	stuck[7] = math.NaN()
	for i := range varying {
		varying[i] = r.random.NormFloat64()
	}
	for topic, values := range map[string][]float64{r.cfg.Topics.Source: stuck, r.cfg.Topics.Target: varying} {
		r.publish(topic, 0, kafkaio.Record{Value: samples.Message(r.clean(300), codec.Values{Name: browsertest.Script, Data: values})})
	}
	stop := r.start()
	r.awaitLog("features have stopped varying", 1)
	r.start(serveHTTP, func(c *config.Config) { c.MapOnly = true })
	r.awaitAnswer("/", "300 read, 299 published, 1 rejected", "Distance to the target", "Feature &lt;script&gt;alert(1)&lt;/script&gt; has stopped varying",
		r.cfg.Topics.Source+"/0/0", "column &#34;&lt;script", "ready, refitter", "ready, map-only", "<code>"+r.view().InService().Version)
	for request, want := range map[[2]string]string{{http.MethodPost, "/"}: "405", {http.MethodGet, "/other"}: "404"} {
		if answer := r.request(request[0], request[1]); !strings.HasPrefix(answer, want) {
			t.Errorf("%s got %s", request, answer)
		}
	}
	stop()
	s := must(topics.Status(t.Context(), r.cfg, r.log))
	if len(s.Workers) != 1 || s.Workers[0].State == status.Lost || len(s.Findings.Events) != 1 {
		t.Errorf("after a clean exit there are the workers %+v, and the events %+v", s.Workers, s.Findings.Events)
	}
}
