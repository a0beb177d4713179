package config

import (
	"net/url"
	"strings"

	"github.com/spf13/pflag"
)

// Messages says how to read the messages that are not Arrow.
type Messages struct {
	Format string
}

// Registry locates the schema registry, for messages in Confluent's framing.
type Registry struct {
	URL                              string
	Username, Password, PasswordFile string
	Token, TokenFile                 string
	CAFile                           string
}

func defaultMessages() Messages { return Messages{Format: "arrow"} }

func (c *Config) messageSettings(s *pflag.FlagSet) {
	r := &c.Registry
	s.StringVar(&c.Messages.Format, "messages.format", c.Messages.Format, "the format of messages that are not Arrow, and of those that produce writes: arrow (none), json or avro")
	s.StringVar(&r.URL, "registry.url", r.URL, "the schema registry, for messages in Confluent's framing; commas separate addresses to try in turn")
	s.StringVar(&r.Username, "registry.username", r.Username, "the user, for basic authentication")
	s.StringVar(&r.Password, "registry.password", r.Password, "that user's password; taken from the environment only")
	s.StringVar(&r.PasswordFile, "registry.password_file", r.PasswordFile, "a file that holds the password, read for each request")
	s.StringVar(&r.Token, "registry.token", r.Token, "a bearer token; taken from the environment only")
	s.StringVar(&r.TokenFile, "registry.token_file", r.TokenFile, "a file that holds the token, read for each request")
	s.StringVar(&r.CAFile, "registry.ca_file", r.CAFile, "PEM file of the authorities to trust for the registry; the system's if empty")
}

func (c Config) checkMessages(fs *faults) {
	r := c.Registry
	fs.oneOf("messages.format", c.Messages.Format, "arrow", "json", "avro")
	if r.URL == "" {
		fs.require(c.Messages.Format != "avro", "registry.url", "is needed with the format avro, whose messages only name their schema")
		return
	}
	for address := range strings.SplitSeq(r.URL, ",") {
		// The address is not quoted, since it may hold a password.
		u, err := url.Parse(address)
		fs.require(err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "", "registry.url", "is not of the form https://host:port")
	}
	fs.require(r.Username != "" || r.Password+r.PasswordFile == "", "registry.username", "is needed with a password")
	fs.require(r.Username == "" || (r.Password == "") != (r.PasswordFile == ""), "registry.password_file", "set either this or OTSTREAM_REGISTRY_PASSWORD")
	fs.require(r.Token == "" || r.TokenFile == "", "registry.token_file", "cannot go with OTSTREAM_REGISTRY_TOKEN")
	fs.require(r.Username == "" || r.Token+r.TokenFile == "", "registry.username", "cannot go with a token")
}
