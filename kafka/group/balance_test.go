package group

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/internal/conn"
)

func subscriber(name string, plan uint64, started int64, sources ...string) peer {
	return peer{id: name, instance: name, subscription: &subscription{Run: 1, Plan: plan, Started: started, Sources: sources, Shuffle: "shuffle"}}
}

// rebalance runs one round after the members have restored what is to move to them, and reports how many partitions were taken from their owners.
func rebalance(t *testing.T, members []peer, counts map[string]int32) (revoked int) {
	t.Helper()
	for i, g := range balance(members, counts) {
		if s := members[i].subscription; s != nil {
			s.Standbys = map[int32]bool{}
			for _, shard := range g.Incoming {
				s.Standbys[shard] = true
			}
		}
	}
	owners := map[kafka.Partition]int{}
	for i, m := range members {
		for _, p := range m.owned {
			owners[p] = i
		}
	}
	for i, g := range balance(members, counts) {
		for _, p := range g.partitions {
			if owner, owned := owners[p]; owned && owner != i {
				t.Fatalf("%s was granted to member %d while member %d had it", p, i, owner)
			}
			owners[p] = i
		}
		for _, p := range members[i].owned {
			if !slices.Contains(g.partitions, p) {
				revoked++
			}
		}
		members[i].owned = g.partitions
	}
	return revoked
}

func sharesOf(members []peer, topic string) (sizes []int) {
	for _, m := range members {
		others := func(p kafka.Partition) bool { return topic != "" && p.Topic != topic }
		sizes = append(sizes, len(slices.DeleteFunc(slices.Clone(m.owned), others)))
	}
	return sizes
}

func expectEven(t *testing.T, members []peer, topic string, partitions int32) {
	t.Helper()
	sizes, sum := sharesOf(members, topic), 0
	for _, n := range sizes {
		sum += n
	}
	if sum != int(partitions) || slices.Max(sizes)-slices.Min(sizes) > 1 {
		t.Fatalf("%d partitions of %q are spread as %v", partitions, topic, sizes)
	}
}

func TestBalanceIsEvenAndSettlesInTwoRounds(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		sources := []string{"a", "b", "c", "d", "e"}[:1+rng.IntN(5)]
		counts := map[string]int32{"shuffle": 1 + rng.Int32N(16)}
		for _, topic := range sources {
			counts[topic] = 1 + rng.Int32N(12)
		}
		var members []peer
		for step := range 25 {
			switch n := len(members); {
			case n > 1 && rng.IntN(3) == 0:
				i := rng.IntN(n)
				members = slices.Delete(members, i, i+1)
			case n > 0 && rng.IntN(5) == 0:
				counts[sources[rng.IntN(len(sources))]] += 1 + rng.Int32N(3)
			default:
				m := subscriber(fmt.Sprint(step), 1, 0, sources...)
				m.subscription.OnDisk = map[int32]int64{}
				for range rng.IntN(8) {
					m.subscription.OnDisk[rng.Int32N(20)] = rng.Int64N(100)
				}
				members = slices.Insert(members, rng.IntN(n+1), m)
			}
			rebalance(t, members, counts)
			if rebalance(t, members, counts) > 0 {
				t.Fatalf("seed %d, step %d: the second round revoked again", seed, step)
			}
			var total int32
			for topic, n := range counts {
				expectEven(t, members, topic, n)
				total += n
			}
			expectEven(t, members, "", total)
			if rebalance(t, members, counts) > 0 {
				t.Fatalf("seed %d, step %d: an even assignment was changed", seed, step)
			}
		}
	}
}

func TestANewMemberTakesOnlyItsShare(t *testing.T) {
	counts := map[string]int32{"a": 12, "b": 5, "shuffle": 16}
	var members []peer
	for n := range 40 {
		members = append(members, subscriber(fmt.Sprint(n), 1, 0, "a", "b"))
		revoked := rebalance(t, members, counts)
		rebalance(t, members, counts)
		// A move among the others is needed only where one topic's evenness conflicts with the total's.
		if taken := len(members[n].owned); revoked > taken+1 {
			t.Errorf("member %d took %d partitions, and %d moved", n, taken, revoked)
		}
	}
}

func TestShardsPreferTheNewestDisk(t *testing.T) {
	counts := map[string]int32{"shuffle": 4}
	shards := func(m peer) string { return strings.ReplaceAll(fmt.Sprint(m.owned), "shuffle-", "") }
	a, b := subscriber("a", 1, 0), subscriber("b", 1, 0)
	a.subscription.OnDisk = map[int32]int64{0: 5, 1: 90, 2: 90, 3: 5}
	b.subscription.OnDisk = map[int32]int64{0: 50, 1: 9, 3: 50}
	members := []peer{a, b}
	rebalance(t, members, counts)
	if shards(members[0]) != "[1 2]" || shards(members[1]) != "[0 3]" {
		t.Errorf("after a restart, a has %s and b has %s", shards(members[0]), shards(members[1]))
	}

	members = members[:1]
	rebalance(t, members, counts)
	a.subscription.OnDisk = map[int32]int64{0: 99, 1: 99, 2: 99, 3: 99}
	b.subscription.OnDisk = map[int32]int64{1: 50, 3: 50}
	members = append(members, b)
	rebalance(t, members, counts)
	rebalance(t, members, counts)
	if shards(members[1]) != "[1 3]" {
		t.Errorf("on its return, b has %s", shards(members[1]))
	}
}

