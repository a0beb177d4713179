package pipeline

import (
	"errors"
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

func TestAnUnreadableTopicIsAFault(t *testing.T) {
	for _, side := range []string{"source", "target"} {
		t.Run(side, func(t *testing.T) {
			r := newRig(t, onePartition, serveHTTP)
			topic := r.cfg.Topics.Target
			if side == "source" {
				topic = r.cfg.Topics.Source
				r.sendTarget(600)
			}
			r.start()
			r.awaitLog("joined the group", 1)
			r.publish(topic, 0, kafkaio.Record{Value: []byte(`{"x": 1}`)})
			r.awaitAnswer("/readyz?verbose", "can read no rows from "+topic+": ", "it looks like JSON")
			r.awaitAnswer("/readyz", "503 The fleet can read no rows from "+topic+". Restart")
		})
	}
}

func TestPassedRowsAndTheTargetsRejectionsHaveTheirShares(t *testing.T) {
	r := newRig(t, onePartition, serveHTTP, func(c *config.Config) { c.Features.Missing = "pass" })
	r.sendTarget(600)
	r.sendSource(16, 32)
	r.start()
	r.awaitAnswer("/readyz", "200 ready")
	for range 20 {
		withNaN, _ := r.messageWithNaN()
		r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: withNaN})
		r.publish(r.cfg.Topics.Target, 0, kafkaio.Record{Value: withNaN})
	}
	r.awaitAnswer("/", "published 20 of the last 612 rows (3%) unmapped", "rejected 20 of the last 700 rows on "+r.cfg.Topics.Target)
}

func TestAFatalErrorStaysInTheStatusWithoutSecrets(t *testing.T) {
	r := newRig(t, onePartition)
	r.sendTarget(600)
	r.publish(r.cfg.Topics.Source, 0, wrongFile(2000))
	err := Run(t.Context(), r.cfg, r.log)
	s := must(topics.Status(t.Context(), r.cfg, r.log))
	if err == nil || len(s.Also) != 1 || !strings.Contains(s.Sentence, "with an error: choose features") {
		t.Errorf("after %v there are %+v and %+v", err, s.Condition, s.Also)
	}
	var d draft
	r.cfg.SASL.Password = "hunter2"
	if d.failed(&r.cfg, errors.New("https://me:pw@host refused hunter2")); d.report.Failure != "https://host refused ***" {
		t.Error(d.report.Failure)
	}
}

func TestAWorkerThatIsRefusedAtItsStartIsInTheStatus(t *testing.T) {
	r := newRig(t, onePartition)
	r.warm()()
	r.refused(func(c *config.Config) { c.By = "device" }, `not "device"`)
	if s := must(topics.Status(t.Context(), r.cfg, r.log)); s.Code != "worker_failed" || !strings.Contains(s.Sentence, `not "device"`) {
		t.Errorf("the status is %+v", s.Condition)
	}
}

func TestAnUnreadableMessageWeighsAsMuchAsAGoodOne(t *testing.T) {
	r := newRig(t, onePartition, serveHTTP)
	r.sendTarget(600)
	r.sendSource(4, 500)
	r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: r.sourceMessage(500)[:999]})
	r.start()
	r.awaitAnswer("/", "rejected 1 unreadable message", "2,000 published, 0 rejected; 1 unreadable message")
}

func TestRowsWithoutKeysAreAWarning(t *testing.T) {
	r := newRig(t, onePartition, serveHTTP, byRecordKey)
	r.sendTarget(600)
	r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: r.sourceMessage(2000)})
	r.start()
	r.awaitAnswer("/", "served 2,000 of the last 2,000 rows, since they had no key")
}

func TestAFleetThatRefitsNothingNoticesThatItsStateIsGone(t *testing.T) {
	r := newRig(t, onePartition, serveHTTP)
	r.sendTarget(600)
	r.sendSource(16, 32)
	stopped := make(chan error, 1)
	go func() { stopped <- Run(t.Context(), r.cfg, r.log) }()
	r.awaitAnswer("/readyz?verbose", "and 0 messages wait.\nNothing needs doing")
	r.deleteTopic(r.cfg.Topics.State)
	r.eventually("the worker stops", func() bool { return len(stopped) > 0 })
	if err := <-stopped; err == nil || !strings.Contains(err.Error(), r.cfg.Topics.State+" was deleted") {
		t.Errorf("got %v", err)
	}
}
