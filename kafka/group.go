package kafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	heartbeatEvery        = 500 * time.Millisecond // also how soon members hear of a rebalance
	partitionCheckEvery   = 3 * time.Second
	defaultSessionTimeout = 10 * time.Second
)

// A Drain is the one set of end offsets that a whole group reads up to.
type Drain struct {
	ID    uint64 // a hash of the rest
	Ends  map[Partition]int64
	Until int64 // the greatest of the members' DrainUntil
}

// An Assignment is all that a member works on.
type Assignment struct {
	Partitions []Partition
	Counts     map[string]int32 // partitions per topic
	Drain      *Drain           // nil unless a member with this plan is draining
	Instances  []string         // every member of the group
	Round      uint32           // the same for all who were given their partitions together
	Standby    bool             // another plan is at work
}

// GroupOptions describe a member. Its callbacks are called one at a time.
type GroupOptions struct {
	Name, Instance string
	Address        string // where the other members can ask it about its partitions; may be empty
	Sources        []string
	Shuffle        string
	Plan           uint64    // members with different plans never work at the same time
	Started        time.Time // between plans with as many members, the one started last works
	// DrainEnds is nil unless draining. The group drains to each partition's greatest proposal,
	// or to 0 in a partition for which there is none.
	DrainEnds map[Partition]int64
	// DrainUntil is the time that the member would have the drain reach.
	DrainUntil int64
	// OnDisk, if set, returns the changelog offset of each shard that is on the local disk.
	OnDisk         func() map[int32]int64
	SessionTimeout time.Duration
	// Revoke returns once the work on these partitions is committed or dropped.
	// If they are lost, they are all that the member had, and no commit can succeed.
	Revoke func(gone []Partition, lost bool)
	// Assign gets the whole assignment after every rebalance, even if it is unchanged.
	Assign func(Assignment)
}

// A Group is one instance's static membership in a job's consumer group.
//
// franz-go joins, heartbeats and finds the coordinator. It is told that the member owns nothing, so it never
// fetches or commits. Ownership is kept here instead, where commits can be checked against it.
type Group struct {
	cluster *Cluster
	options GroupOptions
	run     uint64 // tells this member from a predecessor with the same instance ID
	tenure  *tenure

	client  *kgo.Client
	started chan struct{} // closed once client is set
	ctx     context.Context
	stop    context.CancelFunc

	failed   chan error
	failure  atomic.Pointer[error]
	failOnce sync.Once

	// The rest belongs to the callbacks.
	joins      int
	seen       membership // from the last answer to a join
	drainEnds  map[Partition]int64
	drainUntil int64
	granted    *grant // from the last sync; nil if it was not meant for this member
}

// Join starts to join the group, and returns without waiting for an assignment.
func (c *Cluster) Join(o GroupOptions) (*Group, error) {
	if o.Name == "" || o.Instance == "" || o.Shuffle == "" {
		return nil, errors.New("joining a group needs its name, an instance ID and a shuffle topic")
	}
	if o.SessionTimeout == 0 {
		o.SessionTimeout = defaultSessionTimeout
	}
	o.Sources = slices.Compact(slices.Sorted(slices.Values(o.Sources)))
	g := &Group{
		cluster: c, options: o, run: rand.Uint64() | 1, tenure: newTenure(), drainEnds: o.DrainEnds, drainUntil: o.DrainUntil,
		started: make(chan struct{}), failed: make(chan error, 1),
	}
	g.ctx, g.stop = context.WithCancel(context.Background())
	client, err := c.newClient(
		kgo.WithContext(g.ctx),
		kgo.ConsumerGroup(o.Name),
		kgo.InstanceID(o.Instance),
		kgo.ConsumeTopics(g.topics()...), // so that the leader notices new partitions
		kgo.MetadataMaxAge(partitionCheckEvery),
		kgo.Balancers(protocol{g}),
		kgo.DisableAutoCommit(),
		kgo.SessionTimeout(o.SessionTimeout),
		kgo.HeartbeatInterval(min(heartbeatEvery, o.SessionTimeout/3)),
		kgo.RebalanceTimeout(max(time.Minute, 2*o.SessionTimeout)),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { g.apply() }),
		kgo.WithHooks(sessionHook{g}),
	)
	if err != nil {
		g.stop()
		return nil, err
	}
	g.client = client
	close(g.started)
	return g, nil
}

// Failed yields a *Fatal if the member has had to give up. Its partitions were revoked as lost before that.
func (g *Group) Failed() <-chan error { return g.failed }

// Rebalance asks for a new assignment.
func (g *Group) Rebalance() { g.client.ForceRebalance() }

// Leave removes the member from the group, so that the others take over at once. Commit first: it revokes nothing.
// If the coordinator cannot be told, they take over when the session has timed out.
func (g *Group) Leave(ctx context.Context) {
	g.halt()
	if g.failure.Load() == nil { // else the instance ID may be a successor's
		if err := g.resign(ctx); err != nil {
			g.cluster.log.Warn("could not leave the group; the others take over after the session timeout", "error", err)
		}
	}
	g.Close(ctx)
}

