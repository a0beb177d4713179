// Package cluster is a fleet's place in Kafka: the connection, its topics, the
// state topic that every worker follows, and the archive of models.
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
