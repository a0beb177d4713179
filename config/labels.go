package config

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// LabelSettings bound the join of late labels with the source's rows.
type LabelSettings struct {
	// Window is how many of a partition's last rows a label can still find, and how many of the last labels can wait for theirs.
	Window int
}

func defaultLabels() LabelSettings { return LabelSettings{Window: 1 << 18} }

func (c *Config) labelSettings(s *pflag.FlagSet) {
	s.StringVar(&c.ID, "id", c.ID, "the column that names each source row, by which a late label or response finds it")
	s.IntVar(&c.Labels.Window, "labels.window", c.Labels.Window, "how many of a partition's last rows a late label can still find, and how many of the last labels can wait for their rows")
}

func (c Config) checkLabels(fs *faults) {
	fs.require(c.ID == "" || !strings.EqualFold(c.ID, c.Outcome()), "id", "names the column of the label or the response")
	fs.between("labels.window", c.Labels.Window, 1, 1<<26)
}

// LateLabels reports whether a worker learns from the labels topic, if there is one. It does not if that name is another topic's.
func (c Config) LateLabels() bool {
	resolved := c.Resolved()
	taken := func(t topicName) bool { return t.role != "labels" && *t.name == resolved.Topics.Labels }
	return c.Outcome() != "" && !c.MapOnly && !slices.ContainsFunc(resolved.topicNames(), taken)
}
