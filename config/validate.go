package config

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/otstream/otstream/codec"
)

// A fault is one thing wrong with the settings.
type fault struct{ origin, key, problem string }

type faults []fault

func (fs faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		parts := slices.DeleteFunc([]string{f.origin, f.key, f.problem}, func(s string) bool { return s == "" })
		lines[i] = strings.Join(parts, ": ")
	}
	return strings.Join(lines, "\n")
}

func (faults) Unwrap() error { return ErrInvalid }

func (fs faults) err() error {
	if len(fs) == 0 {
		return nil
	}
	return fs
}

func (fs *faults) require(ok bool, key, format string, args ...any) {
	if !ok {
		*fs = append(*fs, fault{key: key, problem: fmt.Sprintf(format, args...)})
	}
}

func (fs *faults) oneOf(key, value string, allowed ...string) {
	fs.require(slices.Contains(allowed, value), key, "%q is not one of %s", value, strings.Join(allowed, ", "))
}

func (fs *faults) between(key string, value, least, most int) {
	fs.require(least <= value && value <= most, key, "%d is not between %d and %d", value, least, most)
}

func (fs *faults) atLeast(key string, value, least time.Duration) {
	fs.require(value >= least, key, "%v is under the least allowed, %v", value, least)
}

func (fs *faults) address(key, address string) {
	_, port, _ := net.SplitHostPort(address)
	_, err := strconv.ParseUint(port, 10, 16)
	fs.require(err == nil, key, "%q is not of the form host:port", address)
}

// Validate reports every fault of the settings, one a line, with its key.
func (c Config) Validate() error { return c.faults().err() }

func (c Config) faults() faults {
	const mostRows = 1 << 24
	var fs faults
	for _, broker := range c.Brokers {
		fs.address("brokers", broker)
	}
	fs.oneOf("from", c.From, "earliest", "latest")
	fs.oneOf("delivery", cmp.Or(c.Delivery, "at_least_once"), "at_least_once", "exactly_once") // a program from before the key may leave it empty
	fs.atLeast("session_timeout", c.SessionTimeout, time.Second)
	if c.HTTP != "" {
		fs.address("http", Listen(c.HTTP))
	}
	fs.require(c.Bag == "" || c.Label != "" && !strings.EqualFold(c.Bag, c.Label), "bag", "needs label to name another column")
	fs.require(c.By == "" || !strings.EqualFold(c.By, c.Outcome()), "by", "names the column of the label or the response")
	fs.require(c.Label == "" || c.Response == "", "response", "cannot go with label: name the one that the map must serve, and leave the other out with features.ignore")
	fs.require(c.By == "" || c.Bag == "", "by", "cannot go with bag")
	fs.between("keys.max", c.Keys.Max, 1, 1<<30)
	fs.require(c.Keys.MaxBytes >= 1<<16, "keys.max_bytes", "%d is under the least allowed, %d", c.Keys.MaxBytes, 1<<16)
	fs.atLeast("keys.sleep", c.Keys.Sleep, time.Millisecond)
	fs.atLeast("keys.retention", c.Keys.Retention, time.Millisecond)
	fs.between("bag_gap", c.BagGap, 0, 1<<14)
	fs.atLeast("bag_wait", c.BagWait, time.Millisecond)
	fs.oneOf("features.missing", c.Features.Missing, "dead", "impute", "pass")
	if err := (codec.FileOptions{Missing: c.Features.MissingValues}).Validate(); err != nil {
		fs.require(false, "features.missing_values", "%v", err)
	}
	fs.require(c.MaxMove >= 0, "max_move", "%v is not a number of deviations above 0", c.MaxMove)
	fs.oneOf("warmup", c.Warmup, "wait", "passthrough")
	fs.between("warmup_rows", c.WarmupRows, 1, mostRows)
	fs.atLeast("warmup_timeout", c.WarmupTimeout, time.Millisecond)
	fs.between("refit_rows", c.RefitRows, 1, mostRows)
	fs.atLeast("refit_interval", c.RefitInterval, time.Millisecond)
	fs.require(c.RefitRate > 0, "refit_rate", "%v is not above 0", c.RefitRate)
	fs.between("max_staleness", c.MaxStaleness, 0, mostRows)
	fs.atLeast("staleness_timeout", c.StalenessTimeout, time.Millisecond)
	fs.atLeast("model_retention", c.ModelRetention, time.Second)
	c.checkLabels(&fs)
	c.checkMessages(&fs)
	c.checkLearn(&fs)
	c.checkTopics(&fs)
	c.checkLimits(&fs)
	c.checkSecurity(&fs)
	fs.address("embedded.listen", Listen(c.Embedded.Listen))
	if c.Embedded.Retention != 0 {
		fs.atLeast("embedded.retention", c.Embedded.Retention, time.Second)
	}
	fs.oneOf("log.level", c.Log.Level, "debug", "info", "warn", "error")
	fs.oneOf("log.format", c.Log.Format, "console", "json")
	return fs
}

// Listen completes an address to listen on: a bare port, with or without its
// colon, means loopback. Every interface is spelled out, as 0.0.0.0:PORT.
func Listen(address string) string {
	if strings.LastIndex(address, ":") <= 0 {
		return "127.0.0.1:" + strings.TrimPrefix(address, ":")
	}
	return address
}

var topicPattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,240}$`)

func (c Config) checkTopics(fs *faults) {
	const rule = "%q is not a Kafka topic name (use 1 to 240 letters, digits, dots, dashes and underscores)"
	fs.require(topicPattern.MatchString(c.Name), "name", rule, c.Name)
	for _, t := range c.topicNames() {
		fs.require(*t.name == "" || topicPattern.MatchString(*t.name), "topics."+t.role, rule, *t.name)
	}
	resolved, roles := c.Resolved(), map[string]string{}
	for _, t := range resolved.topicNames() {
		if t.role == "keys" && c.By == "" || t.role == "labels" && c.ID == "" {
			continue // a fleet that does not need the topic may have a source of that name
		}
		other, taken := roles[*t.name]
		fs.require(!taken, "topics."+t.role, "%q is also the %s topic", *t.name, other)
		roles[*t.name] = t.role
	}
	const leastMessage, mostMessage = 16 << 10, 1 << 30
	fs.between("topics.partitions", c.Topics.Partitions, 1, 10000)
	fs.between("topics.replicas", c.Topics.Replicas, 0, 100)
	fs.between("topics.max_message_bytes", c.Topics.MaxMessageBytes, leastMessage, mostMessage)
	fs.between("topics.max_state_bytes", c.Topics.MaxStateBytes, leastMessage, mostMessage)
}

func (c Config) checkSecurity(fs *faults) {
	t := c.TLS
	fs.require(t.Enabled || t.CAFile+t.CertFile+t.KeyFile == "", "tls.enabled", "must be true for the TLS files to be used")
	fs.require(t.CertFile == "" || t.KeyFile != "", "tls.key_file", "is needed with tls.cert_file")
	fs.require(t.KeyFile == "" || t.CertFile != "", "tls.cert_file", "is needed with tls.key_file")
	c.checkSASL(fs)
}
