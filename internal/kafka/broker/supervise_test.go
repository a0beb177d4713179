package broker

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	testGroup = "workers"
	patience  = 15 * time.Second
)

// A rawMember sends a group's requests one at a time, and never a heartbeat. Its
// rebalance timeout outlasts the test, so nothing passes by reaching that.
type rawMember struct {
	t       *testing.T
	conn    *net.TCPConn
	session time.Duration
	joined  kmsg.JoinGroupResponse
}

func connect(t *testing.T, b *Broker, session time.Duration) *rawMember {
	conn := ok(net.Dial("tcp", b.Addr()))(t)
	t.Cleanup(func() { conn.Close() })
	ok(0, conn.SetDeadline(time.Now().Add(patience)))(t)
	return &rawMember{t: t, conn: conn.(*net.TCPConn), session: session, joined: kmsg.JoinGroupResponse{Version: 1}}
}

func (m *rawMember) send(request kmsg.Request) {
	m.t.Helper()
	ok(m.conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 0)))(m.t)
}

func (m *rawMember) receive(response kmsg.Response) {
	m.t.Helper()
	var size uint32
	if err := binary.Read(m.conn, binary.BigEndian, &size); err != nil {
		m.t.Fatalf("%s was not answered: %v", kmsg.NameForKey(response.Key()), err)
	}
	body := make([]byte, size)
	ok(io.ReadFull(m.conn, body))(m.t)
	ok(0, response.ReadFrom(body[4:]))(m.t)
}

func (m *rawMember) join() {
	m.send(&kmsg.JoinGroupRequest{
		Version: 1, Group: testGroup, MemberID: m.joined.MemberID,
		SessionTimeoutMillis: int32(m.session.Milliseconds()), RebalanceTimeoutMillis: int32(time.Hour.Milliseconds()),
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
	})
}

func (m *rawMember) awaitJoin() {
	m.t.Helper()
	m.receive(&m.joined)
	ok(0, kerr.ErrorForCode(m.joined.ErrorCode))(m.t)
}

func (m *rawMember) sync() error {
	m.t.Helper()
	m.send(&kmsg.SyncGroupRequest{Group: testGroup, MemberID: m.joined.MemberID, Generation: m.joined.Generation})
	var response kmsg.SyncGroupResponse
	m.receive(&response)
	return kerr.ErrorForCode(response.ErrorCode)
}

// lead joins and syncs.
func (m *rawMember) lead() {
	m.t.Helper()
	m.join()
	m.awaitJoin()
	ok(0, m.sync())(m.t)
}

// die returns once the broker has closed its end too.
func (m *rawMember) die() {
	ok(0, m.conn.CloseWrite())(m.t)
	ok(io.Copy(io.Discard, m.conn))(m.t)
}

func awaitMembers(t *testing.T, b *Broker, want int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	group, err := b.Cluster().WaitGroupInfo(ctx, testGroup, func(g *kfake.GroupInfo) bool { return len(g.Members) == want })
	if err != nil {
		t.Fatalf("the group is in state %s with %d members, want %d", group.State, len(group.Members), want)
	}
}

func TestMembersThatDieWhileJoiningAreRemoved(t *testing.T) {
	t.Parallel()
	b, _ := open(t, "")
	leader := connect(t, b, 3*time.Second)
	leader.lead()
	// kfake starts a dead member's session on the toss of a coin.
	const dead = 30
	for range dead {
		m := connect(t, b, time.Second)
		m.join()
		m.die()
	}
	awaitMembers(t, b, 1+dead)
	leader.lead()
	awaitMembers(t, b, 0)
}

func TestAMemberOutlastsItsSessionWhileItWaitsToJoin(t *testing.T) {
	t.Parallel()
	b, _ := open(t, "")
	survivor, dead := connect(t, b, 2*time.Second), connect(t, b, 3*time.Second)
	survivor.lead()
	dead.join()
	awaitMembers(t, b, 2)
	survivor.lead()
	dead.awaitJoin()
	ok(0, dead.sync())(t)
	survivor.lead() // waits for the other's session to end
	if n := len(survivor.joined.Members); n != 1 {
		t.Errorf("the generation has %d members", n)
	}
}

func TestAMemberOutlastsItsSessionWhileItWaitsForADeadLeader(t *testing.T) {
	t.Parallel()
	b, _ := open(t, "")
	leader, follower := connect(t, b, 4*time.Second), connect(t, b, time.Second)
	leader.lead()
	follower.join()
	awaitMembers(t, b, 2)
	leader.join()
	follower.awaitJoin()
	if err := follower.sync(); !errors.Is(err, kerr.RebalanceInProgress) {
		t.Fatalf("SyncGroup gave %v", err)
	}
	follower.lead()
}
