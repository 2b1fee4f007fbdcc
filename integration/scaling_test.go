//go:build unix

package integration

import (
	"fmt"
	"testing"
)

func TestInstancesShareTheWorkEvenly(t *testing.T) {
	const partitions = 6
	s := newShop(t, partitions)
	job := shop(minutes, totals)
	sellEverywhere := func(second int64) {
		for partition := range int32(partitions) {
			s.send("sales", partition, sale(second, "apple", 1), sale(second, "pear", 2))
		}
	}
	a := s.instance("a", job).start()
	sellEverywhere(1)
	s.awaitSpread("shop", "sales", partitions, "a")
	s.instance("b", job).start()
	sellEverywhere(2)
	s.awaitSpread("shop", "sales", partitions, "a", "b")
	s.instance("c", job).start()
	sellEverywhere(3)
	s.awaitSpread("shop", "sales", partitions, "a", "b", "c")
	a.stop()
	sellEverywhere(60)
	s.awaitSpread("shop", "sales", partitions, "b", "c")
	s.eventually("shop.minutes", every, "0 60 apple 18", "0 60 pear 36")
	s.eventually("shop.totals", latest, "apple 24", "pear 48")
}

func TestMoreInstancesThanPartitions(t *testing.T) {
	s := newShop(t, 1)
	var running []*process
	for _, name := range []string{"a", "b", "c", "d"} {
		running = append(running, s.instance(name, shop(minutes, totals)).with("WEIR_SHARDS=1").start())
	}
	s.awaitShares("shop", func(shares map[string]share) bool { return len(shares) == len(running) })
	for i, p := range running {
		s.send("sales", 0, sale(1, "apple", 1))
		s.eventually("shop.totals", latest, fmt.Sprint("apple ", i+1))
		p.stop()
	}
}

func TestAddedPartitionsAreReadFromTheirBeginning(t *testing.T) {
	s := newShop(t, 1)
	s.send("sales", 0, sale(1, "old", 1))
	s.instance("a", shop(minutes, totals)).with("START=latest").start()
	s.awaitRead("shop", "sales")
	s.send("sales", 0, sale(1, "apple", 1))

	grown, err := s.admin.UpdatePartitions(s.ctx, 2, s.prefix+"sales")
	s.must(err)
	s.must(grown.Error())
	s.reconnect()
	s.awaitPartitions("sales", 2)
	s.send("sales", 1, sale(2, "apple", 10))
	s.eventually("shop.totals", latest, "apple 11")

	// From now on the new partition holds windows open too.
	s.send("sales", 0, sale(60, "pear", 1))
	s.eventually("shop.totals", latest, "apple 11", "pear 1")
	s.send("sales", 1, sale(3, "apple", 100), sale(60, "pear", 1))
	s.eventually("shop.minutes", every, "0 60 apple 111")
}

func TestInstancesDrainTogether(t *testing.T) {
	const partitions, windows, items = 4, 50, 20
	s := newShop(t, partitions)
	var sales, want []string
	for window := range int64(windows) {
		for item := range items {
			sales = append(sales, sale(60*window, fmt.Sprint("item", item), item))
			want = append(want, fmt.Sprintf("%d %d item%d %d", 60*window, 60*window+60, item, item*partitions))
		}
	}
	for partition := range int32(partitions) {
		s.send("sales", partition, sales...)
	}
	var draining []*process
	for _, name := range []string{"a", "b", "c"} {
		draining = append(draining, s.instance(name, shop(minutes)).command("run", "--drain"))
	}
	for _, p := range draining {
		p.expectExit(0)
	}
	s.expect("shop.minutes", every, want...)
	s.expect("shop.rejects", rejects)
}

func TestDrainedJobRunsAgain(t *testing.T) {
	s := newShop(t, 2)
	a := s.instance("a", shop(minutes, totals))
	s.send("sales", 0, sale(1, "apple", 1))
	a.drain()
	a.drain() // finds nothing to do
	s.expect("shop.minutes", every, "0 60 apple 1")

	a.start()
	s.send("sales", 0, sale(2, "apple", 10), sale(61, "apple", 100))
	s.eventually("shop.totals", latest, "apple 111")
	s.send("sales", 1, sale(62, "apple", 1000), sale(120, "pear", 1))
	s.send("sales", 0, sale(120, "pear", 1))
	s.eventually("shop.minutes", every, "0 60 apple 1", "60 120 apple 1100")
	s.expect("shop.rejects", reasons, "late minutes")
}
