package group

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/zeebo/xxh3"

	"github.com/weir/weir/kafka"
)

// Members speak Kafka's consumer protocol, so that its tools can show who owns what. Weir's own part is the user data:
// this version byte, then JSON. Adding a field that older members may ignore needs no new version.
const wireVersion = 1

// A subscription is what a member tells the leader.
type subscription struct {
	Run         uint64          `json:"run"`
	Join        int             `json:"join"` // Kafka rebalances for a follower only if its metadata has changed
	OptionsHash uint64          `json:"fit"`
	Plan        uint64          `json:"plan"`
	Started     int64           `json:"started"`
	Sources     []string        `json:"sources"`
	Shuffle     string          `json:"shuffle"`
	Draining    bool            `json:"draining,omitempty"`
	DrainEnds   wireEnds        `json:"drain_ends,omitempty"`
	DrainUntil  int64           `json:"drain_until,omitempty"`
	OnDisk      map[int32]int64 `json:"on_disk,omitempty"`
	Address     string          `json:"address,omitempty"`

	WantedStandbys int            `json:"wanted_standbys,omitempty"`
	Standbys       map[int32]bool `json:"standbys,omitempty"` // whether each is warm
	Leaving        bool           `json:"leaving,omitempty"`
}

// An assignment is what the leader tells a member. Kafka hands a restarted static member its predecessor's,
// so Run and OptionsHash repeat the subscription that it answers.
type assignment struct {
	Run         uint64           `json:"run"`
	OptionsHash uint64           `json:"fit"`
	Round       uint32           `json:"round"`
	Counts      map[string]int32 `json:"counts"`
	Instances   []string         `json:"instances"`
	Inactive    bool             `json:"standby,omitempty"`
	Draining    bool             `json:"draining,omitempty"`
	DrainEnds   wireEnds         `json:"drain_ends,omitempty"`
	DrainUntil  int64            `json:"drain_until,omitempty"`

	Standbys    []int32 `json:"standbys,omitempty"`
	Incoming    []int32 `json:"incoming,omitempty"`
	HandingOver bool    `json:"handing_over,omitempty"` // it is leaving, and should work on until a later round
	Released    bool    `json:"released,omitempty"`     // some member gives partitions up, so another round follows

	Stopped []string `json:"stopped,omitempty"` // see stoppedAfter

	partitions []kafka.Partition // sorted
}

func (g *assignment) inheritedBy(run uint64) bool { return g.Run != 0 && g.Run != run }

func (g *assignment) public() Assignment {
	a := Assignment{
		Partitions: slices.Clone(g.partitions), Counts: g.Counts, Instances: g.Instances, Inactive: g.Inactive, Round: g.Round,
		Standbys: g.Standbys, Incoming: g.Incoming,
	}
	if g.Draining {
		ends := g.DrainEnds.byPartition()
		a.Drain = &Drain{ID: hashEnds(ends) + 2*uint64(g.DrainUntil), Ends: ends, Until: g.DrainUntil}
	}
	return a
}

// hashOptions hashes all that must be the same for a member to work on its predecessor's assignment.
func hashOptions(o Options) uint64 {
	var drain uint64
	if o.DrainEnds != nil {
		drain = hashEnds(o.DrainEnds) + uint64(o.DrainUntil)
	}
	return xxh3.Hash(fmt.Appendf(nil, "%d %d %q %q", o.Plan, drain, o.Shuffle, o.Sources))
}

func hashEnds(ends map[kafka.Partition]int64) uint64 {
	var b []byte
	for _, p := range slices.SortedFunc(maps.Keys(ends), kafka.Partition.Compare) {
		b = append(append(b, p.Topic...), 0)
		b = binary.BigEndian.AppendUint32(b, uint32(p.Index))
		b = binary.BigEndian.AppendUint64(b, uint64(ends[p]))
	}
	return max(xxh3.Hash(b), 1)
}

type wireEnds map[string]map[int32]int64

func endsToWire(ends map[kafka.Partition]int64) wireEnds {
	w := wireEnds{}
	for p, end := range ends {
		if w[p.Topic] == nil {
			w[p.Topic] = map[int32]int64{}
		}
		w[p.Topic][p.Index] = end
	}
	return w
}

func (w wireEnds) byPartition() map[kafka.Partition]int64 {
	ends := map[kafka.Partition]int64{}
	for topic, partitions := range w {
		for index, end := range partitions {
			ends[kafka.Partition{Topic: topic, Index: index}] = end
		}
	}
	return ends
}

func encodeSubscription(b subscription, owned []kafka.Partition, generation int32) []byte {
	meta := kmsg.NewConsumerMemberMetadata()
	meta.Version, meta.Generation = 2, generation
	meta.Topics = append(slices.Clone(b.Sources), b.Shuffle)
	meta.UserData = encodeUserData(b)
	for topic, indexes := range kafka.ByTopic(owned) {
		meta.OwnedPartitions = append(meta.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: indexes})
	}
	return meta.AppendTo(nil)
}

// decodeMember leaves out a subscription that it cannot read. Such a member is inactive, and its claims still count.
func decodeMember(joined kmsg.JoinGroupResponseMember) peer {
	m := peer{id: joined.MemberID}
	if joined.InstanceID != nil {
		m.instance = *joined.InstanceID
	}
	meta := kmsg.NewConsumerMemberMetadata()
	if meta.ReadFrom(joined.ProtocolMetadata) != nil {
		return m
	}
	for _, t := range meta.OwnedPartitions {
		for _, index := range t.Partitions {
			m.owned = append(m.owned, kafka.Partition{Topic: t.Topic, Index: index})
		}
	}
	m.subscription, _ = decodeUserData[subscription](meta.UserData)
	return m
}

func encodeAssignment(g assignment) []byte {
	a := kmsg.NewConsumerMemberAssignment()
	a.UserData = encodeUserData(g)
	for topic, indexes := range kafka.ByTopic(g.partitions) {
		a.Topics = append(a.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: indexes})
	}
	return a.AppendTo(nil)
}

func decodeAssignment(encoded []byte) (*assignment, error) {
	a := kmsg.NewConsumerMemberAssignment()
	if err := a.ReadFrom(encoded); err != nil {
		return nil, unreadableAssignment(err)
	}
	g, err := decodeUserData[assignment](a.UserData)
	if err != nil {
		return nil, unreadableAssignment(err)
	}
	for _, t := range a.Topics {
		for _, index := range t.Partitions {
			g.partitions = append(g.partitions, kafka.Partition{Topic: t.Topic, Index: index})
		}
	}
	slices.SortFunc(g.partitions, kafka.Partition.Compare)
	return g, nil
}

func unreadableAssignment(err error) error {
	return &kafka.Fatal{Problem: "cannot read the assignment from the group's leader", Err: err, Remedy: "run the same release of Weir as the other instances"}
}

func encodeUserData[T subscription | assignment](message T) []byte {
	encoded, _ := json.Marshal(message) // numbers, strings, slices and maps cannot fail
	return append([]byte{wireVersion}, encoded...)
}

func decodeUserData[T subscription | assignment](data []byte) (*T, error) {
	if len(data) == 0 {
		return nil, errors.New("it has no user data")
	}
	if data[0] != wireVersion {
		return nil, fmt.Errorf("it has format %d, and this release knows format %d", data[0], wireVersion)
	}
	message := new(T)
	if err := json.Unmarshal(data[1:], message); err != nil {
		return nil, err
	}
	return message, nil
}
