// Package registry is a client of Confluent's schema registry, with the frame that names a message's schema.
package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// FrameBytes start a framed message: a zero, and the schema's id as a big-endian uint32.
const FrameBytes = 5

// ID returns the id in a message's frame, if it has one.
func ID(message []byte) (id int, framed bool) {
	if len(message) < FrameBytes || message[0] != 0 {
		return 0, false
	}
	return int(binary.BigEndian.Uint32(message[1:])), true
}

// SetID changes the id in a message's frame.
func SetID(message []byte, id int) { binary.BigEndian.PutUint32(message[1:], uint32(id)) }

const (
	// MostSchemaBytes bounds a schema with all that it refers to. Confluent's registry stores none over 1 MB.
	MostSchemaBytes = 1 << 20
	// mostReferences bounds the requests for one schema.
	mostReferences = 100
	// requestTimeout is how long a registry may be silent before a request is given up.
	requestTimeout = 10 * time.Second
)

// These errors are the registry's answer about a schema. Any other says nothing of it, and is worth a retry.
var (
	ErrUnknown  = errors.New("the schema registry does not have it")
	ErrTooLarge = fmt.Errorf("it is over the limit of %d bytes, or of %d references", MostSchemaBytes, mostReferences)
)

// Options locate a registry. Files of secrets are read for each request, so they may be replaced.
type Options struct {
	// URL is one address, or several with commas between.
	URL                              string
	Username, Password, PasswordFile string
	Token, TokenFile                 string
	CAFile                           string
}

// A Client is safe for concurrent use. Its errors hold no secret.
type Client struct{ api *sr.Client }

// New returns a client, without connecting.
func New(o Options) (*Client, error) {
	// Requests are rare, so no connection is kept, and a client needs no closing.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if o.CAFile != "" {
		pem, err := os.ReadFile(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("registry.ca_file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("registry.ca_file: %s holds no PEM certificate", o.CAFile)
		}
	}
	if err := o.authorise(&http.Request{Header: http.Header{}}); err != nil {
		return nil, err
	}
	api, err := sr.NewClient(sr.URLs(strings.Split(o.URL, ",")...), sr.UserAgent("otstream"), sr.PreReq(o.authorise),
		sr.HTTPClient(&http.Client{Transport: bounded{transport}, Timeout: requestTimeout}))
	return &Client{api}, err
}

func (o Options) authorise(r *http.Request) error {
	password, err := secret(o.Password, o.PasswordFile, "registry.password_file")
	if err != nil {
		return err
	}
	token, err := secret(o.Token, o.TokenFile, "registry.token_file")
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	} else if o.Username != "" {
		r.SetBasicAuth(o.Username, password)
	}
	return err
}

func secret(value, file, key string) (string, error) {
	if file == "" {
		return value, nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", key, err)
	}
	return strings.TrimRight(string(text), "\r\n"), nil
}

// bounded cuts off a response that is longer than the largest schema, escaped.
type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, 4*MostSchemaBytes)
	}
	return response, err
}

// A Schema is one of the registry's.
type Schema struct {
	// Type is AVRO, JSON or PROTOBUF.
	Type, Text string
	// References are all that it needs, each after those that it needs itself.
	References []Reference
	// Bytes counts its text and theirs.
	Bytes int

	direct []sr.SchemaReference
}

// A Reference is a schema under the name by which another knows it.
type Reference struct{ Name, Text string }

// Schema fetches the schema with an id.
func (c *Client) Schema(ctx context.Context, id int) (Schema, error) {
	found, err := c.api.SchemaByID(ctx, id)
	// A bare 404 may come from a proxy or a wrong path, so only the registry's own code counts.
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok && answer.ErrorCode == sr.ErrSchemaNotFound.Code {
		return Schema{}, ErrUnknown
	} else if err == nil && found.Schema == "" {
		err = errors.New("the answer holds no schema (check registry.url)")
	}
	s := Schema{Type: found.Type.String(), Text: found.Schema, Bytes: len(found.Schema), direct: found.References}
	if err == nil {
		err = c.follow(ctx, &s, found.References, map[sr.SchemaReference]bool{})
	}
	return s, explain(err)
}

func (c *Client) follow(ctx context.Context, s *Schema, references []sr.SchemaReference, seen map[sr.SchemaReference]bool) error {
	if s.Bytes > MostSchemaBytes || len(seen) > mostReferences {
		return ErrTooLarge
	}
	for _, r := range references {
		if seen[r] {
			continue
		}
		found, err := c.api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), r.Subject, r.Version)
		if seen[r], s.Bytes = true, s.Bytes+len(found.Schema.Schema); err == nil {
			err = c.follow(ctx, s, found.References, seen)
		}
		if err != nil {
			return err
		}
		s.References = append(s.References, Reference{r.Name, found.Schema.Schema})
	}
	return nil
}

// Register returns the id of a schema under a subject, which gains it if it is new.
// An Avro schema's text must define all its types.
func (c *Client) Register(ctx context.Context, subject string, s Schema) (int, error) {
	schema := sr.Schema{Schema: s.Text}
	if s.Type == "JSON" {
		schema.Type, schema.References = sr.TypeJSON, s.direct
	}
	id, err := c.api.RegisterSchema(ctx, subject, schema, -1, -1)
	return id, explain(err)
}

// Check makes a request that any registry answers.
func (c *Client) Check(ctx context.Context) error {
	_, err := c.api.SupportedTypes(ctx)
	return explain(err)
}

// A refusal is an answer that stays the same until someone changes a setting or the registry.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// Refused reports whether asking again is of no use without an operator, as with wrong credentials or an incompatible schema.
func Refused(err error) bool { return errors.As(err, new(refusal)) }

// explain adds the way out. It quotes only the registry's own message, since a proxy's page may echo the request.
func explain(err error) error {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return ErrTooLarge
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return refusal{fmt.Errorf("the registry's certificate is not trusted (check registry.ca_file): %w", err)}
	case !ok:
		return err
	}
	status := answer.StatusCode
	err = fmt.Errorf("%s %s: status %d", answer.Method, answer.URL, status)
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		err = fmt.Errorf("%w: the registry refuses the credentials (check registry.username and its password, or the token)", err)
	} else if answer.ErrorCode != 0 {
		err = fmt.Errorf("%w: %.300s", err, answer.Message)
	}
	if passing := status == http.StatusRequestTimeout || status == http.StatusTooManyRequests; status/100 == 4 && !passing {
		return refusal{err}
	}
	return err
}
