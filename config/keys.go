package config

import (
	"strings"

	"github.com/spf13/pflag"
)

// settings binds every key to its field. A flag set serves as the table, since
// it already parses, prints and documents each type.
func (c *Config) settings() *pflag.FlagSet {
	s := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.SortFlags = false
	text := func(p *string, key, help string) { s.StringVar(p, key, *p, help) }
	list := func(p *[]string, key, help string) { s.StringSliceVar(p, key, *p, help) }
	whole := func(p *int, key, help string) { s.IntVar(p, key, *p, help) }
	toggle := func(p *bool, key, help string) { s.BoolVar(p, key, *p, help) }

	list(&c.Brokers, "brokers", "Kafka brokers, as host:port; with none, a worker starts the embedded broker")
	text(&c.Name, "name", "the fleet's name, and the prefix of its topics")
	text(&c.Group, "group", "the consumer group; the fleet's name if empty")
	text(&c.From, "from", "where a new group starts in the source: earliest or latest")
	text(&c.Delivery, "delivery", "at_least_once, or exactly_once: output, dead letters and offsets in one transaction")
	s.DurationVar(&c.SessionTimeout, "session_timeout", c.SessionTimeout, "how long a silent worker keeps its partitions")
	text(&c.HTTP, "http", "address for the live page, /healthz, /readyz and /metrics; a bare port binds to loopback")

	text(&c.Label, "label", "the column of class labels, which either side may lack")
	text(&c.Response, "response", "the column of a number to predict, in place of a label; either side may lack it, and null means unknown")
	c.labelSettings(s)
	text(&c.Bag, "bag", "the source's column of bag ids: rows with one id have the right labels in an unknown order")
	whole(&c.BagGap, "bag_gap", "a worker takes a bag for whole once more rows than this have followed its last one in the partition")
	s.DurationVar(&c.BagWait, "bag_wait", c.BagWait, "a worker also takes a bag for whole after this long without a row of it")
	list(&c.Features.Names, "features.names", "the columns to map, with * and ? as wildcards; if empty, the float columns that both sides have")
	list(&c.Features.Ignore, "features.ignore", "columns to leave out of the features")
	text(&c.Features.Missing, "features.missing", "a row with a null, NaN, infinite or marked feature is: dead (rejected), impute (filled with the source's mean) or pass (sent on unmapped)")
	list(&c.Features.MissingValues, "features.missing_values", "markers that stand for a missing value, such as -200; they are kept in the model, and add to its own")

	text(&c.By, "by", "learn a map for each value of this column, such as a device's name; _key is the Kafka record's key")
	whole(&c.Keys.Max, "keys.max", "most keys in a process's memory; further ones get the shared map")
	whole(&c.Keys.MaxBytes, "keys.max_bytes", "most memory for those keys; keys take turns to learn when their recent rows fill a fifth of it")
	s.DurationVar(&c.Keys.Sleep, "keys.sleep", c.Keys.Sleep, "a key that sends nothing for this long leaves a worker's memory, until it sends again")
	s.DurationVar(&c.Keys.Retention, "keys.retention", c.Keys.Retention, "a key that sends nothing for this long is forgotten")
	toggle(&c.Keys.Barycentric, "keys.barycentric", "where labels show that it helps, a key's rows may be mapped onto the target's classes, which costs detail")

	text(&c.Model, "model", "a model file to serve until the fleet has learned its own")
	toggle(&c.MapOnly, "map_only", "map with the model in service, or the model file, and learn nothing")

	s.Float64Var(&c.MaxMove, "max_move", c.MaxMove, "the most that a feature is corrected, in the target's standard deviations; unset, a model's own limit holds, and inf lifts that")
	toggle(&c.KeepRaw, "keep_raw", "add each feature as it came, as raw_NAME")
	toggle(&c.Annotate, "annotate", "add the columns otstream_model and otstream_novelty (0 to 1, how unlike every target row the mapped row is)")

	text(&c.Warmup, "warmup", "before the first model, records: wait (in Kafka) or passthrough (go on unmapped)")
	whole(&c.WarmupRows, "warmup_rows", "source rows that the first model is fitted on")
	s.DurationVar(&c.WarmupTimeout, "warmup_timeout", c.WarmupTimeout, "once both sides have data, how long to wait for that many")
	whole(&c.RefitRows, "refit_rows", "new source rows, in the whole fleet, that trigger a refit")
	s.DurationVar(&c.RefitInterval, "refit_interval", c.RefitInterval, "a slow stream is refitted this often")
	s.Float64Var(&c.RefitRate, "refit_rate", c.RefitRate, "most refits a second at the head of the stream, after a burst of 1,000")
	whole(&c.MaxStaleness, "max_staleness", "rows of a backlog that the fleet maps between two refits; 0 lifts the bound; unless it is set, steady rows and by lift it too")
	s.DurationVar(&c.StalenessTimeout, "staleness_timeout", c.StalenessTimeout, "the bound is lifted when the refitter is silent for this long, or the backlog grows for half of it")
	s.DurationVar(&c.ModelRetention, "model_retention", c.ModelRetention, "how long a model is kept after it has left service")

	c.learnSettings(s)

	for _, t := range c.topicNames() {
		text(t.name, "topics."+t.role, "the "+t.role+" topic; NAME."+t.role+" if empty")
	}
	whole(&c.Topics.Partitions, "topics.partitions", "partitions of a source topic that is created")
	whole(&c.Topics.Replicas, "topics.replicas", "replicas of the topics that are created; 0 takes the broker's default")
	whole(&c.Topics.MaxMessageBytes, "topics.max_message_bytes", "max.message.bytes of the data topics that are created")
	whole(&c.Topics.MaxStateBytes, "topics.max_state_bytes", "max.message.bytes of the state, models and keys topics, if they are created")

	c.messageSettings(s)
	c.limitSettings(s)

	toggle(&c.TLS.Enabled, "tls.enabled", "connect to the brokers over TLS")
	text(&c.TLS.CAFile, "tls.ca_file", "PEM file of the authorities to trust; the system's if empty")
	text(&c.TLS.CertFile, "tls.cert_file", "PEM file of the client's certificate, for mutual TLS")
	text(&c.TLS.KeyFile, "tls.key_file", "PEM file of the client's private key")
	c.saslSettings(s)

	text(&c.Embedded.Listen, "embedded.listen", "where the embedded broker listens")
	text(&c.Embedded.Dir, "embedded.dir", "the embedded broker's folder; if empty, its data is lost when it stops")
	s.DurationVar(&c.Embedded.Retention, "embedded.retention", c.Embedded.Retention, "the embedded broker deletes records that are older, except from compacted topics; 0s keeps them for ever")
	text(&c.Log.Level, "log.level", "debug, info, warn or error")
	text(&c.Log.Format, "log.format", "console or json")
	return s
}

// A Key describes one setting.
type Key struct {
	// Name is the key in a YAML file, with dots for nesting.
	Name string
	// Variable is the environment variable that overrides the file.
	Variable string
	// Type is one of text, list, integer, number, boolean and duration.
	Type    string
	Default string
	Help    string
}

var typeNames = map[string]string{
	"string": "text", "stringSlice": "list", "int": "integer", "int64": "integer", "uint64": "integer",
	"float64": "number", "bool": "boolean", "duration": "duration",
}

// Keys lists every setting, in the order of the reference.
func Keys() []Key {
	var keys []Key
	c := Default()
	c.settings().VisitAll(func(f *pflag.Flag) {
		keys = append(keys, Key{
			Name:     f.Name,
			Variable: "OTSTREAM_" + strings.ToUpper(strings.ReplaceAll(f.Name, ".", "_")),
			Type:     typeNames[f.Value.Type()],
			Default:  strings.Trim(f.DefValue, "[]"),
			Help:     f.Usage,
		})
	})
	return keys
}
