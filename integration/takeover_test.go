//go:build unix

package integration

import (
	"regexp"
	"testing"
)

func TestANewcomerNeedNotWaitForAParkedInstance(t *testing.T) {
	s := newShop(t, 1)
	const forever = "WEIR_SESSION_TIMEOUT=5m"
	s.send("sales", 0, sale(1, "apple", 1), sale(2, "pear", 2))
	p := s.instance("a", shop(minutes, totals)).with(forever).start()
	s.eventually("shop.totals", latest, "apple 1", "pear 2")
	p.stop()
	s.awaitSpread("shop", "sales", 1, "a")
	closeShop(s.instance("b", shop(minutes, totals)).with(forever))
}

func TestDrainOfARecreatedTopicWithTheSameEnd(t *testing.T) {
	s := newShop(t, 1)
	a := s.instance("a", shop(minutes))
	s.send("sales", 0, sale(1, "apple", 1))
	a.drain()
	s.deleteTopic("sales")
	s.createTopic("sales", 1)
	s.send("sales", 0, sale(61, "pear", 2))
	a.drain("--skip-lost")
	s.expect("shop.minutes", every, "0 60 apple 1", "60 120 pear 2")
}

func TestSourceRecreatedWithFewerPartitions(t *testing.T) {
	s := newShop(t, 3)
	a := s.instance("a", shop(minutes, totals))
	p := a.start("--skip-lost")
	s.send("sales", 0, sale(1, "apple", 1))
	s.eventually("shop.totals", latest, "apple 1")
	p.mayExit.Store(true)
	s.deleteTopic("sales")
	s.createTopic("sales", 1)
	s.send("sales", 0, sale(2, "apple", 10), sale(61, "pear", 2))
	p.expectExit(1, `recreated`, `--skip-lost again`)
	a.start("--skip-lost")
	s.eventually("shop.minutes", every, "0 60 apple 11")
}

// Brokers that lose the end of a log leave the group's offsets ahead of it, as they are made here.
func TestChangelogThatLostItsEnd(t *testing.T) {
	s := newShop(t, 1)
	a := s.instance("a", shop(totals))
	s.send("sales", 0, sale(1, "apple", 1))
	a.drain()
	committed, err := s.admin.FetchOffsets(s.ctx, s.prefix+"shop")
	s.must(err)
	offsets := committed.Offsets()
	first := offsets[s.prefix+"shop.shuffle"][0]
	first.Metadata = regexp.MustCompile(`"changelog":\d+`).ReplaceAllString(first.Metadata, `"changelog":1000000`)
	offsets[s.prefix+"shop.shuffle"][0] = first
	s.must(s.admin.CommitAllOffsets(s.ctx, s.prefix+"shop", offsets))
	a.command("run").expectExit(1, `shop\.state has lost records`, `weir reset`)
}

func TestRefusesAChangelogTooSmallForAGroup(t *testing.T) {
	s := newShop(t, 1)
	s.createTopic("shop.state", shards, "cleanup.policy=compact", "max.message.bytes=100000")
	s.instance("a", shop(totals)).command("run").expectExit(1, `shop\.state`, `max\.message\.bytes`)
}
