package kafkaio

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

// secret starts every token and secret of an issuer, so that a leak can be found.
const secret = "sesame"

// An issuer is a token endpoint, and a broker that accepts its last token.
type issuer struct {
	*httptest.Server
	broker  *kafkatest.Broker
	life    atomic.Int32 // of new tokens, in seconds; unknown if zero
	status  atomic.Int32 // of the endpoint, if it fails
	issued  atomic.Int32
	refuses atomic.Bool // the broker, whatever the token
	valid   sync.Map
	message atomic.Value // the last that the broker got
}

func newIssuer(t *testing.T) *issuer {
	i := &issuer{broker: kafkatest.Embedded(t)}
	i.Server = httptest.NewServer(i)
	t.Cleanup(i.Close)
	i.broker.ControlKey(int16(kmsg.SASLHandshake), func(r kmsg.Request) (kmsg.Response, error, bool) {
		i.broker.KeepControl()
		return r.ResponseKind(), nil, true
	})
	i.broker.ControlKey(int16(kmsg.SASLAuthenticate), func(r kmsg.Request) (kmsg.Response, error, bool) {
		i.broker.KeepControl()
		message, response := string(r.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes), r.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		i.message.Store(message)
		token := strings.TrimPrefix(strings.Split(message, "\x01")[1], "auth=Bearer ")
		if _, ok := i.valid.Load(token); !ok || i.refuses.Load() {
			response.ErrorCode, response.ErrorMessage = int16(kafka.SASLAuthenticationFailed), new("no such token as "+token)
		}
		return response, nil, true
	})
	return i
}

func (i *issuer) issue() string {
	token := secret + rand.Text()
	i.valid.Store(token, true)
	i.issued.Add(1)
	return token
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	id, password, _ := r.BasicAuth()
	if r.URL.Path == "/form" {
		id, password = r.FormValue("client_id"), r.FormValue("client_secret")
	}
	switch status := int(i.status.Load()); {
	case id != "ann" || password != secret || r.FormValue("scope") != "read write":
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, password)
	case status != 0:
		http.Error(w, password, status)
	default:
		fmt.Fprintf(w, `{"access_token": %q, "expires_in": %d}`, i.issue(), i.life.Load())
	}
}

func (i *issuer) client() OAuth {
	return OAuth{TokenURL: i.URL + "?" + secret, ClientID: "ann", ClientSecret: secret, Scopes: []string{"read", "write"}}
}

// setUp also checks, at the end, that no secret was logged.
func (i *issuer) setUp(t *testing.T, o OAuth) (*fixture, *observer.ObservedLogs) {
	core, logs := observer.New(zap.DebugLevel)
	t.Cleanup(func() {
		for _, entry := range logs.All() {
			if text := fmt.Sprint(entry.Message, entry.ContextMap()); strings.Contains(text, secret) {
				t.Errorf("the log has %s", text)
			}
		}
	})
	return setUpWith(t, Options{Brokers: i.broker.Brokers(), Security: bearing(o), Log: zap.New(core)}, TopicSpec{}), logs
}

func bearing(o OAuth) Security { return Security{Mechanism: "oauthbearer", OAuth: o} }

func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(path, []byte(text+"\n"), 0o600))
	return path
}

func TestSourcesOfTokens(t *testing.T) {
	t.Parallel()
	i := newIssuer(t)
	client := func(change func(*OAuth)) OAuth {
		o := i.client()
		change(&o)
		return o
	}
	untrusted := httptest.NewUnstartedServer(i)
	untrusted.Config.ErrorLog = zap.NewStdLog(zap.NewNop())
	untrusted.StartTLS()
	defer untrusted.Close()
	for _, c := range []struct {
		OAuth
		cause string
	}{
		{i.client(), ""},
		{client(func(o *OAuth) { o.TokenURL = i.URL + "/form" }), ""},
		{client(func(o *OAuth) { o.ClientSecret, o.ClientSecretFile = "", fileOf(t, secret) }), ""},
		{client(func(o *OAuth) { o.ClientSecret += "!" }), "sasl.token_url: the endpoint refused the client with HTTP 400, invalid_client"},
		{client(func(o *OAuth) { o.TokenURL = untrusted.URL + "?" + secret }), "sasl.token_url: the endpoint cannot be reached: tls"},
		{OAuth{TokenFile: fileOf(t, i.issue())}, ""},
		{OAuth{TokenFile: fileOf(t, secret)}, "refused the SASL token (no such token as"},
		{OAuth{TokenFile: fileOf(t, "Bearer "+secret)}, "not a bearer token"},
		{OAuth{TokenFile: fileOf(t, "")}, "not a bearer token"},
		{OAuth{TokenFile: fileOf(t, kafkatest.Token("ann", -time.Second))}, "sasl.token_file: its token expired"},
		{OAuth{TokenCommand: []string{"echo", i.issue()}}, ""},
		{OAuth{TokenCommand: []string{"sh", "-c", "echo " + secret + " | tee /dev/stderr; exit 3"}}, "exit status 3"},
		{OAuth{TokenCommand: []string{"yes", secret}}, "sasl.token_command: yes failed"},
	} {
		s := bearing(c.OAuth)
		err := work(t, Options{Brokers: i.broker.Brokers(), Security: s}, kafkatest.Name(t))
		if (err == nil) != (c.cause == "") || err != nil && !says(err, c.cause) || strings.Contains(fmt.Sprintf("%v %+v", err, s), secret) {
			t.Errorf("got %v, want %q and no secret", err, c.cause)
		}
	}
}

