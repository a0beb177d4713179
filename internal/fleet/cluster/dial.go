// Package cluster is a fleet's place in Kafka: the connection, its topics, the
// state topic that every worker follows, and the archive of models.
//
// # Values in parts
//
// A state value or a model that does not fit a message is written in parts, as parts.go lays out. The digest is the first
// 32 hex digits of the whole value's SHA-256, and testdata/parts.json is the fixture.
//
// If a zombie's parts land on those of the value in force, the key's owner writes that again. A model has slot 0, and its
// parts are deleted with it. If its writer died before the manifest, they are deleted once they are older than both a day
// and model_retention. A writer gives up after 12 hours.
//
// # The catalogue of models
//
// The key all/catalogue of the models topic lists the models that the records before offset next leave. The same key of
// the state topic has its offset.
//
//	{"format":1,"topic_id":"...","next":1200,"models":{"c1271b12c3ca71bf":{"offset":7,"time":"2026-01-02T12:00:00Z","bytes":137000}}}
//
// A reader goes on from next, and so sees what any release has written or deleted since. It reads the whole topic instead
// if the catalogue is missing or has another format or topic id, if a model's parts lie on both sides of next, or if
// compaction has removed a later record, which may have been a tombstone.
//
// The refitter looks once a minute. It writes a catalogue when the models since the last have 2 MiB and ten times its
// size, or when the last is an hour old and out of date.
package cluster

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/kballard/go-shellquote"
	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// Dial connects to the brokers that the settings name.
func Dial(ctx context.Context, cfg config.Config, log *zap.Logger) (*kafkaio.Client, error) {
	if len(cfg.Brokers) == 0 {
		return nil, fmt.Errorf("%w: no brokers are set (give --brokers HOST:PORT)", config.ErrInvalid)
	}
	password := cfg.SASL.Password
	if cfg.SASL.PasswordFile != "" {
		text, err := os.ReadFile(cfg.SASL.PasswordFile)
		if err != nil {
			return nil, fmt.Errorf("%w: sasl.password_file: %w", config.ErrInvalid, err)
		}
		password = strings.TrimRight(string(text), "\r\n")
	}
	o := cfg.OAuth
	command, err := shellquote.Split(o.TokenCommand)
	if err != nil {
		return nil, fmt.Errorf("%w: sasl.token_command: %w", config.ErrInvalid, err)
	}
	return kafkaio.Dial(ctx, kafkaio.Options{Brokers: cfg.Brokers, Log: log, MessageBytes: cfg.Limits.MessageBytes, Security: kafkaio.Security{
		TLS: cfg.TLS.Enabled, CAFile: cfg.TLS.CAFile, CertFile: cfg.TLS.CertFile, KeyFile: cfg.TLS.KeyFile,
		Mechanism: strings.ToLower(cfg.SASL.Mechanism), Username: cfg.SASL.Username, Password: password,
		OAuth: kafkaio.OAuth{
			TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: o.ClientSecret, ClientSecretFile: o.ClientSecretFile, Scopes: o.Scopes,
			TokenFile: o.TokenFile, TokenCommand: command, Extensions: o.Extensions,
		},
	}})
}
