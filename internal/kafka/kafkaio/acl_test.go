package kafkaio

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

type grant struct {
	resource  kmsg.ACLResourceType
	operation kmsg.ACLOperation
}

// needed lists the ACLs of docs/operations.md, by the words that a denial uses.
var needed = []struct {
	grant
	denial string
}{
	{grant{kmsg.ACLResourceTypeTopic, kmsg.ACLOperationCreate}, "needs Create on the topic"},
	{grant{kmsg.ACLResourceTypeTopic, kmsg.ACLOperationDescribeConfigs}, ""}, // only a warning
	{grant{kmsg.ACLResourceTypeTopic, kmsg.ACLOperationWrite}, "needs Write on the topic"},
	{grant{kmsg.ACLResourceTypeTopic, kmsg.ACLOperationRead}, "needs Read on the topic"},
	{grant{kmsg.ACLResourceTypeGroup, kmsg.ACLOperationRead}, "needs Read on the group"},
}

// checkACLs withholds each ACL in turn, then none, then all. allow returns a
// cluster, and a name on which the user has just those ACLs.
func checkACLs(t *testing.T, user Security, allow func(grants []grant, exists bool) (brokers []string, name string)) {
	try := func(without int, exists bool, cause string) {
		var grants []grant
		for i, n := range needed {
			if i != without {
				grants = append(grants, n.grant)
			}
		}
		brokers, name := allow(grants, exists)
		attempt{user, cause}.check(t, brokers, name)
	}
	for i, n := range needed {
		try(i, false, n.denial)
	}
	try(-1, false, "")
	try(0, true, "") // Create is needless when the topic exists
	brokers, name := allow(nil, true)
	attempt{user, "permission denied"}.check(t, brokers, name)
}

func TestMissingPermissionsAreNamed(t *testing.T) {
	t.Parallel()
	user := Security{Mechanism: "plain", Username: "ann", Password: "sesame"}
	checkACLs(t, user, func(grants []grant, exists bool) ([]string, string) {
		var acls []kfake.ACL
		for _, g := range grants {
			acls = append(acls, kfake.ACL{Resource: g.resource, Operation: g.operation, Name: "topic", Pattern: kmsg.ACLResourcePatternTypeLiteral, Allow: true})
		}
		b := kafkatest.Embedded(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", user.Username, user.Password, acls...))
		if exists {
			must(t, b.CreateTopic("topic", 1, nil))
		}
		return b.Brokers(), "topic"
	})
}

func TestSCRAMOverTLSOnApacheKafka(t *testing.T) {
	t.Parallel()
	dir := os.Getenv("OTSTREAM_TEST_CLUSTER_DIR")
	if dir == "" {
		t.Skip("needs the variables that scripts/kafka.sh start prints")
	}
	secure := strings.Split(os.Getenv("OTSTREAM_TEST_SECURE_BROKERS"), ",")
	password, err := os.ReadFile(filepath.Join(dir, "password"))
	must(t, err)
	ca := filepath.Join(dir, "ca.pem")
	user := Security{CAFile: ca, Mechanism: "scram-sha-512", Username: "otstream", Password: strings.TrimSpace(string(password))}
	f := setUp(t, kafkatest.Brokers(t), TopicSpec{})
	admin, count := f.peer(), 0
	checkACLs(t, user, func(grants []grant, exists bool) ([]string, string) {
		count++
		name := f.topic + strconv.Itoa(count)
		for _, g := range grants {
			r, err := (&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
				ResourceType: g.resource, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
				Principal: "User:otstream", Host: "*", Operation: g.operation, PermissionType: kmsg.ACLPermissionTypeAllow,
			}}}).RequestWith(f.ctx, admin)
			must(t, err)
			must(t, check(r.Results[0].ErrorCode, "", ""))
		}
		// Brokers apply changes in order, so one that knows this topic knows the ACLs.
		marker := name
		if !exists {
			marker += ".marker"
		}
		_, err := f.Ensure(f.ctx, TopicSpec{Name: marker})
		must(t, err)
		return secure, name
	})

	with := func(change func(*Security)) Security {
		s := user
		change(&s)
		return s
	}
	for _, a := range []attempt{
		{with(func(s *Security) { s.Password = "barley" }), "refused the SASL username or password"},
		{with(func(s *Security) { s.Username = "nobody" }), "refused the SASL username or password"},
		{with(func(s *Security) { s.Mechanism = "plain" }), "does not offer this SASL mechanism"},
		{with(func(s *Security) { s.CAFile = newIdentity(t).certFile }), "certificate is not trusted"},
		{with(func(s *Security) { s.CAFile = "" }), "expects TLS"},
		{Security{CAFile: ca}, "expects SASL"},
	} {
		a.check(t, secure, f.topic)
	}
	attempt{user, "does not use TLS"}.check(t, f.brokers, f.topic)
	attempt{with(func(s *Security) { s.CAFile = "" }), "does not use SASL"}.check(t, f.brokers, f.topic)
}
