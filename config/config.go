// Package config holds every setting of otstream: its key, type, default and
// validation. A YAML file is overridden by the environment, and both by flags.
package config

import (
	"cmp"
	"time"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/minibatch"
)

// Config is the settings of a worker. Start from [Default] or [Load]; [Keys]
// describes each field. Later releases may add fields.
type Config struct {
	Brokers        []string
	Name           string
	Group          string
	From           string
	Delivery       string
	SessionTimeout time.Duration
	HTTP           string

	Label    string
	Response string
	ID       string
	Labels   LabelSettings
	Bag      string
	BagGap   int
	BagWait  time.Duration
	Features Features

	By   string
	Keys KeySettings

	Model   string
	MapOnly bool

	MaxMove  float64
	KeepRaw  bool
	Annotate bool

	Warmup           string
	WarmupRows       int
	WarmupTimeout    time.Duration
	RefitRows        int
	RefitInterval    time.Duration
	RefitRate        float64
	MaxStaleness     int
	StalenessTimeout time.Duration
	ModelRetention   time.Duration

	Learn    minibatch.Settings
	Topics   Topics
	Messages Messages
	Registry Registry
	Limits   codec.Limits
	TLS      TLS
	SASL     SASL
	OAuth    OAuth
	Embedded Embedded
	Log      Log

	// stalenessGiven says that Load found MaxStaleness given.
	stalenessGiven bool
}

// StalenessGiven reports whether max_staleness was set, or differs from its default. The learner then takes in a steady source too.
func (c Config) StalenessGiven() bool {
	return c.stalenessGiven || c.MaxStaleness != Default().MaxStaleness
}

// KeysLiftStaleness reports whether a worker maps a backlog without waiting for refits, as
// it does with By, where the shared map only serves new keys. Setting max_staleness keeps the bound.
func (c Config) KeysLiftStaleness() bool {
	return c.By != "" && (c.MaxStaleness == 0 || !c.StalenessGiven())
}

// Outcome names the column that downstream models predict: the label or the response. It may be empty.
func (c Config) Outcome() string { return cmp.Or(c.Label, c.Response) }

// Selection says which columns may be features.
func (c Config) Selection() codec.Selection {
	return codec.Selection{Features: c.Features.Names, Ignore: c.Features.Ignore, Label: c.Outcome(), Bag: c.Bag, By: c.By, ID: c.ID}
}

// Features says which columns are mapped, and what happens to rows with gaps.
type Features struct {
	Names   []string
	Ignore  []string
	Missing string
	// MissingValues are the markers that stand for a missing value.
	MissingValues []string
}

// KeySettings bound the maps that are kept for each value of By.
type KeySettings struct {
	Max, MaxBytes int
	// Sleep is how long a key may send nothing before it leaves memory, and Retention before it is forgotten.
	Sleep, Retention time.Duration
	Barycentric      bool
}

// Topics names the topics and says how missing ones are created. [Load] derives
// each empty name from the fleet's.
type Topics struct {
	Source, Target, Mapped, Dead, State, Models, Keys, Labels string

	Partitions      int
	Replicas        int
	MaxMessageBytes int
	MaxStateBytes   int
}

// TLS secures the connections to the brokers.
type TLS struct {
	Enabled                   bool
	CAFile, CertFile, KeyFile string
}

// SASL authenticates to the brokers.
type SASL struct {
	Mechanism, Username, Password, PasswordFile string
}

// OAuth holds the keys under sasl that only the mechanism oauthbearer has.
type OAuth struct {
	TokenURL, ClientID, ClientSecret, ClientSecretFile string
	Scopes                                             []string
	TokenFile, TokenCommand                            string
	// Extensions are of the form name=value.
	Extensions []string
}

// Embedded sets up the broker that a worker without brokers starts.
type Embedded struct {
	Listen, Dir string
	// Retention is how long a topic keeps a record, unless it is compacted or sets its own retention.ms. Zero is for ever.
	Retention time.Duration
}

// Log sets what is logged, and how.
type Log struct {
	Level, Format string
}

// Default returns the settings that apply when nothing is set.
func Default() Config {
	return Config{
		Name:             "otstream",
		From:             "earliest",
		Delivery:         "at_least_once",
		SessionTimeout:   10 * time.Second,
		Labels:           defaultLabels(),
		Messages:         defaultMessages(),
		BagGap:           256,
		BagWait:          30 * time.Second,
		Features:         Features{Missing: "dead"},
		Keys:             KeySettings{Max: 1_000_000, MaxBytes: 512 << 20, Sleep: time.Hour, Retention: 30 * 24 * time.Hour, Barycentric: true},
		Warmup:           "wait",
		WarmupRows:       1024,
		WarmupTimeout:    10 * time.Second,
		RefitRows:        512,
		RefitInterval:    5 * time.Second,
		RefitRate:        1,
		MaxStaleness:     512,
		StalenessTimeout: 30 * time.Second,
		ModelRetention:   24 * time.Hour,
		Learn:            minibatch.Defaults(),
		Topics:           Topics{Partitions: 4, MaxMessageBytes: 16 << 20, MaxStateBytes: 64 << 20},
		Limits:           codec.DefaultLimits(),
		Embedded:         Embedded{Listen: "127.0.0.1:9092"},
		Log:              Log{Level: "info", Format: "console"},
	}
}

// Resolved returns c with the group and each empty topic name derived from Name, and Learn.Response from Response.
func (c Config) Resolved() Config {
	c.Learn.Response = c.Response != ""
	if c.Group == "" {
		c.Group = c.Name
	}
	for _, t := range c.topicNames() {
		if *t.name == "" {
			*t.name = c.Name + "." + t.role
		}
	}
	return c
}

type topicName struct {
	role string
	name *string
}

func (c *Config) topicNames() []topicName {
	t := &c.Topics
	return []topicName{
		{"source", &t.Source}, {"target", &t.Target}, {"mapped", &t.Mapped},
		{"dead", &t.Dead}, {"state", &t.State}, {"models", &t.Models}, {"keys", &t.Keys}, {"labels", &t.Labels},
	}
}
