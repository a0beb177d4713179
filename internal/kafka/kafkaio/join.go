package kafkaio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// join makes one attempt at Kafka's classic group protocol: JoinGroup, the
// assignment if this member is the leader, SyncGroup, and the committed offsets.
//
// The member keeps its id until the broker disowns it. If it took a new one
// after a failure, the old would stay in the group and be given partitions.
func (g *Group) join(ctx context.Context, coordinator int32) (*Generation, error) {
	joined, err := g.joinGroup(ctx, coordinator)
	if errors.Is(err, kafka.MemberIDRequired) {
		joined, err = g.joinGroup(ctx, coordinator)
	}
	if err != nil {
		return nil, err
	}
	gen := &Generation{ID: int(joined.Generation), group: g, member: g.member, coordinator: coordinator, leads: joined.LeaderID == g.member}
	request := &kmsg.SyncGroupRequest{
		Group: g.options.Group, Generation: joined.Generation, MemberID: g.member,
		ProtocolType: joined.ProtocolType, Protocol: joined.Protocol,
	}
	if gen.leads {
		if request.GroupAssignment, gen.shared, err = g.assign(ctx, joined.Members); err != nil {
			return nil, err
		}
	}
	partitions, err := g.syncGroup(ctx, coordinator, request)
	if err != nil {
		return nil, err
	}
	gen.Offsets, err = g.committed(ctx, coordinator, partitions, false)
	return gen, err
}

func (g *Group) joinGroup(ctx context.Context, coordinator int32) (*kmsg.JoinGroupResponse, error) {
	session := g.options.SessionTimeout
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{g.options.Topic}, UserData: g.options.UserData}
	r, err := askWithin[*kmsg.JoinGroupResponse](ctx, g.client, coordinator, session+coordinatorTimeout, &kmsg.JoinGroupRequest{
		Group: g.options.Group, MemberID: g.member, ProtocolType: "consumer",
		SessionTimeoutMillis: int32(session.Milliseconds()), RebalanceTimeoutMillis: int32(session.Milliseconds()),
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: balancer.ProtocolName(), Metadata: subscription.AppendTo(nil)}},
	})
	if err != nil {
		return nil, err
	}
	switch code := kafka.Error(r.ErrorCode); code {
	case 0, kafka.MemberIDRequired:
		g.member = r.MemberID
	case kafka.UnknownMemberId:
		g.member = ""
	case kafka.InvalidSessionTimeout:
		return nil, refusal{fmt.Sprintf("the session timeout of %s is outside the broker's group.min.session.timeout.ms and group.max.session.timeout.ms", session), code}
	}
	return r, check(r.ErrorCode, "", groupACL)
}

// balancer lends its name to any Assign, so that members with and without one can share a group.
var balancer kafka.RangeGroupBalancer

// assign shares out the topics that the members read. It also returns how many
// partitions it found in the group's own.
func (g *Group) assign(ctx context.Context, joined []kmsg.JoinGroupResponseMember) (assignments []kmsg.SyncGroupRequestGroupAssignment, shared int, _ error) {
	var members []kafka.GroupMember
	counts := map[string]int{}
	for _, m := range joined {
		member := readSubscription(m)
		members = append(members, member)
		for _, topic := range member.Topics {
			counts[topic] = 0
		}
	}
	var partitions []kafka.Partition
	for topic := range counts {
		leaders, err := g.client.lookUp(ctx, topic)
		if err != nil && !errors.Is(err, kafka.UnknownTopicOrPartition) {
			return nil, 0, err
		}
		counts[topic] = len(leaders)
		for id := range leaders {
			partitions = append(partitions, kafka.Partition{Topic: topic, ID: id})
		}
	}
	shares := balancer.AssignGroups(members, partitions)
	if g.options.Assign != nil {
		g.reassign(shares, members, counts[g.options.Topic])
	}
	for member, topics := range shares {
		var assignment kmsg.ConsumerMemberAssignment
		for topic, ids := range topics {
			share := kmsg.ConsumerMemberAssignmentTopic{Topic: topic}
			for _, id := range ids {
				share.Partitions = append(share.Partitions, int32(id))
			}
			assignment.Topics = append(assignment.Topics, share)
		}
		assignments = append(assignments, kmsg.SyncGroupRequestGroupAssignment{MemberID: member, MemberAssignment: assignment.AppendTo(nil)})
	}
	return assignments, counts[g.options.Topic], nil
}

