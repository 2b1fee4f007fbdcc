package group

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/kafka"
)

// A simulation plays rounds of a group whose standbys take a random time to become warm.
type simulation struct {
	*testing.T
	random  *rand.Rand
	counts  map[string]int32
	members []peer
	last    []assignment
	cold    int // shards that were given to a member without a warm copy
}

func newSimulation(t *testing.T, seed uint64, shards int32) *simulation {
	return &simulation{T: t, random: rand.New(rand.NewPCG(seed, 0)), counts: map[string]int32{"in": 6, "shuffle": shards}}
}

func (s *simulation) join(name string, plan uint64, standbys int) {
	m := subscriber(name, plan, int64(plan), "in")
	m.subscription.WantedStandbys, m.subscription.OnDisk = standbys, map[int32]int64{}
	s.members = slices.Insert(s.members, s.random.IntN(len(s.members)+1), m)
}

// round reports whether another is due.
func (s *simulation) round() (again bool) {
	s.last = balance(s.members, s.counts)
	claims := claimsOf(s.members)
	for i, g := range s.last {
		m := &s.members[i]
		for _, p := range g.partitions {
			if len(claims[p]) > 0 && claims[p][0] != i {
				s.Fatalf("%s was given to %s while another had it", p, m.id)
			}
			if p.Topic == "shuffle" && slices.Contains(g.Standbys, p.Index) {
				s.Fatalf("%s follows its own shard %d", m.id, p.Index)
			}
			if p.Topic == "shuffle" && claims[p] == nil && !m.subscription.Standbys[p.Index] {
				s.cold++
			}
		}
		standbys := map[int32]bool{}
		for _, shard := range g.Standbys {
			again = again || !m.subscription.Standbys[shard]
			standbys[shard], m.subscription.OnDisk[shard] = m.subscription.Standbys[shard] || s.random.IntN(2) == 0, s.random.Int64N(100)
		}
		again = again || g.Released || m.subscription.Leaving && !g.HandingOver
		m.owned, m.subscription.Standbys = g.partitions, standbys
	}
	for i := len(s.members) - 1; i >= 0; i-- {
		if s.members[i].subscription.Leaving && !s.last[i].HandingOver {
			s.members = slices.Delete(s.members, i, i+1)
		}
	}
	return again
}

func (s *simulation) settle() {
	for rounds := 0; s.round(); rounds++ {
		if rounds == 100 {
			s.Fatal("the group never comes to rest")
		}
	}
}

func TestShardsMoveOnlyToWarmCopies(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSimulation(t, seed, 1+int32(seed%17))
			wanted := s.random.IntN(3)
			s.join("first", 1, wanted)
			s.settle()
			s.cold = 0
			for step := range 15 {
				switch n, i := len(s.members), s.random.IntN(len(s.members)); {
				case n > 1 && s.random.IntN(4) == 0:
					s.members[i].subscription.Leaving = true
				case n > 1 && wanted > 0 && s.random.IntN(3) == 0:
					s.members = slices.Delete(s.members, i, i+1)
				default:
					s.join(fmt.Sprint(step), 1, wanted)
				}
				if s.settle(); s.cold > 0 {
					t.Fatalf("step %d: a shard went to a member that had to restore it", step)
				}
				expectEven(t, s.members, "shuffle", s.counts["shuffle"])
				expectEven(t, s.members, "in", s.counts["in"])
				s.expectStandbys(min(wanted, len(s.members)-1))
				if s.round() {
					t.Fatalf("step %d: a group at rest was changed", step)
				}
			}
		})
	}
}

func (s *simulation) expectStandbys(each int) {
	copies, loads := make([]int, s.counts["shuffle"]), make([]int, len(s.last))
	for i, g := range s.last {
		for _, shard := range g.Standbys {
			copies[shard]++
			loads[i]++
		}
	}
	if slices.Min(copies) != each || slices.Max(copies) != each || slices.Max(loads)-slices.Min(loads) > 2 {
		s.Fatalf("the shards have %v standbys, want %d each, and the members %v", copies, each, loads)
	}
}

func TestTheOldPlanWorksUntilTheNewOneIsWarm(t *testing.T) {
	s := newSimulation(t, 1, 4)
	s.join("old", 1, 0)
	s.settle()
	s.cold = 0
	s.join("new", 2, 0)
	old := slices.IndexFunc(s.members, func(m peer) bool { return m.id == "old" })
	if s.round(); len(s.members[old].owned) != 10 || !s.last[1-old].Inactive || len(s.last[1-old].Incoming) != 4 {
		t.Fatalf("while the new plan restores, the assignments are %+v", s.last)
	}
	if s.settle(); len(s.members[1-old].owned) != 10 || !s.last[old].Inactive || s.cold > 0 {
		t.Errorf("after %d cold moves, the assignments are %+v", s.cold, s.last)
	}
}

func TestMembersThatAllLeaveWaitForNobody(t *testing.T) {
	members := []peer{subscriber("a", 1, 0), subscriber("b", 1, 0)}
	for i := range members {
		members[i].owned, members[i].subscription.Leaving = []kafka.Partition{{Topic: "shuffle", Index: int32(i)}}, true
	}
	for _, g := range balance(members, map[string]int32{"shuffle": 2}) {
		if g.HandingOver || len(g.Standbys) > 0 {
			t.Errorf("assigned %+v", g)
		}
	}
}

func TestAnInstanceCountsAsStoppedUntilItIsBack(t *testing.T) {
	a, b, leaving := subscriber("a", 1, 0), subscriber("b", 1, 0), subscriber("b", 1, 0)
	leaving.subscription.Leaving = true
	var stopped []string
	for i, round := range []struct {
		joined []peer
		want   []string
	}{
		{[]peer{a, b}, nil}, {[]peer{a, leaving}, []string{"b"}}, {[]peer{a, leaving}, []string{"b"}}, {[]peer{a}, []string{"b"}},
		{[]peer{a, b}, nil}, {[]peer{a}, nil},
	} {
		if stopped = stoppedAfter(stopped, round.joined); !slices.Equal(stopped, round.want) {
			t.Errorf("round %d: %q are stopped, want %q", i, stopped, round.want)
		}
	}
}
