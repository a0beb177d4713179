package kafkaio

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

// identity is a self-signed certificate for 127.0.0.1, and its own authority.
type identity struct {
	certFile, keyFile string
	pair              tls.Certificate
	pool              *x509.CertPool
}

func newIdentity(t *testing.T) identity {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(time.Hour),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	dir := t.TempDir()
	id := identity{certFile: filepath.Join(dir, "cert.pem"), keyFile: filepath.Join(dir, "key.pem"), pool: x509.NewCertPool()}
	must(t, os.WriteFile(id.certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	must(t, os.WriteFile(id.keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	id.pair, err = tls.LoadX509KeyPair(id.certFile, id.keyFile)
	must(t, err)
	id.pool.AddCert(id.pair.Leaf)
	return id
}

// work does everything that a worker does, on a topic and group of one name.
func work(t *testing.T, o Options, name string) error {
	ctx := t.Context()
	c, err := Dial(ctx, o)
	if err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.Ensure(ctx, TopicSpec{Name: name}); err != nil {
		return err
	}
	if err := c.Publish(ctx, name, 0, []Record{{}}); err != nil {
		return err
	}
	if _, err := c.Cursor(name, 0, Earliest).Fetch(ctx, 0); err != nil {
		return err
	}
	g, err := c.Join(GroupOptions{Group: name, Topic: name})
	must(t, err)
	defer g.Close()
	gen, err := g.Next(ctx)
	if err != nil {
		return err
	}
	return gen.Commit(ctx, 0, Position{1, NoEpoch})
}

// attempt is a client's settings and the words of its error, or "" if it works.
type attempt struct {
	Security
	cause string
}

func (a attempt) check(t *testing.T, brokers []string, name string) {
	t.Helper()
	err := work(t, Options{Brokers: brokers, Security: a.Security}, name)
	if a.cause == "" && err != nil || a.cause != "" && !says(err, a.cause) {
		t.Errorf("%v: got %v, want %q", a.Security, err, a.cause)
	}
	if a.Password != "" && strings.Contains(fmt.Sprintf("%v %+v", err, a.Security), a.Password) {
		t.Errorf("the password shows in %v or %+v", err, a.Security)
	}
}

func TestSecurityModes(t *testing.T) {
	t.Parallel()
	server, client, stranger := newIdentity(t), newIdentity(t), newIdentity(t)
	ca, certs := server.certFile, []tls.Certificate{server.pair}
	login := func(mechanism, password string) Security {
		return Security{Mechanism: mechanism, Username: "ann", Password: password}
	}
	type mode struct {
		broker   []kfake.Opt
		attempts []attempt
	}
	modes := map[string]mode{
		"none": {nil, []attempt{
			{Security{}, ""},
			{Security{TLS: true}, "does not use TLS"},
			{login("plain", "sesame"), "does not use SASL"},
		}},
		"tls": {[]kfake.Opt{kfake.TLS(&tls.Config{Certificates: certs})}, []attempt{
			{Security{CAFile: ca}, ""},
			{Security{CAFile: stranger.certFile}, "certificate is not trusted"},
			{Security{TLS: true}, "certificate is not trusted"},
			{Security{}, "expects TLS"},
		}},
		"mutual tls": {[]kfake.Opt{kfake.TLS(&tls.Config{Certificates: certs, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: client.pool})}, []attempt{
			{Security{CAFile: ca, CertFile: client.certFile, KeyFile: client.keyFile}, ""},
			{Security{CAFile: ca, CertFile: stranger.certFile, KeyFile: stranger.keyFile}, "client certificate"},
			{Security{CAFile: ca}, "client certificate"},
		}},
	}
	for _, m := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		modes[m] = mode{[]kfake.Opt{kfake.EnableSASL(), kfake.Superuser(m, "ann", "sesame")}, []attempt{
			{login(m, "sesame"), ""},
			{login(m, "barley"), "refused the SASL username or password"},
			{Security{}, "expects SASL"},
		}}
	}
	for name, m := range modes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			brokers := kafkatest.Embedded(t, m.broker...).Brokers()
			for _, a := range m.attempts {
				a.check(t, brokers, "topic")
			}
		})
	}
}

func TestBadSecuritySettings(t *testing.T) {
	t.Parallel()
	id, other := newIdentity(t), newIdentity(t)
	brokers := kafkatest.Embedded(t).Brokers()
	for _, a := range []attempt{
		{Security{CAFile: id.certFile + ".missing"}, "tls.ca_file"},
		{Security{CAFile: id.keyFile}, "no PEM certificate"},
		{Security{CertFile: id.certFile}, "needs both"},
		{Security{CertFile: id.certFile, KeyFile: other.keyFile}, "does not match"},
		{Security{Username: "ann"}, "sasl.mechanism is not"},
		{Security{Mechanism: "gssapi"}, "is not plain"},
		{Security{Mechanism: "plain", Username: "ann"}, "OTSTREAM_SASL_PASSWORD"},
		{Security{Mechanism: "scram-sha-256", Username: "ann", Password: "sesame\x07"}, "SCRAM forbids"},
	} {
		a.check(t, brokers, "topic")
	}
}