// reassign gives the shares of the group's own topic by its Assign.
func (g *Group) reassign(shares kafka.GroupMemberAssignments, members []kafka.GroupMember, partitions int) {
	topic := g.options.Topic
	members = slices.DeleteFunc(slices.Clone(members), func(m kafka.GroupMember) bool { return !slices.Contains(m.Topics, topic) })
	slices.SortFunc(members, func(a, b kafka.GroupMember) int { return cmp.Compare(a.ID, b.ID) })
	data := make([][]byte, len(members))
	for i, m := range members {
		data[i] = m.UserData
	}
	for i, share := range g.options.Assign(data, partitions) {
		shares[members[i].ID][topic] = share
	}
}

// readSubscription reads only the start of a subscription, which all versions
// share. kafka-go's, and so an earlier release's, lacks a field of its version.
func readSubscription(joined kmsg.JoinGroupResponseMember) kafka.GroupMember {
	member, r := kafka.GroupMember{ID: joined.MemberID}, kbin.Reader{Src: joined.ProtocolMetadata}
	r.Int16() // the version
	for range r.ArrayLen() {
		member.Topics = append(member.Topics, r.String())
	}
	member.UserData = r.NullableBytes()
	return member
}

// syncGroup returns this member's partitions.
func (g *Group) syncGroup(ctx context.Context, coordinator int32, request *kmsg.SyncGroupRequest) ([]int32, error) {
	r, err := askWithin[*kmsg.SyncGroupResponse](ctx, g.client, coordinator, g.options.SessionTimeout+coordinatorTimeout, request)
	if err != nil {
		return nil, err
	}
	if err := check(r.ErrorCode, "", groupACL); err != nil {
		return nil, err
	}
	return g.assigned(r.MemberAssignment)
}

// assigned returns the partitions of the group's topic in a member's assignment.
func (g *Group) assigned(encoded []byte) ([]int32, error) {
	if len(encoded) == 0 {
		return nil, nil
	}
	var assignment kmsg.ConsumerMemberAssignment
	if err := assignment.ReadFrom(encoded); err != nil {
		return nil, fmt.Errorf("read the leader's assignment: %w", err)
	}
	for _, share := range assignment.Topics {
		if share.Topic == g.options.Topic {
			return share.Partitions, nil
		}
	}
	return nil, nil
}

// stableOffsetsVersion is the first of OffsetFetch that can wait for transactions. It came with Kafka 2.5, and is past those of kafka-go.
const stableOffsetsVersion = 7

// committed returns each partition's committed offset, or Earliest. If they are to be stable, it fails while a transaction has one.
func (g *Group) committed(ctx context.Context, coordinator int32, partitions []int32, stable bool) (map[int]Position, error) {
	offsets := map[int]Position{}
	if len(partitions) == 0 {
		return offsets, nil
	}
	var request kmsg.Request = &kmsg.OffsetFetchRequest{
		Version: stableOffsetsVersion, RequireStable: stable,
		Group: g.options.Group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: g.options.Topic, Partitions: partitions}},
	}
	if stable {
		request = fixedVersion{request}
	}
	r, err := askWithin[*kmsg.OffsetFetchResponse](ctx, g.client, coordinator, coordinatorTimeout, request)
	if err != nil {
		return nil, err
	}
	if err := check(r.ErrorCode, "", groupACL); err != nil {
		return nil, err
	}
	if len(r.Topics) != 1 || len(r.Topics[0].Partitions) != len(partitions) {
		return nil, errEmptyResponse
	}
	for _, p := range r.Topics[0].Partitions {
		if err := check(p.ErrorCode, "", groupACL); err != nil {
			return nil, err
		}
		if p.Offset < 0 {
			p.Offset, p.LeaderEpoch = Earliest, NoEpoch
		}
		offsets[int(p.Partition)] = Position{p.Offset, p.LeaderEpoch}
	}
	return offsets, nil
}
