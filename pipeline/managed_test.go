package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/join"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

// unprepared turns to a fleet that has no topics yet, and forgets the log so far.
func (r *rig) unprepared(change ...func(*config.Config)) *rig {
	cfg := r.cfg
	cfg.Name, cfg.Group, cfg.Topics = kafkatest.Name(r.T), "", config.Default().Topics
	for _, f := range change {
		f(&cfg)
	}
	r.cfg = cfg.Resolved()
	r.logs.TakeAll()
	return r
}

// createTopic returns once the brokers know the topic. Each setting is a name=value.
func (r *rig) createTopic(name string, partitions int, settings ...string) {
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	must(kadm.NewClient(r.kgo()).CreateTopic(r.Context(), int32(partitions), -1, configs, name))
	r.eventually(name+" is known", func() bool {
		_, err := r.client.Describe(r.Context(), name)
		return err == nil
	})
}

// requireSettings compares the settings that a topic has of its own, among the names that a pattern matches.
func (r *rig) requireSettings(topic, names, want string) {
	r.Helper()
	var own []string
	for _, c := range must(kadm.NewClient(r.kgo()).DescribeTopicConfigs(r.Context(), topic))[0].Configs {
		if c.Source == kmsg.ConfigSourceDynamicTopicConfig && regexp.MustCompile(names).MatchString(c.Key) {
			own = append(own, c.Key+"="+c.MaybeValue())
		}
	}
	slices.Sort(own)
	if got := strings.Join(own, " "); got != want {
		r.Errorf("%s has %q, want %q", topic, got, want)
	}
}

func (r *rig) report() (string, error) {
	var out strings.Builder
	err := Check(r.Context(), r.cfg, r.log, &out)
	return out.String(), err
}

func (r *rig) requireSays(text any, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(text), part) {
			r.Errorf("no %q in: %v", part, text)
		}
	}
}

func (r *rig) requireLogged(snippet string, times int) {
	r.Helper()
	if got := r.logs.FilterMessageSnippet(snippet).Len(); got != times {
		r.Errorf("the log says %q %d times, want %d", snippet, got, times)
	}
}

// underPolicy returns a rig without topics, on a broker that refuses some settings as a CreateTopicPolicy does.
func underPolicy(t *testing.T, code *kerr.Error, refuses func(name string, value int) bool) *rig {
	t.Parallel()
	b := kafkatest.Embedded(t)
	r := newRigOn(t, b.Brokers()).unprepared()
	b.ControlKey(int16(kmsg.CreateTopics), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		topic := request.(*kmsg.CreateTopicsRequest).Topics[0]
		for _, c := range topic.Configs {
			if value, _ := strconv.Atoi(*c.Value); refuses(c.Name, value) {
				response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
				response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: topic.Topic, ErrorCode: code.Code, ErrorMessage: new("not here")}}
				return response, nil, true
			}
		}
		return nil, nil, false
	})
	return r
}

// The settings that topics get under the bounds of testdata/BoundsPolicy.java.
const (
	boundedData  = "max.message.bytes=8388608"
	boundedState = "cleanup.policy=compact max.message.bytes=8388608 segment.bytes=134217728 segment.ms=14400000"
)

func TestAFleetStartsAtDefaultsUnderAPolicy(t *testing.T) {
	for name, c := range map[string]struct {
		code        *kerr.Error
		refuses     func(string, int) bool
		data, state string
	}{
		"bounds": {
			kerr.PolicyViolation,
			func(name string, n int) bool {
				return name == "max.message.bytes" && n > 8<<20 || name == "segment.bytes" && n < 100<<20 || name == "segment.ms" && n < 14_400_000
			},
			boundedData, boundedState,
		},
		"small messages and no segment settings": {
			kerr.InvalidConfig,
			func(name string, n int) bool {
				return name == "max.message.bytes" && n > 1_000_000 || strings.HasPrefix(name, "segment.")
			},
			"", "cleanup.policy=compact",
		},
	} {
		t.Run(name, func(t *testing.T) { underPolicy(t, c.code, c.refuses).requireStart(c.data, c.state) })
	}
}

