package broker

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	minSessionTimeout = time.Second
	// superviseEvery fits several heartbeats into the shortest session.
	superviseEvery = minSessionTimeout / 10
)

// A supervisor shows each rebalance its group's requests, and makes the
// requests that it asks for, as a client of the broker.
type supervisor struct {
	cluster *kfake.Cluster

	mu         sync.Mutex
	rebalances map[string]*rebalance // by group
}

// supervise starts a supervisor, which must be stopped before the cluster closes.
func supervise(cluster *kfake.Cluster, address string) (stop func(), _ error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DisableClientMetrics())
	if err != nil {
		return nil, err
	}
	s := &supervisor{cluster: cluster, rebalances: map[string]*rebalance{}}
	cluster.ControlKey(int16(kmsg.JoinGroup), func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.note(request.(*kmsg.JoinGroupRequest).Group, request)
		return nil, nil, false
	})
	cluster.ControlKey(int16(kmsg.SyncGroup), func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.note(request.(*kmsg.SyncGroupRequest).Group, request)
		return nil, nil, false
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		defer client.Close()
		s.run(ctx, client.SeedBrokers()[0])
	})
	return func() {
		cancel()
		running.Wait()
	}, nil
}

func (s *supervisor) run(ctx context.Context, broker *kgo.Broker) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(superviseEvery):
		}
		for _, request := range s.due() {
			_, _ = broker.Request(ctx, request) // if it is still needed, it is due again
		}
	}
}

func (s *supervisor) note(name string, request kmsg.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	group := s.describe(name)
	if s.rebalances[name] == nil {
		s.rebalances[name] = &rebalance{session: minSessionTimeout, generation: group.Epoch, members: map[string]*member{}}
	}
	s.rebalances[name].note(request, group, time.Now())
}

func (s *supervisor) due() (all []kmsg.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.rebalances, func(name string, r *rebalance) bool {
		requests, over := r.due(s.describe(name), time.Now())
		all = append(all, requests...)
		return over
	})
	return all
}

// describe takes a group that does not exist for an empty one.
func (s *supervisor) describe(name string) *kfake.GroupInfo {
	return cmp.Or(s.cluster.GroupInfo(name), &kfake.GroupInfo{Group: name})
}
