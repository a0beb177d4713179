package main

import (
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

func TestAKilledWorkerLosesNoRowAndLearnsNoneTwice(t *testing.T) {
	const partitions, messages, rows, kills = 2, 300, 50, 3
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, brokers, name := t.Context(), kafkatest.Brokers(t), kafkatest.Name(t)
	client, err := kafkaio.Dial(ctx, kafkaio.Options{Brokers: brokers})
	check(err)
	defer client.Close()
	for _, topic := range []string{".source", ".target", ".mapped"} {
		_, err := client.Ensure(ctx, kafkaio.TopicSpec{Name: name + topic, Partitions: partitions})
		check(err)
	}
	send := func(topic string, partition int, batch *codec.Batch) {
		value, err := batch.Encode(1 << 19)
		check(err)
		check(client.Publish(ctx, name+topic, partition, []kafkaio.Record{{Value: value[0]}}))
	}
	send(".target", 0, clusters(0, 600, 1, 0, false))
	for i := range messages {
		send(".source", i%partitions, clusters(uint64(i+1), rows, 2, 5, false))
	}

	awaitMapped := func(count int) {
		t.Helper()
		for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(10 * time.Millisecond) {
			origins := map[string]bool{}
			for partition := range partitions {
				for record, err := range client.ReadToEnd(ctx, name+".mapped", partition, kafkaio.Earliest) {
					check(err)
					origins[record.Header("otstream-origin")] = true
				}
			}
			if len(origins) >= count {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("%d of %d messages came out", len(origins), count)
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for life := 1; life <= kills+1; life++ {
		worker := exec.CommandContext(ctx, "otstream", "run", "--brokers", strings.Join(brokers, ","), "--name", name, "--set", "session_timeout=2s", "--set", "max_staleness=200")
		worker.Stderr = t.Output()
		check(worker.Start())
		if life <= kills {
			awaitMapped(life*messages/(kills+2) + random.IntN(10))
			check(worker.Process.Kill())
			_ = worker.Wait() // reports the kill
			continue
		}
		awaitMapped(messages)
		check(worker.Process.Signal(syscall.SIGTERM))
		check(worker.Wait())
	}

	// Every summary ever written holds no more rows than lie before its offset,
	// and grows by no more than the offset does.
	for partition := range partitions {
		var last state.Summary
		for record, err := range client.ReadToEnd(ctx, name+".state", 0, kafkaio.Earliest) {
			check(err)
			if string(record.Key) != "all/summary/"+strconv.Itoa(partition) {
				continue
			}
			line, _, _ := strings.Cut(string(record.Value), "\n")
			var value struct{ Body state.Summary }
			check(json.Unmarshal([]byte(line), &value))
			if s := value.Body; s.Admitted-last.Admitted > rows*(s.Next-last.Next) || s.Learned > s.Admitted {
				t.Errorf("partition %d went from %+v to %+v", partition, last, s)
			}
			last = value.Body
		}
		if last.Next != messages/partitions || last.Learned < messages/partitions*rows/2 {
			t.Errorf("partition %d ended at %+v", partition, last)
		}
	}
}
