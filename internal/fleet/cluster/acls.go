package cluster

import (
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

// An ACL allows operations, separated by commas, on one resource, or on all whose names start with a prefix.
// All are spelt as kafka-acls.sh prints them.
type ACL struct{ Operations, Resource, Name string }

// ExactlyOnce reports whether a worker with these settings uses transactions.
func ExactlyOnce(cfg *config.Config) bool { return cfg.Delivery == "exactly_once" }

// ACLs lists what a worker with these settings must be allowed, once its topics exist.
func ACLs(cfg config.Config) (acls []ACL) {
	const read, write, both = "Read,DescribeConfigs", "Write,DescribeConfigs", "Read,Write,DescribeConfigs"
	t := cfg.Topics
	for _, row := range []struct {
		ACL
		needed bool
	}{
		{ACL{read, "Topic", t.Source}, true},
		{ACL{read, "Topic", t.Target}, true},
		{ACL{write, "Topic", t.Mapped}, true},
		{ACL{write, "Topic", t.Dead}, true},
		{ACL{both, "Topic", t.State}, true},
		{ACL{both, "Topic", t.Models}, true},
		{ACL{both, "Topic", t.Keys}, cfg.By != "" && !cfg.MapOnly},
		{ACL{read, "Topic", t.Keys}, cfg.MapOnly}, // it follows the fleet's keys, whatever its own by
		{ACL{read, "Topic", t.Labels}, cfg.LateLabels()},
		{ACL{"Read", "Group", cfg.Group}, true},
		{ACL{"Write", "TransactionalId", kafkaio.TransactionalPrefix(cfg.Group) + " (prefixed)"}, ExactlyOnce(&cfg)},
	} {
		if row.needed {
			acls = append(acls, row.ACL)
		}
	}
	return acls
}
