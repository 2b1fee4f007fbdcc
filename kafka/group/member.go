// Package group shares a job's partitions among its instances, as a Kafka consumer group with a cooperative
// assignor of its own. It also fences the commits of an instance that has lost partitions.
package group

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

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/internal/conn"
)

const (
	heartbeatEvery        = 250 * time.Millisecond // also how soon members hear of a rebalance
	partitionCheckEvery   = 3 * time.Second
	defaultSessionTimeout = 10 * time.Second
)

// A Drain is the one set of end offsets that a whole group reads up to.
type Drain struct {
	ID    uint64 // a hash of the rest
	Ends  map[kafka.Partition]int64
	Until int64 // the greatest of the members' DrainUntil
}

// An Assignment is all that a member works on.
type Assignment struct {
	Partitions []kafka.Partition
	Counts     map[string]int32 // partitions per topic
	Drain      *Drain           // nil unless a member with this plan is draining
	Instances  []string         // every member of the group
	Round      uint32           // the same for all who were given their partitions together
	Inactive   bool             // another plan is at work
	Standbys   []int32          // the shards whose changelogs it is to follow
	Incoming   []int32          // those of them that it gets once they are warm
}

// Options describe a member. Its callbacks are called one at a time.
type Options struct {
	Name, Instance string
	Address        string // where the other members can ask it about its partitions; may be empty
	Sources        []string
	Shuffle        string
	Plan           uint64    // members with different plans never work at the same time
	Started        time.Time // between plans with as many members, the one started last works
	// DrainEnds is nil unless draining. The group drains to each partition's greatest proposal,
	// or to 0 in a partition for which there is none.
	DrainEnds map[kafka.Partition]int64
	// DrainUntil is the time that the member would have the drain reach.
	DrainUntil int64
	// OnDisk, if set, returns the changelog offset of each shard that is on the local disk.
	OnDisk func() map[int32]int64
	// Standbys returns the shards that the member follows, and whether each is warm. A shard is
	// taken from its owner only for a member that has it warm. Call Member.Warmed when one becomes so.
	Standbys func() map[int32]bool
	// WantedStandbys is how many other members should follow each shard. The greatest among the members holds.
	WantedStandbys int
	SessionTimeout time.Duration
	// Revoke returns once the work on these partitions is committed or dropped.
	// If they are lost, they are all that the member had, and no commit can succeed.
	Revoke func(gone []kafka.Partition, lost bool)
	// Assign gets the whole assignment after every rebalance, even if it is unchanged.
	Assign func(Assignment)
}

// A Member is one instance's static membership in a job's consumer group.
//
// franz-go joins, heartbeats and finds the coordinator. It is told that the member owns nothing, so it never
// fetches or commits. Ownership is kept here instead, where commits can be checked against it.
type Member struct {
	cluster   *kafka.Cluster
	options   Options
	run       uint64 // tells this member from a predecessor with the same instance ID
	ownership *ownership

	client  *kgo.Client
	started chan struct{} // closed once client is set
	ctx     context.Context
	stop    context.CancelFunc

	failed   chan error
	failure  atomic.Pointer[error]
	failOnce sync.Once

	leaving     atomic.Bool
	handingOver chan bool                  // the last answer to a member that is leaving
	awaited     atomic.Pointer[[2][]int32] // see awaitWarmth

	// The rest belongs to the callbacks.
	stopped     []string     // from the last round; see stoppedAfter
	subscribed  subscription // at the last join
	seen        Identity     // from the last answer to a join
	drainEnds   map[kafka.Partition]int64
	drainUntil  int64
	recordBytes int         // of all subscriptions and assignments, until the round that this member leads is stored
	assigned    *assignment // from the last sync; nil if it was not meant for this member
}

