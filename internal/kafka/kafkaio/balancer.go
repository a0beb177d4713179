package kafkaio

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/segmentio/kafka-go"
)

// balancer goes by the range assignor's name, so that members with and without
// an Assign of their own can share a group.
type balancer struct {
	kafka.RangeGroupBalancer
	options GroupOptions
	// shared is how many partitions this member, as leader, last shared out.
	// kafka-go's own watcher counts them again afterwards, and so misses any that
	// were added in between.
	shared atomic.Pointer[int]
}

func (b *balancer) UserData() ([]byte, error) { return b.options.UserData, nil }

func (b *balancer) AssignGroups(members []kafka.GroupMember, partitions []kafka.Partition) kafka.GroupMemberAssignments {
	topic, count := b.options.Topic, 0
	for _, p := range partitions {
		if p.Topic == topic {
			count++
		}
	}
	b.shared.Store(&count)
	assignments := b.RangeGroupBalancer.AssignGroups(members, partitions)
	if b.options.Assign == nil {
		return assignments
	}
	members = slices.DeleteFunc(slices.Clone(members), func(m kafka.GroupMember) bool { return !slices.Contains(m.Topics, topic) })
	slices.SortFunc(members, func(a, b kafka.GroupMember) int { return cmp.Compare(a.ID, b.ID) })
	data := make([][]byte, len(members))
	for i, m := range members {
		data[i] = m.UserData
	}
	for i, share := range b.options.Assign(data, count) {
		assignments[members[i].ID][topic] = share
	}
	return assignments
}
