package kafkaio

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	// tokenTimeout leaves time for a cloud's command-line tool to start on a busy machine.
	tokenTimeout = 30 * time.Second
	// maxToken is the most that brokers take in a SASL message by default, in bytes.
	maxToken = 512 << 10
)

// OAuth says where the tokens of OAUTHBEARER come from: TokenURL, TokenFile or TokenCommand.
type OAuth struct {
	TokenURL, ClientID string
	ClientSecret       string `json:"-"`
	ClientSecretFile   string
	Scopes             []string
	TokenFile          string
	TokenCommand       []string // a program and its arguments
	Extensions         []string // name=value
}

type token struct {
	value   string
	asked   time.Time // when its source was asked for it
	expires time.Time // zero if unknown
}

func (t token) expired() bool { return !t.expires.IsZero() && time.Now().After(t.expires) }

// tokenSyntax is that of RFC 6750, section 2.1.
var tokenSyntax = regexp.MustCompile(`^[A-Za-z0-9._~+/-]+=*$`)

// fetch gets a token that has not expired. Its errors quote nothing that may hold one.
func (o OAuth) fetch(ctx context.Context) (t token, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, tokenTimeout, fmt.Errorf("it took over %s", tokenTimeout))
	defer cancel()
	t.asked = time.Now()
	var key string
	switch {
	case o.TokenURL != "":
		key = "sasl.token_url"
		t.value, t.expires, err = o.request(ctx)
	case len(o.TokenCommand) > 0:
		key = "sasl.token_command"
		t.value, err = o.run(ctx)
	default:
		key = "sasl.token_file"
		t.value, err = readTrimmed(o.TokenFile)
	}
	t.expires = cmp.Or(t.expires, claimedExpiry(t.value))
	switch {
	case err != nil:
		return token{}, fmt.Errorf("%s: %w", key, err)
	case !tokenSyntax.MatchString(t.value):
		return token{}, fmt.Errorf("%s: its %d bytes are not a bearer token (it must give the token and nothing else)", key, len(t.value))
	case t.expired():
		return token{}, fmt.Errorf("%s: its token expired at %s, by this machine's clock", key, t.expires.UTC().Format(time.RFC3339))
	}
	return t, nil
}

func readTrimmed(path string) (string, error) {
	text, err := os.ReadFile(path)
	return strings.TrimSpace(string(text)), err
}

// claimedExpiry returns the exp of a JWT, or zero. The broker verifies the token.
func claimedExpiry(value string) time.Time {
	parts := strings.Split(value, ".")
	if len(parts) < 3 {
		return time.Time{}
	}
	var claims struct{ Exp float64 }
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Exp <= 0 {
		return time.Time{}
	}
	const latest = 1 << 40 // seconds; later ones might overflow
	return time.UnixMilli(int64(min(claims.Exp, latest) * 1000))
}

// Requests for tokens are too far apart to share a connection.
var tokenClient = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}

// request uses the client credentials grant (RFC 6749, section 4.4).
func (o OAuth) request(ctx context.Context) (value string, expires time.Time, err error) {
	grant := clientcredentials.Config{TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: o.ClientSecret, Scopes: o.Scopes}
	if o.ClientSecretFile != "" {
		if grant.ClientSecret, err = readTrimmed(o.ClientSecretFile); err != nil {
			return "", expires, fmt.Errorf("read sasl.client_secret_file: %w", err)
		}
	}
	// The library can try both places itself, but then reports only the second failure, which
	// would turn a passing fault of an endpoint that wants the header into a refusal.
	ctx = context.WithValue(ctx, oauth2.HTTPClient, tokenClient)
	for _, grant.AuthStyle = range []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams} {
		var t *oauth2.Token
		if t, err = grant.Token(ctx); err == nil {
			return t.AccessToken, t.Expiry, nil
		}
		if err = endpointFault(err); !errors.As(err, new(permanent)) {
			break
		}
	}
	return "", expires, err
}

// endpointFault words a failed request without its address or the response's
// body, either of which may hold a secret. A refusal is permanent.
func endpointFault(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// Not wrapped: a certificate's fault would be taken for a broker's.
		return errors.New("the endpoint cannot be reached: " + failed.Err.Error())
	}
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return errors.New("the endpoint's answer holds no access_token")
	}
	cause := fmt.Sprint("HTTP ", answer.Response.StatusCode)
	switch answer.ErrorCode {
	case "invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope":
		cause += ", " + answer.ErrorCode
	default:
		if answer.Response.StatusCode != http.StatusUnauthorized {
			return errors.New("the endpoint answered " + cause)
		}
	}
	return permanent{fmt.Errorf("the endpoint refused the client with %s (check sasl.client_id, its secret and sasl.scopes)", cause)}
}

// run returns what the command prints. Its arguments and its standard error may hold secrets, so errors leave them out.
func (o OAuth) run(ctx context.Context) (string, error) {
	var out tokenBuffer
	command := exec.CommandContext(ctx, o.TokenCommand[0], o.TokenCommand[1:]...)
	command.Stdout = &out
	command.WaitDelay = time.Second // for a child that it leaves holding the pipe
	if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("%s failed (run it by hand to see its messages): %w", o.TokenCommand[0], cmp.Or(context.Cause(ctx), err))
	}
	return strings.TrimSpace(string(out)), nil
}

// A tokenBuffer takes up to maxToken bytes.
type tokenBuffer []byte

func (b *tokenBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > maxToken {
		return 0, fmt.Errorf("it printed over %d bytes", maxToken)
	}
	*b = append(*b, p...)
	return len(p), nil
}