func TestOnePlanWorksAtATime(t *testing.T) {
	counts := map[string]int32{"old": 3, "new": 2, "shuffle": 3}
	members := []peer{subscriber("a", 1, 1, "old"), subscriber("b", 1, 2, "old"), subscriber("c", 1, 3, "old")}
	expect := func(when string, want ...int) {
		t.Helper()
		rebalance(t, members, counts)
		if got := sharesOf(members, ""); !slices.Equal(got, want) {
			t.Fatalf("%s: shares are %v, want %v", when, got, want)
		}
	}
	expect("at first", 2, 2, 2)
	members[0] = subscriber("a", 2, 4, "new")
	expect("with the new plan outnumbered", 0, 3, 3)
	if assignments := balance(members, counts); !assignments[0].Inactive || assignments[1].Inactive {
		t.Errorf("the wrong member is inactive: %+v", assignments)
	}
	members = slices.Delete(members, 1, 2)
	expect("at a tie, while the old plan owns partitions", 0, 0)
	expect("once it has given them up", 5, 0)
}

func TestAPartitionClaimedTwiceGoesToNeither(t *testing.T) {
	members := []peer{subscriber("a", 1, 0), subscriber("b", 1, 0)}
	members[0].owned = []kafka.Partition{{Topic: "shuffle", Index: 0}, {Topic: "shuffle", Index: 7}, {Topic: "gone", Index: 0}}
	members[1].owned = []kafka.Partition{{Topic: "shuffle", Index: 0}}
	for _, g := range balance(members, map[string]int32{"shuffle": 1}) {
		if len(g.partitions) > 0 {
			t.Errorf("granted %v", g.partitions)
		}
	}
}

func TestDrainTakesTheGreatestProposals(t *testing.T) {
	members := []peer{subscriber("a", 1, 0, "in"), subscriber("b", 1, 0, "in"), subscriber("c", 1, 0, "in"), subscriber("other", 2, 0, "in")}
	for i, ends := range map[int]map[int32]int64{0: {0: 5, 1: 9}, 1: {0: 7, 1: 2}, 3: {0: 100}} {
		members[i].subscription.Draining, members[i].subscription.DrainEnds = true, wireEnds{"in": ends}
	}
	assignments := balance(members, map[string]int32{"in": 3, "shuffle": 1})
	want := map[kafka.Partition]int64{{Topic: "in", Index: 0}: 7, {Topic: "in", Index: 1}: 9, {Topic: "in", Index: 2}: 0}
	for _, g := range assignments[:3] {
		if drain := g.public().Drain; drain == nil || !maps.Equal(drain.Ends, want) || drain.ID != hashEnds(want) {
			t.Errorf("the drain is %+v", drain)
		}
	}
	if assignments[3].Draining {
		t.Error("an inactive member was told to drain")
	}
}

// Releases share groups during a rolling restart, so these bytes must stay readable.
func TestWireFormatIsStable(t *testing.T) {
	meta := kmsg.ConsumerMemberMetadata{Version: 2, UserData: []byte("\x01" +
		`{"run":3,"join":1,"fit":4,"plan":18446744073709551615,"started":6,"sources":["in"],"shuffle":"s",` +
		`"draining":true,"drain_ends":{"in":{"0":7}},"on_disk":{"0":8},"from_a_later_release":1}`)}
	m := decodeMember(kmsg.JoinGroupResponseMember{InstanceID: new("a"), ProtocolMetadata: meta.AppendTo(nil)})
	if m.subscription == nil || m.subscription.Plan != 1<<64-1 || m.subscription.OnDisk[0] != 8 || m.subscription.Started != 6 {
		t.Fatalf("read %+v", m.subscription)
	}
	encoded := encodeAssignment(balance([]peer{m}, map[string]int32{"in": 1, "s": 1})[0])
	want := "\x01" + `{"run":3,"fit":4,"round":0,"counts":{"in":1,"s":1},"instances":["a"],"draining":true,"drain_ends":{"in":{"0":7}}}`
	if !strings.HasSuffix(string(encoded), want) {
		t.Errorf("wrote %q", encoded)
	}
}

func TestNewerFormatsAreNotGuessedAt(t *testing.T) {
	meta := kmsg.ConsumerMemberMetadata{
		Version: 2, UserData: []byte("\x02{}"),
		OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "shuffle", Partitions: []int32{0}}},
	}
	members := []peer{decodeMember(kmsg.JoinGroupResponseMember{ProtocolMetadata: meta.AppendTo(nil)}), subscriber("b", 1, 0)}
	for _, want := range [][]int{{0, 0}, {0, 2}} {
		rebalance(t, members, map[string]int32{"shuffle": 2})
		if got := sharesOf(members, ""); !slices.Equal(got, want) {
			t.Errorf("shares are %v, want %v", got, want)
		}
	}
	newer := kmsg.ConsumerMemberAssignment{UserData: meta.UserData}
	if _, err := decodeAssignment(newer.AppendTo(nil)); conn.AsFatal("", err) == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}
