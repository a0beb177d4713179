package broker

import (
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The states in which a group holds its members' requests unanswered.
const (
	joining = "PreparingRebalance"
	syncing = "CompletingRebalance"
)

// syncTimeout is how long a member may take to follow its JoinGroup with a
// SyncGroup. A live one takes milliseconds. Under a whole session, a dead leader
// is gone before the sessions of those who wait for it end, and a crash during
// a rebalance delays it by at most one and a half sessions.
func syncTimeout(session time.Duration) time.Duration { return session / 2 }

// A rebalance follows one consumer group, and decides which requests to make on
// its members' behalf. They make up for two ways in which kfake is not Kafka:
//
//   - A session runs out even while the member waits for the broker's answer,
//     which then never comes. So a member that waits gets heartbeats.
//   - A new member's session starts only when its JoinGroup is answered. If it
//     has died by then it may never expire, and keeps its partitions. Nor does
//     the rebalance timeout remove it, since every JoinGroup restarts that. So a
//     member that does not sync is made to leave.
type rebalance struct {
	session     time.Duration // as the latest JoinGroup gave it
	lastRequest time.Time

	generation int32
	members    map[string]*member
	syncBy     time.Time
}

// A member is what has been heard from one since the generation began.
type member struct {
	// waitsIn is the state that holds its latest request: "" if it has made none.
	waitsIn string
	// renewed is set once a heartbeat has followed that request. kfake starts no
	// session for a request that it answers at once.
	renewed bool
}

// observe notes a new generation. It must precede each JoinGroup, so that those
// who join for the next generation are not taken for members of this one.
func (r *rebalance) observe(group *kfake.GroupInfo, now time.Time) {
	if group.Epoch == r.generation {
		return
	}
	r.generation, r.syncBy = group.Epoch, now.Add(syncTimeout(r.session))
	clear(r.members)
	for _, m := range group.Members {
		r.members[m.MemberID] = new(member)
	}
}

// note records a JoinGroup or a SyncGroup that kfake is about to handle.
func (r *rebalance) note(request kmsg.Request, group *kfake.GroupInfo, now time.Time) {
	r.observe(group, now)
	r.lastRequest = now
	switch request := request.(type) {
	case *kmsg.JoinGroupRequest:
		r.session = max(minSessionTimeout, time.Duration(request.SessionTimeoutMillis)*time.Millisecond)
		r.members[request.MemberID] = &member{waitsIn: joining}
	case *kmsg.SyncGroupRequest:
		if request.Generation == r.generation {
			r.members[request.MemberID] = &member{waitsIn: syncing}
		}
	}
}

// due returns the requests to make now, and whether the rebalance is over.
func (r *rebalance) due(group *kfake.GroupInfo, now time.Time) (requests []kmsg.Request, over bool) {
	r.observe(group, now)
	// kfake may not yet have handled a recent request.
	over = group.State != joining && group.State != syncing && now.Sub(r.lastRequest) > minSessionTimeout
	for _, info := range group.Members {
		id := info.MemberID
		switch m := r.members[id]; {
		case m == nil: // new to the group, so its session has not started
		case m.waitsIn == "":
			over = false
			if now.After(r.syncBy) {
				requests = append(requests, &kmsg.LeaveGroupRequest{Group: group.Group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id}}})
			}
		case m.waitsIn == group.State || !m.renewed:
			over, m.renewed = false, true
			requests = append(requests, &kmsg.HeartbeatRequest{Group: group.Group, Generation: r.generation, MemberID: id})
		}
	}
	return requests, over
}
