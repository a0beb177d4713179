//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
)

const (
	fleetName  = "fleet"
	group      = "workers"
	partitions = 3
	// messageBytes is the limit of the topics that a worker creates. It is the
	// least allowed, so that output is cut into parts.
	messageBytes = 16 << 10
)

func topic(role string) string { return fleetName + "." + role }

// A fleet is an embedded broker with its workers and their input.
type fleet struct {
	stream
	dir       string
	abort     context.CancelCauseFunc
	processes []*process
	broker    *process
	admin     *kadm.Client
}

// withFleet starts a build's broker on a new folder and calls use. It leaves no
// process behind, and ends use's context if one fails.
func (c comparison) withFleet(ctx context.Context, b build, use func(context.Context, *fleet) error) error {
	ctx, abort := context.WithCancelCause(ctx)
	f := &fleet{dir: filepath.Join(c.dir, b.name), abort: abort}
	err := os.Mkdir(f.dir, 0o700)
	if err == nil {
		err = f.startBroker(ctx, b)
	}
	if err == nil {
		err = use(ctx, f)
	}
	err = cmp.Or(context.Cause(ctx), err)
	abort(nil)
	f.disconnect()
	for _, p := range f.processes {
		<-p.ended
	}
	return err
}

func (f *fleet) start(ctx context.Context, b build, env []string, args ...string) (*process, error) {
	p, err := start(ctx, f.abort, b, f.dir, env, args...)
	if err == nil {
		f.processes = append(f.processes, p)
	}
	return p, err
}

func (f *fleet) startBroker(ctx context.Context, b build) (err error) {
	env := []string{"OTSTREAM_EMBEDDED_DIR=" + filepath.Join(f.dir, "broker")}
	if f.broker, err = f.start(ctx, b, env, "broker", "--listen", anyPort); err != nil {
		return err
	}
	if f.admin, err = kadm.NewOptClient(kgo.SeedBrokers(f.broker.address)); err != nil {
		return err
	}
	f.client, err = kafkaio.Dial(ctx, kafkaio.Options{Brokers: []string{f.broker.address}})
	return err
}

func (f *fleet) disconnect() {
	if f.admin != nil {
		f.admin.Close()
	}
	if f.client != nil {
		f.client.Close()
	}
	f.admin, f.client = nil, nil
}

// call returns a command's arguments with those that name the fleet.
func (f *fleet) call(args ...string) []string {
	return append(args, "--brokers", f.broker.address, "--name", fleetName)
}

func (f *fleet) startWorker(ctx context.Context, b build, env ...string) (*process, error) {
	env = append(env, "OTSTREAM_GROUP="+group, "OTSTREAM_REFIT_INTERVAL=500ms", fmt.Sprint("OTSTREAM_TOPICS_MAX_MESSAGE_BYTES=", messageBytes))
	return f.start(ctx, b, env, f.call("run", "--features", "x*", "--partitions", fmt.Sprint(partitions), "--http", anyPort)...)
}

// begin starts a first worker, which creates the topics, and returns it once it
// has warmed up and delivered a backlog, bad rows and oversized messages.
func (f *fleet) begin(ctx context.Context, b build) (*process, error) {
	worker, err := f.startWorker(ctx, b)
	if err != nil {
		return nil, err
	}
	if err := f.awaitMembers(ctx, 1); err != nil {
		return nil, err
	}
	altered, err := f.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "max.message.bytes", Value: new(fmt.Sprint(64 * messageBytes))}}, topic("source"), topic("target"))
	for _, response := range altered {
		err = errors.Join(err, response.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("raise the limit of %s and %s: %w", topic("source"), topic("target"), err)
	}
	if err := errors.Join(f.sendTarget(ctx), f.send(ctx, backlogRows), f.sendOversized(ctx)); err != nil {
		return nil, err
	}
	return worker, f.drain(ctx)
}

// awaitMembers waits until the group has settled with n workers.
func (f *fleet) awaitMembers(ctx context.Context, n int) error {
	return await(ctx, fmt.Sprintf("group %s to have %d members", group, n), func() error {
		groups, err := f.admin.DescribeGroups(ctx, group)
		if g := groups[group]; err == nil && (g.State != "Stable" || len(g.Members) != n) {
			err = fmt.Errorf("it is %q with %d", g.State, len(g.Members))
		}
		return err
	})
}

// drain waits until the group has committed all that was sent before the call.
func (f *fleet) drain(ctx context.Context) error {
	ends, err := f.admin.ListEndOffsets(ctx, topic("source"))
	if err = errors.Join(err, ends.Error()); err != nil {
		return err
	}
	return await(ctx, "the fleet to commit its input", func() error {
		committed, err := f.admin.FetchOffsets(ctx, group)
		ends.Each(func(end kadm.ListedOffset) {
			if at := committed[end.Topic][end.Partition].At; at < end.Offset {
				err = errors.Join(err, fmt.Errorf("partition %d is at offset %d of %d", end.Partition, at, end.Offset))
			}
		})
		return err
	})
}

func (f *fleet) view(ctx context.Context) (*state.View, error) {
	store, err := cluster.OpenStore(ctx, f.client, topic("state"))
	if err != nil {
		return nil, err
	}
	return store.View(), nil
}

// summarised counts the rows in all partitions' summaries.
func summarised(view *state.View) (rows int64) {
	for p := range partitions {
		rows += view.Summary(p).Body.Admitted
	}
	return rows
}

// A record is a Kafka record with its place.
type record struct {
	kafkaio.Record
	partition int
}

// records returns all that the broker holds, by topic. An empty topic has an entry too.
func (f *fleet) records(ctx context.Context) (map[string][]record, error) {
	topics, err := f.admin.ListTopics(ctx)
	if err != nil {
		return nil, err
	}
	all := map[string][]record{}
	for name, t := range topics {
		all[name] = nil
		for partition := range len(t.Partitions) {
			for r, err := range f.client.ReadToEnd(ctx, name, partition, kafkaio.Earliest) {
				if err != nil {
					return nil, err
				}
				all[name] = append(all[name], record{r, partition})
			}
		}
	}
	return all, nil
}
