package pipeline

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

func serveHTTP(c *config.Config) { c.HTTP = "0" }

// httpAddress returns where the first worker serves.
func (r *rig) httpAddress() string {
	r.Helper()
	r.awaitLog("serving HTTP", 1)
	address := r.logs.FilterMessage("serving HTTP").All()[0].ContextMap()["address"].(string)
	if !strings.HasPrefix(address, "127.0.0.1:") {
		r.Fatalf("a bare port is bound to %s", address)
	}
	return address
}

// request returns the status and the body of the first worker's answer.
func (r *rig) request(method, route string) string {
	r.Helper()
	request := must(http.NewRequestWithContext(r.Context(), method, "http://"+r.httpAddress()+route, nil))
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	r.check(err)
	defer response.Body.Close()
	return fmt.Sprintf("%d %s", response.StatusCode, must(io.ReadAll(response.Body)))
}

func (r *rig) awaitAnswer(route string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		r.eventually(route+" says "+part, func() bool { return strings.Contains(r.request(http.MethodGet, route), part) })
	}
}

func TestRoutes(t *testing.T) {
	r := newRig(t, serveHTTP)
	r.start()
	r.awaitAnswer("/healthz", "200 ok")
	r.awaitAnswer("/metrics", "otstream_ready 0")
	r.awaitAnswer("/readyz", "503 The fleet waits for rows on both", ". Publish the training data", " --brokers "+r.cfg.Brokers[0])
	r.awaitAnswer("/readyz?verbose", "503 The fleet waits for rows on both", "\nwarming up: ")
	if answer := r.request(http.MethodPost, "/readyz"); !strings.HasPrefix(answer, "405") {
		t.Errorf("a POST got %s", answer)
	}
	withNaN, _ := r.messageWithNaN()
	r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: []byte("hello world")}, kafkaio.Record{Value: withNaN})
	r.sendTarget(600)
	r.sendSource(16, 32)
	r.awaitAnswer("/readyz", "200 ready\n")
	r.awaitAnswer("/readyz?verbose", "200 The fleet ", "\nready\n")
	r.awaitAnswer("/metrics",
		"otstream_rows_in_total 517", "otstream_rows_out_total 516", `otstream_rows_dead_total{cause="value"} 1`,
		`otstream_dead_letters_total{cause="undecodable"} 1`, `otstream_lag_messages{partition="3"} 0`, "otstream_refitter 1", "otstream_ready 1",
		"otstream_rows_learned_total 516", "otstream_model_info{version=", "otstream_model_age_seconds", `otstream_drift{stage="after"}`)
}

func TestTheDocsAlertsAndDashboardNameRealMetrics(t *testing.T) {
	r := newRig(t)
	m := newMetrics()
	store := must(cluster.OpenStore(t.Context(), r.client, r.cfg.Topics.State))
	m.watch(store)
	m.watchHealth(newHealth())
	m.watchOutput(&r.cfg, store)
	m.watchLabels(&r.cfg, store)
	newWorkerKeys(&r.cfg, store, nil, m, r.log)
	descriptions := make(chan *prometheus.Desc, 1000)
	m.registry.Describe(descriptions)
	close(descriptions)
	names := func(text string) []string {
		return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`otstream_\w+`).FindAllString(text, -1))))
	}
	var all strings.Builder
	for d := range descriptions {
		fmt.Fprintln(&all, d)
	}
	exported := names(all.String())
	if documented := names(string(must(os.ReadFile("../docs/metrics.md")))); !slices.Equal(documented, exported) {
		t.Errorf("documented %v, exported %v", documented, exported)
	}
	for _, file := range []string{"../examples/alerts.yml", "../examples/dashboard.json"} {
		for _, name := range names(string(must(os.ReadFile(file)))) {
			if !slices.Contains(exported, strings.TrimSuffix(name, "_bucket")) {
				t.Errorf("%s uses %s", file, name)
			}
		}
	}
}