func TestAFleetStartsAtDefaultsUnderAPolicyOnApacheKafka(t *testing.T) {
	if _, err := exec.LookPath("javac"); err != nil || !kafkatest.Real() {
		t.Skip("needs javac, and the variables that scripts/kafka.sh start prints")
	}
	t.Parallel()
	node := startOwnKafka(t, 2, "--policy", "testdata/BoundsPolicy.java")
	newRigOn(t, node.brokers()).unprepared().requireStart(boundedData, boundedState)
}

// requireStart checks, fills and runs a fleet under a policy, whose data and state topics must get these settings.
func (r *rig) requireStart(data, state string) {
	report, err := r.report()
	r.check(err)
	r.requireSays(report, ".state: max.message.bytes=67108864 is refused", ".state with partitions 1, "+strings.ReplaceAll(state, " ", ", ")+"\n")
	if _, err := r.client.Describe(r.Context(), r.cfg.Topics.State); err == nil {
		r.Error("check created a topic")
	}

	must(Produce(r.Context(), r.cfg, ProduceOptions{Topic: r.cfg.Topics.Target, Files: []string{writeRows(r.T, r.clean(600))}, Rows: 100}, r.log))
	r.start()
	r.awaitLog("joined the group", 1)
	r.sendSource(16, 32)
	r.awaitRows(0)
	r.requireSettings(r.cfg.Topics.Target, "", data)
	r.requireSettings(r.cfg.Topics.State, "", state)
	r.requireLogged("max.message.bytes=16777216 is refused", 4)
	r.requireLogged("segment.ms=600000 is refused", 2)

	err = r.client.Publish(r.Context(), r.cfg.Topics.Models, 0, []kafkaio.Record{{Key: []byte("large"), Value: make([]byte, 9<<20)}})
	r.requireSays(err, ".models: record too large", "the topic's max.message.bytes is")
}

func TestCheckFailsWhereRunCannotCreateATopic(t *testing.T) {
	r := underPolicy(t, kerr.PolicyViolation, func(name string, _ int) bool { return name == "cleanup.policy" })
	report, err := r.report()
	r.requireSays(err, ".state is missing, and `run` could not create it", ".models is missing", "not here")
	r.requireSays(report, ".mapped: missing, so `run` creates it", ".state with partitions 1, cleanup.policy=compact")
	r.requireSays(Run(t.Context(), r.cfg, r.log), "create topic "+r.cfg.Topics.State, "not here")
}

func TestOutputIsKeptAsLongAsTheSource(t *testing.T) {
	// Kafka's default of a week is kept where it is enough. The embedded broker does not tell its default.
	short := "retention.bytes=5000000 retention.ms=3600000"
	forShort := short
	if kafkatest.Real() {
		forShort = ""
	}
	for source, want := range map[string]string{
		"":                        "",
		"retention.ms=-1":         "retention.ms=-1",
		"retention.ms=2592000000": "retention.ms=2592000000",
		short:                     forShort,
	} {
		t.Run(source, func(t *testing.T) {
			r := newRig(t).unprepared()
			r.createTopic(r.cfg.Topics.Source, 1, strings.Fields(source)...)
			topics := must(cluster.EnsureTopics(t.Context(), r.client, r.cfg))
			r.sendSource(1, 5, 0)
			backfill := must(Backfill(t.Context(), r.cfg, BackfillOptions{Model: r.modelFile()}, r.log))
			for _, topic := range []string{topics.Mapped.Name, topics.Dead.Name, backfill.Topic, backfill.DeadTopic} {
				r.requireSettings(topic, "^retention", want)
			}
			r.requireLogged("keeps less", 0)
		})
	}
}