// Join starts to join the group, and returns without waiting for an assignment.
func Join(c *kafka.Cluster, o Options) (*Member, error) {
	if o.Name == "" || o.Instance == "" || o.Shuffle == "" {
		return nil, errors.New("joining a group needs its name, an instance ID and a shuffle topic")
	}
	if o.SessionTimeout == 0 {
		o.SessionTimeout = defaultSessionTimeout
	}
	o.Sources = slices.Compact(slices.Sorted(slices.Values(o.Sources)))
	m := &Member{
		cluster: c, options: o, run: rand.Uint64() | 1, ownership: newOwnership(), drainEnds: o.DrainEnds, drainUntil: o.DrainUntil,
		started: make(chan struct{}), failed: make(chan error, 1), handingOver: make(chan bool, 1),
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	client, err := c.Conn.NewClient(
		kgo.WithContext(m.ctx),
		kgo.ConsumerGroup(o.Name),
		kgo.InstanceID(o.Instance),
		kgo.ConsumeTopics(m.topics()...), // so that the leader notices new partitions
		kgo.MetadataMaxAge(partitionCheckEvery),
		kgo.Balancers(protocol{m}),
		kgo.DisableAutoCommit(),
		kgo.SessionTimeout(o.SessionTimeout),
		kgo.HeartbeatInterval(min(heartbeatEvery, o.SessionTimeout/3)),
		kgo.RebalanceTimeout(max(time.Minute, 2*o.SessionTimeout)),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { m.apply() }),
		kgo.WithHooks(sessionHook{m}),
	)
	if err != nil {
		m.stop()
		return nil, err
	}
	m.client = client
	close(m.started)
	return m, nil
}

// Failed yields a *Fatal if the member has had to give up. Its partitions were revoked as lost before that.
func (m *Member) Failed() <-chan error { return m.failed }

// Rebalance asks for a new assignment.
func (m *Member) Rebalance() { m.client.ForceRebalance() }

// Leave removes the member from the group, so that the others take over at once. Commit first: it revokes nothing.
// If the coordinator cannot be told, they take over when the session has timed out.
func (m *Member) Leave(ctx context.Context) {
	m.stopJoining()
	if m.failure.Load() == nil { // else the instance ID may be a successor's
		// franz-go sends no LeaveGroup for a static member.
		id, _ := m.client.GroupMetadata()
		if err := removeMember(ctx, m.cluster, m.options.Name, m.options.Instance, id); err != nil {
			m.cluster.Conn.Log.Warn("could not leave the group; the others take over after the session timeout", "error", err)
		}
	}
	m.Close(ctx)
}

// Close ends the membership but keeps its place until the session times out, for a restart under the same instance ID.
// Like Leave, it waits for a running callback only until the context ends.
func (m *Member) Close(ctx context.Context) {
	m.stopJoining()
	closed := make(chan struct{})
	go func() {
		m.client.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-ctx.Done():
	}
}

func (m *Member) stopJoining() {
	m.stop()
	m.ownership.end()
}

func (m *Member) topics() []string {
	return append(slices.Clip(m.options.Sources), m.options.Shuffle)
}

// apply hands the last sync's outcome to the engine. Heartbeats go on meanwhile, and the next join waits for it.
func (m *Member) apply() {
	if m.ctx.Err() != nil {
		return
	}
	assigned := m.assigned
	if assigned == nil {
		m.client.ForceRebalance()
		return
	}
	if m.subscribed.Leaving {
		m.answerHandOver(true) // at least until what it gives up is committed
	}
	if assigned.inheritedBy(m.run) {
		assigned.partitions = m.withoutLostShards(assigned.partitions)
	}
	gone := slices.DeleteFunc(m.ownership.partitions(), func(p kafka.Partition) bool {
		_, kept := slices.BinarySearchFunc(assigned.partitions, p, kafka.Partition.Compare)
		return kept
	})
	if len(gone) > 0 {
		m.options.Revoke(gone, false)
	}
	if !m.ownership.own(assigned.partitions) {
		return
	}
	a := assigned.public()
	if assigned.inheritedBy(m.run) {
		a.Round = uint32(m.run) // the others of that round may have died with the predecessor
	}
	if m.drainEnds != nil && a.Drain != nil {
		// Proposing what was agreed keeps the drain the same when the member that proposed it leaves.
		m.drainEnds, m.drainUntil = greatestEnds(m.drainEnds, a.Drain.Ends), max(m.drainUntil, a.Drain.Until)
	}
	m.options.Assign(a)
	// What was given up moves in the next rebalance. A predecessor may have died owing one.
	if len(gone) > 0 || assigned.inheritedBy(m.run) {
		m.client.ForceRebalance()
	} else if m.awaitWarmth(assigned); assigned.Released {
		go m.hastenNextRound(m.seen)
	}
	if m.subscribed.Leaving {
		m.answerHandOver(assigned.HandingOver)
	}
}