// Close ends the membership but keeps its place until the session times out, for a restart under the same instance ID.
// Like Leave, it waits for a running callback only until the context ends.
func (g *Group) Close(ctx context.Context) {
	g.halt()
	closed := make(chan struct{})
	go func() {
		g.client.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-ctx.Done():
	}
}

func (g *Group) halt() {
	g.stop()
	g.tenure.end()
}

// resign does what franz-go leaves undone for a static member.
func (g *Group) resign(ctx context.Context) error {
	member, _ := g.client.GroupMetadata()
	return g.cluster.removeMember(ctx, g.options.Name, g.options.Instance, member)
}

// Evict takes away the place that an instance kept when it closed.
func (c *Cluster) Evict(ctx context.Context, group, instance string) error {
	return failure("removing "+instance+" from group "+group, c.removeMember(ctx, group, instance, ""))
}

func (c *Cluster) removeMember(ctx context.Context, group, instance, member string) error {
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group = group
	req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: member, InstanceID: &instance}}
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return err
	}
	// An error for the member itself means that it is gone already.
	if err := kerr.ErrorForCode(resp.ErrorCode); !errors.Is(err, kerr.UnknownMemberID) && !errors.Is(err, kerr.GroupIDNotFound) {
		return err
	}
	return nil
}

func (g *Group) topics() []string {
	return append(slices.Clip(g.options.Sources), g.options.Shuffle)
}

// apply hands the last sync's outcome to the engine. Heartbeats go on meanwhile, and the next join waits for it.
func (g *Group) apply() {
	if g.ctx.Err() != nil {
		return
	}
	granted := g.granted
	if granted == nil {
		g.client.ForceRebalance()
		return
	}
	gone := slices.DeleteFunc(g.tenure.partitions(), func(p Partition) bool {
		_, kept := slices.BinarySearchFunc(granted.partitions, p, comparePartitions)
		return kept
	})
	if len(gone) > 0 {
		g.options.Revoke(gone, false)
	}
	if !g.tenure.own(granted.partitions) {
		return
	}
	assignment := granted.assignment()
	if granted.inheritedBy(g.run) {
		assignment.Round = uint32(g.run) // the others of that round may have died with the predecessor
	}
	if g.drainEnds != nil && assignment.Drain != nil {
		// Proposing what was agreed keeps the drain the same when the member that proposed it leaves.
		g.drainEnds, g.drainUntil = greatestEnds(g.drainEnds, assignment.Drain.Ends), max(g.drainUntil, assignment.Drain.Until)
	}
	g.options.Assign(assignment)
	// What was given up moves in the next rebalance. A predecessor may have died owing one.
	if len(gone) > 0 || granted.inheritedBy(g.run) {
		g.client.ForceRebalance()
	}
}

// lose fails the commits that are under way, and then waits for the engine to drop its work.
func (g *Group) lose(cause error) {
	if gone := g.tenure.forfeit(); len(gone) > 0 && g.ctx.Err() == nil {
		g.cluster.log.Warn("lost the group's partitions; dropping uncommitted work", "cause", cause)
		g.options.Revoke(gone, true)
	}
}

// sessionHook hears of every error that ends a session, before franz-go joins again.
type sessionHook struct{ *Group }

func (h sessionHook) OnGroupManageError(err error) {
	h.lose(err)
	if refused := h.refusal(err); refused != nil {
		h.failOnce.Do(func() {
			h.failure.Store(&refused)
			h.halt()
			h.failed <- refused
		})
	}
}

// refusal returns a *Fatal if joining again would meet the same error.
func (g *Group) refusal(err error) error {
	o := g.options
	doing := "joining group " + o.Name
	switch {
	case errors.Is(err, kerr.FencedInstanceID):
		return &Fatal{
			Problem: fmt.Sprintf("another instance has joined group %s as %q", o.Name, o.Instance),
			Remedy:  "give each instance its own WEIR_INSTANCE_ID and its own WEIR_STATE_DIR",
		}
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return &Fatal{Problem: fmt.Sprintf("group %s is in use by consumers other than Weir", o.Name), Remedy: "rename the job, or set WEIR_PREFIX"}
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return &Fatal{
			Problem: fmt.Sprintf("%s: the brokers refuse a session timeout of %s", doing, o.SessionTimeout),
			Remedy:  "choose one between their group.min.session.timeout.ms and group.max.session.timeout.ms",
		}
	case errors.Is(err, kerr.GroupMaxSizeReached):
		return &Fatal{Problem: doing, Err: err, Remedy: "run fewer instances, or raise the brokers' group.max.size"}
	case errors.Is(err, kerr.InvalidGroupID), errors.Is(err, kerr.InvalidRequest):
		return &Fatal{Problem: doing, Err: err, Remedy: "use only letters, digits, dots, underscores and hyphens in its name and in WEIR_INSTANCE_ID"}
	}
	return fatal(doing, err)
}
