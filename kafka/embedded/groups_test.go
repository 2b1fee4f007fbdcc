package embedded

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A member speaks the group protocol by hand, so that it can die at any step.
type member struct {
	*testing.T
	broker          *Broker
	client          *kgo.Client
	group, instance string
	session         time.Duration

	joined *kmsg.JoinGroupResponse
}

func newMember(t *testing.T, b *Broker, group, instance string, session time.Duration) *member {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()))
	mustWork(t, err)
	t.Cleanup(client.Close)
	return &member{T: t, broker: b, client: client, group: group, instance: instance, session: session, joined: &kmsg.JoinGroupResponse{}}
}

func (m *member) join(ctx context.Context) error {
	req := kmsg.NewPtrJoinGroupRequest()
	req.Group, req.MemberID, req.InstanceID, req.ProtocolType = m.group, m.joined.MemberID, &m.instance, "test"
	req.SessionTimeoutMillis, req.RebalanceTimeoutMillis = int32(m.session.Milliseconds()), int32(time.Hour.Milliseconds())
	req.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "test"}}
	joined, err := req.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	m.joined = joined
	return kerr.ErrorForCode(joined.ErrorCode)
}

func (m *member) sync(ctx context.Context) error {
	req := kmsg.NewPtrSyncGroupRequest()
	req.Group, req.MemberID, req.InstanceID, req.Generation = m.group, m.joined.MemberID, &m.instance, m.joined.Generation
	for _, other := range m.joined.Members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: other.MemberID})
	}
	synced, err := req.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(synced.ErrorCode)
}

func (m *member) awaitGroup(state string, members int) {
	m.Helper()
	group, err := m.broker.fake.WaitGroupInfo(patiently(m.T), m.group, func(g *kfake.GroupInfo) bool { return g.State == state && len(g.Members) == members })
	if err != nil {
		m.Fatalf("the group is %s with %d members, want %s with %d", group.State, len(group.Members), state, members)
	}
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestAMemberThatDiesWhileItJoinsExpires(t *testing.T) {
	b, _ := startWith(t, nil)
	for i := range 10 { // kfake's own fault strikes every second time
		group, ctx := fmt.Sprint("group", i), patiently(t)
		leader, mortal := newMember(t, b, group, "leader", time.Minute), newMember(t, b, group, "mortal", 100*time.Millisecond)
		mustWork(t, leader.join(ctx))
		var joining sync.WaitGroup
		joining.Go(func() { _ = mortal.join(ctx) })
		leader.awaitGroup("PreparingRebalance", 2)
		mortal.client.Close()
		joining.Wait()
		mustWork(t, leader.join(ctx))
		_ = leader.sync(ctx) // it fails if the other has expired already
		leader.awaitGroup("PreparingRebalance", 1)
	}
}

func TestARestartOfAMemberThatWaitedForItsLeaderDelaysNobody(t *testing.T) {
	b, _ := startWith(t, nil)
	ctx, syncing := patiently(t), make(chan struct{})
	leader, follower, restarted := newMember(t, b, "group", "a", time.Minute), newMember(t, b, "group", "b", time.Minute), newMember(t, b, "group", "b", time.Minute)
	var others sync.WaitGroup
	defer others.Wait()
	mustWork(t, leader.join(ctx))
	others.Go(func() {
		if follower.join(ctx) == nil {
			close(syncing)
			_ = follower.sync(ctx) // it is fenced
		}
	})
	leader.awaitGroup("PreparingRebalance", 2)
	mustWork(t, leader.join(ctx))
	<-syncing
	time.Sleep(100 * time.Millisecond) // no state of the group tells that the request has arrived
	others.Go(func() { _ = restarted.join(ctx) })
	leader.awaitGroup("PreparingRebalance", 2)
	mustWork(t, leader.join(ctx))
}