func TestATokenIsSharedByConnectionsAndSentWithExtensions(t *testing.T) {
	t.Parallel()
	i := newIssuer(t)
	o := i.client()
	o.Extensions = []string{"logicalCluster=lkc-1", "identityPoolId=pool-2"}
	f, _ := i.setUp(t, o)
	must(t, f.reconnect())
	if message := i.message.Load().(string); i.issued.Load() != 1 || !strings.HasSuffix(message, "\x01logicalCluster=lkc-1\x01identityPoolId=pool-2\x01\x01") {
		t.Errorf("%d tokens, and the message %q", i.issued.Load(), message)
	}
}

func TestATokenFileIsReadAfresh(t *testing.T) {
	t.Parallel()
	i := newIssuer(t)
	path := fileOf(t, i.issue())
	f, _ := i.setUp(t, OAuth{TokenFile: path})
	i.valid.Clear()
	must(t, os.Rename(fileOf(t, i.issue()), path))
	must(t, f.reconnect())
}

func TestARefusedTokenIsReplacedOnce(t *testing.T) {
	t.Parallel()
	i := newIssuer(t)
	f, _ := i.setUp(t, i.client())
	i.valid.Clear()
	must(t, f.reconnect())
	i.refuses.Store(true)
	if err := f.reconnect(); !says(err, "refused the SASL token") {
		t.Errorf("got %v", err)
	}
}

func TestCallsWaitForATokenEndpointThatIsDownButNotForOneThatRefuses(t *testing.T) {
	t.Parallel()
	for status, cause := range map[int32]string{http.StatusServiceUnavailable: "", http.StatusUnauthorized: "refused the client"} {
		i := newIssuer(t)
		i.life.Store(1)
		f, logs := i.setUp(t, i.client())
		i.status.Store(status)
		f.await("a warning, and the token's end", func() bool {
			_, err := f.sasl.mechanism.(*bearer).current(f.ctx)
			return err != nil && logs.FilterMessageSnippet("could not renew").Len() > 0
		})
		if cause == "" {
			i.life.Store(3600)
			i.status.Store(0) // the next renewal is still a pause away
		}
		if err := f.reconnect(); (err == nil) != (cause == "") || err != nil && !says(err, cause) {
			t.Errorf("after HTTP %d: got %v, want %q", status, err, cause)
		}
	}
}

func TestCallsWaitForATokenCommandThatFails(t *testing.T) {
	t.Parallel()
	i := newIssuer(t)
	path := fileOf(t, i.issue())
	f, logs := i.setUp(t, OAuth{TokenCommand: []string{"cat", path}})
	must(t, os.Remove(path))
	i.valid.Clear() // as when a token of unknown life expires
	done := make(chan error, 1)
	go func() { done <- f.reconnect() }()
	f.await("a warning", func() bool { return logs.FilterMessageSnippet("could not renew").Len() > 0 })
	must(t, os.Rename(fileOf(t, i.issue()), path))
	must(t, <-done)
}

func TestTokensOnApacheKafka(t *testing.T) {
	t.Parallel()
	brokers := kafkatest.Expiring(t)
	token := func(value string) Security {
		return bearing(OAuth{TokenFile: fileOf(t, value), Extensions: []string{"logicalCluster=lkc-1", "identityPoolId=pool-2"}})
	}
	for _, a := range []attempt{
		{token(kafkatest.Token("admin", time.Hour)), ""},
		{token(kafkatest.Token("stranger", time.Hour)), "permission denied"},
		{token(kafkatest.Token("", time.Hour)), `refused the SASL token ({"status":"invalid_token"})`},
	} {
		a.check(t, brokers, kafkatest.Name(t))
	}
}