func TestOutputThatKeepsLessIsWarnedOf(t *testing.T) {
	r := newRig(t).unprepared()
	r.createTopic(r.cfg.Topics.Source, 1, "cleanup.policy=compact")
	r.createTopic(r.cfg.Topics.Mapped, 1, "retention.ms=60000", "retention.bytes=5000000")
	report, err := r.report()
	r.check(err)
	r.requireSays(report, ".mapped: it keeps less than", "retention.ms from 60000 to -1 and its retention.bytes from 5000000 to -1")
	if !regexp.MustCompile(`\.dead with .*retention.ms=-1`).MatchString(report) {
		t.Errorf("a compacted source's dead letters are not kept for ever:\n%s", report)
	}
	client := must(cluster.Dial(t.Context(), r.cfg, r.log))
	defer client.Close()
	for range 2 { // as at each rebalance
		must(cluster.EnsureTopics(t.Context(), client, r.cfg))
	}
	r.requireLogged("keeps less", 1)
}

func TestARefusedRetentionIsWarnedOf(t *testing.T) {
	r := underPolicy(t, kerr.PolicyViolation, func(name string, n int) bool { return name == "retention.ms" && n > 1e9 })
	r.createTopic(r.cfg.Topics.Source, 1, "cleanup.policy=delete")
	must(kadm.NewClient(r.kgo()).AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: new("2000000000")}}, r.cfg.Topics.Source))
	report, err := r.report()
	r.check(err)
	r.requireSays(report, ".dead: retention.ms=2000000000 is refused")
	must(cluster.EnsureTopics(t.Context(), r.client, r.cfg))
	r.requireLogged("keeps less", 2)
}

func TestAFleetRunsWithoutDescribeConfigs(t *testing.T) {
	without := kversion.Stable()
	without.SetMaxKeyVersion(int16(kmsg.DescribeConfigs), -1)
	for name, c := range map[string]struct {
		options []kfake.Opt
		refusal *kerr.Error
	}{
		"denied":      {refusal: kerr.TopicAuthorizationFailed},
		"unsupported": {refusal: kerr.UnsupportedVersion},
		"not offered": {options: []kfake.Opt{kfake.MaxVersions(without)}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := kafkatest.Embedded(t, c.options...)
			if c.refusal != nil {
				b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: c.refusal, Count: -1})
			}
			r := newRigOn(t, b.Brokers())
			r.logs.TakeAll()
			r.sendTarget(600)
			r.sendSource(16, 32)
			r.start()
			r.awaitRows(0)
			r.requireLogged("settings cannot be read", 1)
			report, err := r.report()
			r.check(err)
			r.requireSays(report, ".state: ok, partitions 1, max.message.bytes 1048588 (assumed)")
			err = r.client.Publish(t.Context(), r.cfg.Topics.Source, 0, []kafkaio.Record{{Value: make([]byte, 2<<20)}})
			r.requireSays(err, "max.message.bytes is assumed to be 1048588 for want of DescribeConfigs (allow that")
			if must(r.client.Describe(t.Context(), r.cfg.Topics.Source)).Compacted || !must(r.client.Describe(t.Context(), r.cfg.Topics.State)).Compacted {
				t.Error("topics are not taken for what they were created as")
			}
		})
	}
}

