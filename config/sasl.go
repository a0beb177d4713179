package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"
)

func (c *Config) saslSettings(s *pflag.FlagSet) {
	text := func(p *string, key, help string) { s.StringVar(p, key, *p, help) }
	o := &c.OAuth
	text(&c.SASL.Mechanism, "sasl.mechanism", "plain, scram-sha-256, scram-sha-512 or oauthbearer; no SASL if empty")
	text(&c.SASL.Username, "sasl.username", "the SASL user")
	text(&c.SASL.Password, "sasl.password", "the SASL password; taken from the environment only")
	text(&c.SASL.PasswordFile, "sasl.password_file", "a file that holds the SASL password")
	text(&o.TokenURL, "sasl.token_url", "for oauthbearer, the endpoint that gives tokens for client credentials")
	text(&o.ClientID, "sasl.client_id", "the client's id at that endpoint")
	text(&o.ClientSecret, "sasl.client_secret", "the client's secret; taken from the environment only")
	text(&o.ClientSecretFile, "sasl.client_secret_file", "a file that holds the client's secret, read for each token")
	s.StringSliceVar(&o.Scopes, "sasl.scopes", o.Scopes, "the scopes to ask that endpoint for")
	text(&o.TokenFile, "sasl.token_file", "for oauthbearer, a file that holds the token, read for each connection")
	text(&o.TokenCommand, "sasl.token_command", "for oauthbearer, a command that prints a token; it is split into words as by a shell, and run without one")
	s.StringSliceVar(&o.Extensions, "sasl.extensions", o.Extensions, "SASL extensions to send with the token, each as name=value")
}

func (c Config) checkSASL(fs *faults) {
	s, o := c.SASL, c.OAuth
	mechanism := strings.ToLower(s.Mechanism)
	if mechanism == "oauthbearer" {
		fs.require(s.Username+s.Password+s.PasswordFile == "", "sasl.mechanism", "oauthbearer takes a token, and no sasl.username or password")
		o.check(fs)
		return
	}
	fs.require(!o.hasClient() && o.TokenURL+o.TokenFile+o.TokenCommand == "" && len(o.Extensions) == 0,
		"sasl.mechanism", "must be oauthbearer for the settings of a token to be used")
	if mechanism == "" {
		fs.require(s.Username == "", "sasl.mechanism", "is needed with sasl.username")
		return
	}
	fs.oneOf("sasl.mechanism", mechanism, "plain", "scram-sha-256", "scram-sha-512", "oauthbearer")
	fs.require(s.Username != "", "sasl.username", "is needed with sasl.mechanism")
	fs.require((s.Password == "") != (s.PasswordFile == ""), "sasl.password_file", "set either this or OTSTREAM_SASL_PASSWORD")
}

func (o OAuth) hasClient() bool {
	return o.ClientID+o.ClientSecret+o.ClientSecretFile != "" || len(o.Scopes) > 0
}

// extensionPattern is the syntax of RFC 7628, section 3.1, without its line breaks.
var extensionPattern = regexp.MustCompile(`^[A-Za-z]+=[ -~]+$`)

// check quotes no value, since any may hold a secret.
func (o OAuth) check(fs *faults) {
	sources := slices.DeleteFunc([]string{o.TokenURL, o.TokenFile, o.TokenCommand}, func(s string) bool { return s == "" })
	fs.require(len(sources) == 1, "sasl.mechanism", "oauthbearer needs exactly one of sasl.token_url, sasl.token_file and sasl.token_command")
	if o.TokenURL == "" {
		fs.require(!o.hasClient(), "sasl.token_url", "is needed with a client's id, secret or scopes")
	} else {
		u, err := url.Parse(o.TokenURL)
		fs.require(err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "", "sasl.token_url", "is not of the form https://host/path")
		fs.require(o.ClientID != "", "sasl.client_id", "is needed with sasl.token_url")
		fs.require((o.ClientSecret == "") != (o.ClientSecretFile == ""), "sasl.client_secret_file", "set either this or OTSTREAM_SASL_CLIENT_SECRET")
	}
	_, err := shellquote.Split(o.TokenCommand)
	fs.require(err == nil, "sasl.token_command", "has a quote or an escape that does not end")
	for i, extension := range o.Extensions {
		fs.require(extensionPattern.MatchString(extension) && !strings.HasPrefix(extension, "auth="),
			"sasl.extensions", "item %d is not name=value, with a name of letters other than auth and a value in ASCII", i+1)
	}
}
