package config

import "github.com/spf13/pflag"

// Messages says how to read the messages that are not Arrow.
type Messages struct {
	Format string
}

// Registry locates the schema registry, for messages in Confluent's framing.
type Registry struct {
	URL string
}

func defaultMessages() Messages { return Messages{Format: "arrow"} }

func (c *Config) messageSettings(s *pflag.FlagSet) {
	s.StringVar(&c.Messages.Format, "messages.format", c.Messages.Format, "the format of messages that are not Arrow")
	s.StringVar(&c.Registry.URL, "registry.url", c.Registry.URL, "the schema registry's address")
}

func (c Config) checkMessages(fs *faults) {
	fs.oneOf("messages.format", c.Messages.Format, "arrow")
}