// lose fails the commits that are under way, and then waits for the engine to drop its work.
func (m *Member) lose(cause error) {
	if gone := m.ownership.dropAll(); len(gone) > 0 && m.ctx.Err() == nil {
		m.cluster.Conn.Log.Warn("lost the group's partitions; dropping uncommitted work", "cause", cause)
		m.options.Revoke(gone, true)
	}
}

// sessionHook hears of every error that ends a session, before franz-go joins again.
type sessionHook struct{ *Member }

func (h sessionHook) OnGroupManageError(err error) {
	h.lose(err)
	if refused := h.fatalError(err); refused != nil {
		h.failOnce.Do(func() {
			h.failure.Store(&refused)
			h.stopJoining()
			h.failed <- refused
		})
	}
}

// fatalError returns a *Fatal if joining again would meet the same error.
func (m *Member) fatalError(err error) error {
	o := m.options
	doing := "joining group " + o.Name
	switch {
	case errors.Is(err, kerr.FencedInstanceID):
		return &kafka.Fatal{
			Problem: fmt.Sprintf("another instance has joined group %s as %q", o.Name, o.Instance),
			Remedy:  "give each instance its own WEIR_INSTANCE_ID and its own WEIR_STATE_DIR",
		}
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return &kafka.Fatal{Problem: fmt.Sprintf("group %s is in use by consumers other than Weir", o.Name), Remedy: "rename the job, or set WEIR_PREFIX"}
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return &kafka.Fatal{
			Problem: fmt.Sprintf("%s: the brokers refuse a session timeout of %s", doing, o.SessionTimeout),
			Remedy:  "choose one between their group.min.session.timeout.ms and group.max.session.timeout.ms",
		}
	case errors.Is(err, kerr.GroupMaxSizeReached):
		return &kafka.Fatal{Problem: doing, Err: err, Remedy: "run fewer instances, or raise the brokers' group.max.size"}
	case errors.Is(err, kerr.UnknownServerError) && m.recordBytes > kafka.MaxGroupBatchBytes: // Kafka has no code for it
		return &kafka.Fatal{
			Problem: fmt.Sprintf("%s: the brokers refuse to store its members and their partitions, which take %d KiB", doing, m.recordBytes>>10),
			Remedy:  "run fewer instances, or raise max.message.bytes of the topic __consumer_offsets",
		}
	case errors.Is(err, kerr.InvalidGroupID), errors.Is(err, kerr.InvalidRequest):
		return &kafka.Fatal{Problem: doing, Err: err, Remedy: "use only letters, digits, dots, underscores and hyphens in its name and in WEIR_INSTANCE_ID"}
	}
	return conn.AsFatal(doing, err)
}

// TransactionalID returns the ID that the member writes under. It fails once the member has given up,
// because the ID may be a successor's by then.
func (m *Member) TransactionalID() (string, error) {
	if failed := m.failure.Load(); failed != nil {
		return "", *failed
	}
	return conn.TransactionalID(m.options.Name, m.options.Instance), nil
}
