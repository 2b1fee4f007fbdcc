//go:build unix

package integration

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// moves has a view that is only right if each record has one tick in both its paths.
const moves = `name: moves
sources:
  stock: {changes: upsert, key: id, fields: {id: int, shelf: string, units: int, tags: list(int)}}
views:
  shelves: select shelf, sum(units) as units from stock group by shelf
  wrong: select * from (select sum(units) as a from stock), (select sum(units) as b from shelves) where a is distinct from b
`

func (s *site) shelve(partition int32, id int, shelf string, units int) {
	record := &kgo.Record{Topic: s.prefix + "stock", Partition: partition, Key: fmt.Append(nil, id)}
	if shelf != "" {
		record.Value = fmt.Appendf(nil, `{"id":%d,"shelf":%q,"units":%d}`, id, shelf, units)
	}
	s.produce(s.client, record)
}

// With one shard, two of three instances have only partitions. They have to tick along too, and then all must fall silent.
func TestInstancesWithoutShardsTickAlongAndComeToRest(t *testing.T) {
	s := newSite(t)
	s.createTopic("stock", 3)
	for _, name := range []string{"a", "b", "c"} {
		s.instance(name, moves).with("WEIR_SHARDS=1").start()
	}
	s.awaitShares("moves", func(shares map[string]share) bool { return shares["b"]["stock"] == 1 && shares["c"]["stock"] == 1 })
	for partition := range int32(3) {
		s.shelve(partition, int(partition), "top", 1)
		s.eventually("moves.shelves", latest, fmt.Sprint("top ", partition+1))
	}
	s.shelve(1, 1, "", 0)
	s.eventually("moves.shelves", latest, "top 2")
	s.await(func(context.Context) error {
		before := [2]map[int32]int64{s.awaitEnds("moves.shuffle"), s.awaitEnds("moves.state")}
		time.Sleep(time.Second)
		if !maps.Equal(before[0], s.awaitEnds("moves.shuffle")) || !maps.Equal(before[1], s.awaitEnds("moves.state")) {
			return fmt.Errorf("the idle job still writes, past %v", before)
		}
		return nil
	})
	s.expect("moves.wrong", every)
}

func TestAKeyMovesToANewPartition(t *testing.T) {
	s := newSite(t)
	s.createTopic("stock", 1)
	s.shelve(0, 1, "top", 5)
	s.shelve(0, 2, "top", 1)
	a := s.instance("a", moves).start()
	s.eventually("moves.shelves", latest, "top 6")
	a.stop()

	_, err := s.admin.UpdatePartitions(s.ctx, 2, s.prefix+"stock")
	s.must(err)
	s.awaitPartitions("stock", 2)
	s.client.ForceMetadataRefresh()
	s.reconnect()
	s.shelve(1, 1, "low", 7)
	s.shelve(1, 2, "", 0)
	s.instance("a", moves).start()
	s.eventually("moves.shelves", latest, "low 7")
	s.shelve(0, 3, "low", 1)
	s.eventually("moves.shelves", latest, "low 8")
	s.expect("moves.wrong", every)
}

// A backlog has short ticks while its keys fit the caches, and long ones once they do not.
func TestABacklogOfChangesIsRightInAnyMemory(t *testing.T) {
	const ids, rounds = 100_000, 3
	for _, memory := range []string{"32MiB", "1GiB"} {
		t.Run(memory, func(t *testing.T) {
			s := newSite(t)
			s.createTopic("stock", 2)
			for round := range rounds {
				var records []*kgo.Record
				for _, id := range rand.New(rand.NewPCG(uint64(round), 1)).Perm(ids) {
					value := fmt.Appendf(nil, `{"id":%d,"shelf":"s%d","units":%d}`, id, (id+round)%2, round+id%2)
					records = append(records, &kgo.Record{Topic: s.prefix + "stock", Partition: int32(id / 2 % 2), Key: fmt.Append(nil, id), Value: value})
				}
				s.produce(s.client, records...)
			}
			s.instance("a", moves).with("WEIR_MEMORY=" + memory).drain()
			s.expect("moves.shelves", latest, "s0 100000", "s1 150000")
			s.expect("moves.wrong", every)
		})
	}
}

// A record that takes many commits keeps one tick through them, and through a kill.
func TestARecordOfManyCommitsShowsAtOnce(t *testing.T) {
	s := newSite(t)
	s.createTopic("lists", 1)
	const job = `name: long
sources:
  lists: {fields: {n: int}}
views:
  sizes: select count(*) // 400000 as whole, count(*) % 400000 as rest from (select distinct n, unnest(range(400000)) from lists) having whole > 0 or rest > 0
`
	s.send("lists", 0, `{"n":1}`, `{"n":2}`)
	a := s.instance("a", job).with("WEIR_MEMORY=128MiB").start()
	s.awaitOffsets("long", "long.shuffle", map[int32]int64{0: 10})
	a.kill()
	s.instance("a", job).with("WEIR_MEMORY=128MiB").drain()
	s.expect("long.sizes", latest, "2 0")
	for _, line := range every(s.read("long.sizes")) {
		if !strings.HasSuffix(line, " 0") {
			t.Errorf("%q shows a part of a record", line)
		}
	}
}

func TestATruncateOfSeveralPartitionsStopsTheJob(t *testing.T) {
	s := newSite(t)
	s.createTopic("stock", 2)
	s.send("stock", 0, `{"op":"c","after":{"id":1,"shelf":"top","units":1}}`, `{"op":"t"}`)
	job := strings.Replace(moves, "upsert", "debezium", 1)
	s.instance("a", job).command("run").expectExit(1, `offset 1 of \S*stock truncates the table, but the source has several partitions`)
}
