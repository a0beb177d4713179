package topics

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

func TestStatusNeedsOnlyThePermissionsInTheDocs(t *testing.T) {
	const topic, group, describe = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLOperationDescribe
	needed := []kfake.ACL{
		{Resource: topic, Name: "gas.state", Operation: kmsg.ACLOperationRead}, {Resource: topic, Name: "gas.models", Operation: describe},
		{Resource: topic, Name: "gas.source", Operation: describe}, {Resource: topic, Name: "gas.target", Operation: describe},
		{Resource: group, Name: "gas", Operation: describe},
	}
	for withheld, want := range []string{
		"gas.state: permission denied", "gas.models: permission denied: this user needs Describe on the topic", "gas.source: permission denied",
		"gas.target: permission denied", "group gas: permission denied: this user needs Describe on the group", "",
	} {
		var acls []kfake.ACL
		for i, acl := range needed {
			if acl.Pattern, acl.Allow = kmsg.ACLResourcePatternTypeLiteral, true; i != withheld {
				acls = append(acls, acl)
			}
		}
		broker := kafkatest.Embedded(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", "ann", "sesame", acls...))
		for _, acl := range needed[:4] {
			if err := broker.CreateTopic(acl.Name, 1, nil); err != nil {
				t.Fatal(err)
			}
		}
		cfg := config.Default()
		cfg.Brokers, cfg.Name, cfg.SASL.Mechanism, cfg.SASL.Username, cfg.SASL.Password = broker.Brokers(), "gas", "plain", "ann", "sesame"
		s, err := Status(t.Context(), cfg.Resolved(), zap.NewNop())
		if want == "" && (err != nil || s.Code != "no_workers") || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("got %+v and %v, want %q", s, err, want)
		}
	}
}
