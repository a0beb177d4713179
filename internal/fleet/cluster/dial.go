// Package cluster is a fleet's place in Kafka: the connection, its topics, the
// state topic that every worker follows, and the archive of models.
package cluster

import (
	"context"
	"fmt"
	"os"
	"strings"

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
	return kafkaio.Dial(ctx, kafkaio.Options{Brokers: cfg.Brokers, Log: log, Security: kafkaio.Security{
		TLS: cfg.TLS.Enabled, CAFile: cfg.TLS.CAFile, CertFile: cfg.TLS.CertFile, KeyFile: cfg.TLS.KeyFile,
		Mechanism: strings.ToLower(cfg.SASL.Mechanism), Username: cfg.SASL.Username, Password: password,
	}})
}
