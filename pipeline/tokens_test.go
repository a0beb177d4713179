package pipeline

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

func TestTokensThatExpireCauseNoRebalanceOnApacheKafka(t *testing.T) {
	brokers := kafkatest.Expiring(t)
	r := newRig(t)
	var issued atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		issued.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": %q}`, kafkatest.Token("admin", 10*time.Second))
	}))
	t.Cleanup(endpoint.Close)
	r.sendTarget(600)
	r.sendSource(16, 32)
	r.start(func(c *config.Config) {
		c.Brokers, c.SASL.Mechanism = brokers, "oauthbearer"
		c.OAuth = config.OAuth{TokenURL: endpoint.URL, ClientID: "admin", ClientSecret: "sesame"}
	})
	r.awaitRows(0)
	// Each is renewed at half its life, so the fourth comes well after the first has expired.
	r.eventually("the fourth token is issued", func() bool { return issued.Load() >= 4 })
	r.sendSource(16, 32)
	r.awaitRows(0)
	if joins := r.logs.FilterMessage("joined the group").Len(); joins != 1 {
		t.Errorf("the worker joined %d times", joins)
	}
}
