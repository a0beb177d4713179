package broker

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestWhatIsDueDuringARebalance(t *testing.T) {
	// The members were restored from a folder, so they owe no SyncGroup.
	group := &kfake.GroupInfo{State: "Stable", Epoch: 7, Members: []kfake.GroupMember{{MemberID: "a"}, {MemberID: "b"}}}
	r := &rebalance{generation: 7, members: map[string]*member{}}
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	expect := func(second int64, want string) {
		t.Helper()
		var got []string
		requests, over := r.due(group, at(second))
		for _, request := range requests {
			switch request := request.(type) {
			case *kmsg.HeartbeatRequest:
				got = append(got, "renew "+request.MemberID)
			case *kmsg.LeaveGroupRequest:
				got = append(got, "remove "+request.Members[0].MemberID)
			}
		}
		if over {
			got = append(got, "over")
		}
		if got := strings.Join(got, ", "); got != want {
			t.Errorf("at %d s: got %q, want %q", second, got, want)
		}
	}

	r.note(&kmsg.JoinGroupRequest{MemberID: "a", SessionTimeoutMillis: 10_000}, group, at(0))
	group.State = joining
	expect(1, "renew a")
	expect(9, "renew a")

	group.State, group.Epoch = syncing, 8
	r.note(&kmsg.SyncGroupRequest{MemberID: "a", Generation: 8}, group, at(10))
	r.note(&kmsg.SyncGroupRequest{MemberID: "b", Generation: 7}, group, at(10))
	group.State = "Stable"
	expect(11, "renew a") // once, since it no longer waits
	expect(14, "")
	expect(16, "remove b")

	group.Members = group.Members[:1]
	expect(17, "over")
}
