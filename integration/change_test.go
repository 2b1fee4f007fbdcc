//go:build unix

package integration

import (
	"strings"
	"testing"
)

const (
	minutesWithCount = `minutes: {from: sales, by: [item], window: 1m, columns: {sales: count(*), sold: sum(n)}}`
	totalsWithCount  = `totals: {from: sales, by: [item], columns: {sales: count(*), sold: sum(n)}}`
	largest          = `largest: {from: sales, window: 1m, columns: {most: max(n)}}`
)

func TestChangesThatKeepState(t *testing.T) {
	t.Parallel()
	type rows = map[string][]string
	unchanged := []string{"0 60 apple 11", "0 60 pear 2", "60 120 plum 20"}
	for _, c := range []struct {
		name    string
		reports []string
		want    rows
	}{
		{"reordered", []string{totals, minutes},
			rows{"shop.minutes": unchanged, "shop.totals": {"apple 11", "pear 2", "plum 20"}}},
		{"report removed", []string{totals},
			rows{"shop.minutes": nil, "shop.totals": {"apple 11", "pear 2", "plum 20"}}},
		{"report added", []string{largest, minutes, totals},
			rows{"shop.minutes": unchanged, "shop.largest": {"0 60 10", "60 120 20"}}},
		{"report added at the latest records", []string{strings.Replace(largest, "{", "{start: latest, ", 1), minutes, totals},
			rows{"shop.minutes": unchanged, "shop.largest": nil}},
		{"column added", []string{minutesWithCount, totalsWithCount}, rows{
			"shop.minutes": {"0 60 apple 2 11", "0 60 pear 1 2", "60 120 plum 1 20"},
			"shop.totals":  {"apple 2 11", "pear 1 2", "plum 1 20"}}},
		{"having and to", []string{`minutes: {from: sales, by: [item], window: 1m, columns: {sold: sum(n)}, having: sold > 10, to: busy}`},
			rows{"shop.minutes": nil, "busy": {"0 60 apple 11", "60 120 plum 20"}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, a, p := openShop(t)
			p.stop()
			s.send("sales", 0, sale(3, "apple", 10), sale(61, "plum", 20))
			a.withJob(shop(c.reports...)).drain()
			for topic, want := range c.want {
				s.expect(topic, latest, want...)
			}
			s.expect("shop.rejects", rejects)
		})
	}
}

// While it was away, the report missed rows. Its old state is caught up with those.
func TestReportRemovedAndAddedAgain(t *testing.T) {
	s, a, p := openShop(t)
	p.stop()
	p = a.withJob(shop(totals)).start()
	s.send("sales", 0, sale(3, "apple", 10))
	s.eventually("shop.totals", latest, "apple 11", "pear 2")
	p.stop()
	s.send("sales", 0, sale(4, "apple", 100), sale(61, "plum", 20))
	a.drain()
	s.expect("shop.minutes", every, "0 60 apple 111", "0 60 pear 2", "60 120 plum 20")
}

func TestChangesThatVoidStateNeedARevision(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, old, changed string
		want               []string
	}{
		{"by", "by: [item]", "by: [n]", []string{"0 60 1 1", "0 60 10 10", "0 60 2 2", "120 180 20 20"}},
		{"where", "by: [item]", "by: [item], where: n > 5", []string{"0 60 apple 10", "120 180 plum 20"}},
		{"window", "1m", "2m", []string{"0 120 apple 11", "0 120 pear 2", "120 240 plum 20"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, a, p := openShop(t)
			p.stop()
			s.send("sales", 0, sale(3, "apple", 10), sale(121, "plum", 20))
			changed := strings.Replace(minutes, c.old, c.changed, 1)
			a.withJob(shop(changed, totals)).command("run").expectExit(2, `minutes`, `revision`)

			a.withJob(shop(strings.Replace(changed, "{", "{revision: 2, ", 1), totals)).drain()
			s.expect("shop.minutes", every, c.want...)
			s.expect("shop.totals", latest, "apple 11", "pear 2", "plum 20")
		})
	}
}

func TestRefusedChangeLeavesTheRunningJobAlone(t *testing.T) {
	s, a, p := openShop(t)
	s.instance("b", shop(strings.Replace(minutes, "1m", "2m", 1), totals)).command("run").expectExit(2, `minutes`, `revision`)
	p.stop()
	closeShop(a)
}

func TestRollingChange(t *testing.T) {
	const partitions = 3
	s := newShop(t, partitions)
	before, after := shop(minutes, totals), shop(largest, totals, minutesWithCount)
	sellEverywhere := func(second int64) {
		for partition := range int32(partitions) {
			s.send("sales", partition, sale(second, "apple", 1))
		}
		s.awaitRead("shop", "sales")
	}
	awaitAtWork := func(instances ...string) {
		s.awaitShares("shop", func(shares map[string]share) bool {
			return len(shares) == 3 && spread(shares, "sales", partitions, instances) && spread(shares, "shop.shuffle", shards, instances)
		})
	}
	running := map[string]*process{}
	replace := func(name string) {
		running[name].stop()
		running[name] = s.instance(name, after).start()
	}
	for _, name := range []string{"a", "b", "c"} {
		running[name] = s.instance(name, before).start()
	}
	awaitAtWork("a", "b", "c")
	sellEverywhere(1)

	replace("a")
	awaitAtWork("b", "c") // the plan with the most members
	sellEverywhere(2)
	replace("b")
	awaitAtWork("a", "b")
	sellEverywhere(3)
	replace("c")
	awaitAtWork("a", "b", "c")
	sellEverywhere(60)
	sellEverywhere(120)

	s.eventually("shop.minutes", every, "0 60 apple 9 9", "60 120 apple 3 3")
	s.eventually("shop.largest", every, "0 60 1", "60 120 1")
	s.eventually("shop.totals", latest, "apple 15")
}

func TestUnrelatedJobOfTheSameNameIsRefused(t *testing.T) {
	s, a, p := openShop(t)
	s.createTopic("visits", 1)
	unrelated := s.instance("b", `{name: shop, sources: {visits: {fields: {page: string}}}, reports: {pages: {from: visits, by: [page], columns: {n: count(*)}}}}`)
	unrelated.command("run").expectExit(2, `already reads \S*sales`, `another name`, `weir reset`)
	p.stop()
	unrelated.command("run", "--drain").expectExit(2, `shares no topic`)
	closeShop(a)
}
