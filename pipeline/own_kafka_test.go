package pipeline

import (
	"net"
	"os/exec"
	"strconv"
	"testing"

	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

// An ownKafka is an Apache Kafka of one node, which lasts as long as one test.
type ownKafka struct {
	t         *testing.T
	dir, port string
}

// startOwnKafka takes the nth range of ports after the shared cluster's, and further options of scripts/kafka.sh.
func startOwnKafka(t *testing.T, nth int, options ...string) ownKafka {
	const portsOfACluster = 30
	_, shared, _ := net.SplitHostPort(kafkatest.Brokers(t)[0])
	k := ownKafka{t, t.TempDir(), strconv.Itoa(must(strconv.Atoi(shared)) + nth*portsOfACluster)}
	t.Cleanup(func() { k.run("kill") })
	k.run("start", options...)
	return k
}

func (k ownKafka) run(command string, options ...string) {
	args := append([]string{command, "--dir", k.dir, "--port", k.port}, options...)
	if out, err := exec.Command("../scripts/kafka.sh", args...).CombinedOutput(); err != nil {
		k.t.Fatalf("%v: %s", err, out)
	}
}

func (k ownKafka) brokers() []string { return []string{"127.0.0.1:" + k.port} }