func TestCompactedOutputIsRefused(t *testing.T) {
	for suffix, policy := range map[string]string{".mapped": "compact", ".dead": "compact,delete"} {
		t.Run(suffix, func(t *testing.T) {
			r := newRig(t).unprepared()
			r.createTopic(r.cfg.Topics.Source, 1)
			r.sendSource(1, 5, 0)
			for _, name := range []string{r.cfg.Name + suffix, r.cfg.Name + ".backfill" + strings.TrimPrefix(suffix, ".mapped")} {
				r.createTopic(name, 1, "cleanup.policy="+policy)
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			_, err := Backfill(ctx, r.cfg, BackfillOptions{Model: r.modelFile()}, r.log)
			for _, err := range []error{err, Check(ctx, r.cfg, r.log, io.Discard), Run(ctx, r.cfg, r.log)} {
				r.requireSays(err, "is compacted, and would lose output")
			}
		})
	}
}

// follow does what a report of Check asks of an administrator.
func (r *rig) follow(report, principal string) {
	var request kmsg.CreateACLsRequest
	for _, line := range regexp.MustCompile(`(?m)^  allow (\S+) on (\S+) (\S+)(?: \((\w+)\))?$`).FindAllStringSubmatch(report, -1) {
		for operation := range strings.SplitSeq(line[1], ",") {
			request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
				Operation: must(kmsg.ParseACLOperation(operation)), ResourceType: must(kmsg.ParseACLResourceType(line[2])), ResourceName: line[3],
				ResourcePatternType: must(kmsg.ParseACLResourcePatternType(cmp.Or(line[4], "literal"))), Principal: principal, Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow,
			})
		}
	}
	for _, result := range must(request.RequestWith(r.Context(), r.kgo())).Results {
		r.check(kerr.ErrorForCode(result.ErrorCode))
	}
	// Brokers apply changes in order, so one that knows these topics knows the ACLs.
	for _, line := range regexp.MustCompile(`(?m)^  create (\S+) with partitions (\d+), (.*)$`).FindAllStringSubmatch(report, -1) {
		r.createTopic(line[1], must(strconv.Atoi(line[2])), strings.Split(line[3], ", ")...)
	}
}

func TestAFleetRunsOnWhatCheckAsksFor(t *testing.T) {
	dir := os.Getenv("OTSTREAM_TEST_CLUSTER_DIR")
	if dir == "" {
		t.Skip("needs the variables that scripts/kafka.sh start prints")
	}
	asUser := func(c *config.Config) {
		c.Brokers, c.TLS.Enabled, c.TLS.CAFile = strings.Split(os.Getenv("OTSTREAM_TEST_SECURE_BROKERS"), ","), true, filepath.Join(dir, "ca.pem")
		c.SASL.Mechanism, c.SASL.Username, c.SASL.PasswordFile = "scram-sha-512", "otstream", filepath.Join(dir, "password")
	}
	prepare := func(t *testing.T, change ...func(*config.Config)) *rig {
		r := newRig(t).unprepared(change...)
		cfg := r.cfg
		asUser(&cfg)
		var report strings.Builder
		r.requireSays(Check(t.Context(), cfg, r.log, &report), "permission denied")
		r.follow(report.String(), "User:otstream")
		r.check(Check(t.Context(), cfg, r.log, io.Discard))
		r.Cleanup(func() { r.requireLogged("settings cannot be read", 0) })
		return r
	}
	t.Run("with late labels and dead letters", func(t *testing.T) {
		r := prepare(t, withClass, withID)
		r.sendClassifiedTarget()
		r.sendSource(16, 32)
		r.publish(r.cfg.Topics.Source, 0, kafkaio.Record{Value: []byte("junk")})
		r.start(asUser)
		r.awaitRows(0)
		r.sendLabels(0, 0, r.classes(0, 10)...)
		r.awaitLabels(join.Counts{Joined: 10}, 10)
		r.eventually("the junk is dead", func() bool { return len(r.read(r.cfg.Topics.Dead)) > 0 })
	})
	t.Run("with keys, exactly once", func(t *testing.T) {
		d := newDevices(prepare(t, byDevice, func(c *config.Config) { c.Delivery = "exactly_once" }))
		d.send(4, 0, 1)
		stop := d.start(asUser)
		d.awaitRows(0)
		d.eventually("keys are stored", func() bool {
			d.send(1, 0, 1)
			return len(d.stored()) == 2
		})
		stop()
		d.start(asUser) // reads what the first has stored
		d.awaitRows(d.send(1, 0, 1))
	})
}
