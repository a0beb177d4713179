package kafkaio

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
)

// Security says how connections are encrypted and authenticated.
type Security struct {
	TLS               bool   // implied by any of the three files
	CAFile            string // PEM; empty trusts the system's authorities
	CertFile, KeyFile string // PEM, for mutual TLS
	Mechanism         string // plain, scram-sha-256, scram-sha-512, oauthbearer or empty
	Username          string
	Password          string `json:"-"`
	OAuth             OAuth
}

// String describes the settings without their secrets.
func (s Security) String() string {
	return fmt.Sprintf("tls=%t sasl=%q user=%q", s.usesTLS(), s.Mechanism, s.Username)
}

func (s Security) usesTLS() bool {
	return s.TLS || s.CAFile != "" || s.CertFile != "" || s.KeyFile != ""
}

func (s Security) tlsConfig() (*tls.Config, error) {
	if !s.usesTLS() {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CAFile != "" {
		pem, err := os.ReadFile(s.CAFile)
		if err != nil {
			return nil, fmt.Errorf("tls.ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls.ca_file: %s holds no PEM certificate", s.CAFile)
		}
	}
	if s.CertFile == "" && s.KeyFile == "" {
		return config, nil
	}
	if s.CertFile == "" || s.KeyFile == "" {
		return nil, errors.New("mutual TLS needs both tls.cert_file and tls.key_file")
	}
	// Reading the pair at each handshake lets a worker outlive its certificate.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("tls.cert_file and tls.key_file: %w", err)
		}
		return &pair, nil
	}
	_, err := config.GetClientCertificate(nil)
	return config, err
}

func (s Security) mechanism(ctx context.Context) (sasl.Mechanism, error) {
	if s.Mechanism == "" {
		if s.Username != "" {
			return nil, errors.New("sasl.username is set, but sasl.mechanism is not")
		}
		return nil, nil
	}
	var hash scram.Algorithm
	switch strings.ToLower(s.Mechanism) {
	case "oauthbearer":
		return newBearer(ctx, s.OAuth)
	case "plain":
	case "scram-sha-256":
		hash = scram.SHA256
	case "scram-sha-512":
		hash = scram.SHA512
	default:
		return nil, fmt.Errorf("sasl.mechanism: %q is not plain, scram-sha-256, scram-sha-512 or oauthbearer", s.Mechanism)
	}
	if s.Username == "" || s.Password == "" {
		return nil, errors.New("SASL needs sasl.username and a password (sasl.password_file or OTSTREAM_SASL_PASSWORD)")
	}
	if hash == nil {
		return plain.Mechanism{Username: s.Username, Password: s.Password}, nil
	}
	m, err := scram.Mechanism(hash, s.Username, s.Password)
	if err != nil {
		// The library's message quotes the password.
		return nil, errors.New("the SASL username or password has a character that SCRAM forbids")
	}
	return m, nil
}
