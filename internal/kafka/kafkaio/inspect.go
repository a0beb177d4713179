package kafkaio

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An Extent is a partition's first offset, and its high watermark.
type Extent struct{ First, End int64 }

// Extents lists a topic's partitions, and returns the extents of those that answer.
func (c *Client) Extents(ctx context.Context, topic string) (extents map[int]Extent, partitions []int, err error) {
	err = c.retry(ctx, "describe topic", topic, func() error {
		leaders, err := c.lookUp(ctx, topic)
		if errors.Is(err, kafka.UnknownTopicOrPartition) {
			return permanent{ErrNoTopic}
		}
		for id := range leaders {
			partitions = append(partitions, id)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	// A leader that hangs must leave time for the caller's other requests.
	ctx, cancel := context.WithTimeout(ctx, coordinatorTimeout)
	defer cancel()
	firsts := make(chan map[int]int64)
	go func() { firsts <- c.Offsets(ctx, topic, partitions, LogStart) }()
	ends, extents := c.Offsets(ctx, topic, partitions, HighWatermark), map[int]Extent{}
	for id, first := range <-firsts {
		if end, answered := ends[id]; answered {
			extents[id] = Extent{first, end}
		}
	}
	return extents, partitions, nil
}

// A GroupState is a consumer group on one topic, as seen from outside.
type GroupState struct {
	Members     []Member
	Rebalancing bool
	// Committed has every partition, and Extents those that answered.
	Committed map[int]Position
	Extents   map[int]Extent
}

// A Member has no partitions while its group rebalances.
type Member struct {
	ID, Host   string
	Partitions []int
}

// Inspect describes a group without joining it. That takes Describe on the group and on the topic.
func (c *Client) Inspect(ctx context.Context, group, topic string) (GroupState, error) {
	extents, partitions, err := c.Extents(ctx, topic)
	if err != nil {
		return GroupState{}, err
	}
	var s GroupState
	g := &Group{client: c, options: GroupOptions{Group: group, Topic: topic}, coordinator: coordinator{key: group}}
	err = g.atCoordinator(ctx, "describe group", func(coordinator int32) (err error) {
		if s, err = g.describe(ctx, coordinator); err == nil {
			s.Committed, err = g.committed(ctx, coordinator, narrow(partitions), false)
		}
		return err
	})
	if errors.Is(err, kafka.GroupIdNotFound) { // some brokers instead describe an empty one
		s.Committed, err = map[int]Position{}, nil
		for _, id := range partitions {
			s.Committed[id] = Position{Earliest, NoEpoch}
		}
	}
	if errors.Is(err, kafka.GroupAuthorizationFailed) {
		return s, fmt.Errorf("describe group %s: %w", group, check(int16(kafka.GroupAuthorizationFailed), "", "Describe on the group"))
	}
	s.Extents = extents
	return s, err
}

func (g *Group) describe(ctx context.Context, coordinator int32) (s GroupState, _ error) {
	r, err := askWithin[*kmsg.DescribeGroupsResponse](ctx, g.client, coordinator, coordinatorTimeout, &kmsg.DescribeGroupsRequest{Groups: []string{g.options.Group}})
	if err != nil {
		return s, err
	}
	if len(r.Groups) != 1 {
		return s, errEmptyResponse
	}
	described := r.Groups[0]
	for _, m := range described.Members {
		member := Member{ID: m.MemberID, Host: m.ClientHost}
		assigned, _ := g.assigned(m.MemberAssignment) // a stranger's may be of another form
		for _, id := range slices.Sorted(slices.Values(assigned)) {
			member.Partitions = append(member.Partitions, int(id))
		}
		s.Members = append(s.Members, member)
	}
	s.Rebalancing = len(s.Members) > 0 && described.State != "Stable"
	return s, check(described.ErrorCode, "", groupACL)
}
