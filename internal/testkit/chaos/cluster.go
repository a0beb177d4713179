//go:build unix

package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	nodes = 3
	// patience is how long anything may take to recover, on a busy machine.
	patience = 3 * time.Minute
	// fenceAfter is the brokers' session timeout where faults wait for it. Kafka's
	// own 9 s is slow, and much less would fence live nodes on a busy machine.
	fenceAfter = 4 * time.Second
)

// A cluster is an Apache Kafka of our own, run by scripts/kafka.sh. A soak
// breaks no broker, so it makes do with kfake, at a fraction of the CPU. A
// crash loop connects one to an embedded broker, and neither starts nor closes it.
type cluster struct {
	dir     string
	port    int
	brokers []string
	fake    *kfake.Cluster // nil for Apache Kafka
	admin   *kadm.Client
	// awaitsFencing keeps a node down until the controller has fenced it, as exactly once requires.
	awaitsFencing bool
}

func (c *cluster) script(ctx context.Context, args ...string) error {
	return execute(ctx, "scripts/kafka.sh", append(args, "--dir", c.dir)...)
}

func (c *cluster) start(ctx context.Context, fake bool) (err error) {
	log.Printf("starting the brokers in %s", c.dir)
	if fake {
		c.fake, err = kfake.NewCluster(kfake.Ports(c.port, c.port+1, c.port+2), kfake.DataDir(c.dir),
			kfake.GroupMinSessionTimeout(sessionTimeout), kfake.BrokerConfigs(map[string]string{"log.cleaner.backoff.ms": "60000"}))
	} else {
		args := []string{"start", "--nodes", strconv.Itoa(nodes), "--port", strconv.Itoa(c.port)}
		if c.awaitsFencing {
			args = append(args, "--fence", fmt.Sprint(fenceAfter.Milliseconds()))
		}
		err = c.script(ctx, args...)
	}
	if err != nil {
		return err
	}
	for node := range nodes {
		c.brokers = append(c.brokers, fmt.Sprintf("127.0.0.1:%d", c.port+node))
	}
	return c.connect()
}

func (c *cluster) connect() error {
	client, err := c.client()
	if err == nil {
		c.admin = kadm.NewClient(client)
	}
	return err
}

func (c *cluster) close() error {
	if c.admin != nil {
		c.admin.Close()
	}
	if c.fake != nil {
		c.fake.Close()
		return nil
	}
	return c.script(context.Background(), "kill")
}

func (c *cluster) client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options,
		kgo.SeedBrokers(c.brokers...), kgo.MetadataMinAge(250*time.Millisecond), kgo.UnknownTopicRetries(-1),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
}

// without takes a node down ("stop" or "kill"), calls meanwhile, and then waits
// until the node is back in every partition's in-sync set.
func (c *cluster) without(ctx context.Context, node int, how string, meanwhile func() error) error {
	if err := c.script(ctx, how, "--node", strconv.Itoa(node)); err != nil {
		return err
	}
	if err := meanwhile(); err != nil {
		return err
	}
	if c.awaitsFencing {
		if err := c.awaitFenced(ctx, node); err != nil {
			return err
		}
	}
	if err := c.script(ctx, "start", "--node", strconv.Itoa(node)); err != nil {
		return err
	}
	return await(ctx, "the replicas to catch up", func() error {
		topics, err := c.admin.ListTopicsWithInternal(ctx)
		topics.EachPartition(func(p kadm.PartitionDetail) {
			if len(p.ISR) < nodes {
				err = fmt.Errorf("%s/%d has %v in sync", p.Topic, p.Partition, p.ISR)
			}
		})
		return err
	})
}

// awaitFenced waits until a node has left the cluster's metadata, which lists no fenced broker.
func (c *cluster) awaitFenced(ctx context.Context, node int) error {
	began := time.Now()
	return await(ctx, "the controller to fence a node", func() error {
		brokers, err := c.admin.ListBrokers(ctx)
		if err != nil {
			return err
		}
		if slices.Contains(brokers.NodeIDs(), int32(node)) {
			return fmt.Errorf("node %d is still listed", node)
		}
		log.Printf("waited %s for node %d to be fenced", time.Since(began).Round(100*time.Millisecond), node)
		return nil
	})
}

// stalling calls meanwhile while one topic refuses writes and the others take
// them: that topic demands all three replicas, and one node is down.
func (c *cluster) stalling(ctx context.Context, topic string, node int, meanwhile func() error) error {
	demand := func(replicas int) error {
		return await(ctx, "min.insync.replicas to change", func() error {
			change := kadm.AlterConfig{Name: "min.insync.replicas", Value: new(strconv.Itoa(replicas))}
			responses, err := c.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{change}, topic)
			if err != nil {
				return err
			}
			return responses[0].Err
		})
	}
	if err := demand(nodes); err != nil {
		return err
	}
	return c.without(ctx, node, "stop", func() error {
		if err := meanwhile(); err != nil {
			return err
		}
		return demand(nodes - 1)
	})
}

// await calls try until it succeeds, for at most patience.
func await(ctx context.Context, what string, try func() error) error {
	for start := time.Now(); ; {
		err := try()
		if err == nil {
			return nil
		}
		if time.Since(start) > patience {
			return fmt.Errorf("waited %s for %s: %w", patience, what, err)
		}
		if err := sleep(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// ends returns the offset after the last of each of a topic's partitions.
func (c *cluster) ends(ctx context.Context, topic string) (ends map[int32]int64, _ error) {
	err := await(ctx, "the offsets of "+topic, func() error {
		listed, err := c.admin.ListEndOffsets(ctx, topic)
		if err != nil {
			return err
		}
		ends = map[int32]int64{}
		listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
		return listed.Error()
	})
	return ends, err
}

// read passes on each committed record of a topic that is no longer written to.
func (c *cluster) read(ctx context.Context, topic string, each func(*kgo.Record) error) error {
	ends, err := c.ends(ctx, topic)
	if err != nil {
		return err
	}
	client, err := c.client(kgo.ConsumeTopics(topic), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	for partition, end := range ends {
		if end == 0 {
			delete(ends, partition)
		}
	}
	for len(ends) > 0 {
		polling, cancel := context.WithTimeout(ctx, patience)
		fetches := client.PollFetches(polling)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read %s: %w", topic, err)
		}
		for r := range fetches.RecordsAll() {
			if r.Offset+1 >= ends[r.Partition] {
				delete(ends, r.Partition)
			}
			if r.Attrs.IsControl() {
				continue
			}
			if err := each(r); err != nil {
				return fmt.Errorf("%s: %w", place(r), err)
			}
		}
	}
	return nil
}

// place is a record's position, in the form of the otstream-origin header.
func place(r *kgo.Record) string { return fmt.Sprintf("%s/%d/%d", r.Topic, r.Partition, r.Offset) }
