//go:build unix

package integration

import (
	"fmt"
	"os"
	"testing"
)

func (i instance) reshard(to int) *process {
	i.Helper()
	return i.command("reshard", "--shards", fmt.Sprint(to))
}

// The instance is killed under load, so messages wait in the shuffle and a transaction may be open.
func TestReshardingKeepsEveryOperatorsState(t *testing.T) {
	s := newSite(t)
	stopLoad := s.startLoad(3)
	rough := s.instance("a", everyOperator.job("rough")).with("WEIR_SHARDS=")
	for _, next := range []int{11, 3} {
		p := rough.start()
		s.awaitRead("rough", "events")
		s.awaitRead("rough", "events")
		p.kill()
		s.awaitEmpty("rough")
		rough.reshard(next).expectExit(0, fmt.Sprint("now has ", next, " shards"))
		s.reconnect()
		s.awaitPartitions("rough.state", next)
		s.awaitPartitions("rough.shuffle", next)
	}
	events := stopLoad()
	rough.drain()
	s.must(s.outcomeOf(everyOperator, "rough").differenceFrom(s.undisturbed(everyOperator, events)))
}

func TestAReshardThatWasCutShortIsRunAgain(t *testing.T) {
	for _, fault := range []string{"copied:kill:1", "staged:kill:1", "deleted:kill:1", "deleted:kill:2", "installed:kill:1"} {
		t.Run(fault, func(t *testing.T) {
			s, a, p := openShop(t)
			p.stop()
			a = a.with("WEIR_SHARDS=")
			faulty := a.with("WEIR_TEST_FAULT=" + fault)
			faulty.binary = faultyBinary
			faulty.reshard(2).expectExit(-1)
			a.command("run").expectExit(2, "being resharded", "run it again")

			s.must(os.RemoveAll(a.stateDir()))
			a.reshard(2).expectExit(0, "now has 2 shards, and had 4")
			s.reconnect()
			s.awaitNoTopic("shop.state.reshard")
			closeShop(a.with("WEIR_SHARDS=2"))
		})
	}
}

func TestAReshardThatFailsEarlyLeavesTheJobAsItWas(t *testing.T) {
	_, a, p := openShop(t)
	p.stop()
	faulty := a.with("WEIR_TEST_FAULT=copied:fail:1")
	faulty.binary = faultyBinary
	faulty.reshard(2).expectExit(1, "injected failure")
	closeShop(a)
}

func TestReshardRefusals(t *testing.T) {
	s := newShop(t, 1)
	s.createTopic("shop.state", shards, "cleanup.policy=compact", "min.compaction.lag.ms=12345")
	a := s.instance("a", shop(minutes, totals))
	a.reshard(2).expectExit(2, "nothing to reshard")
	s.send("sales", 0, sale(1, "apple", 1), sale(2, "pear", 2))
	p := a.start()
	s.eventually("shop.totals", latest, "apple 1", "pear 2")
	a.reshard(2).expectExit(1, "stop every instance")
	p.stop()
	a.reshard(0).expectExit(2, "from 1 to 4096")
	a.withJob(shop(minutes)).reshard(2).expectExit(2, "another version")
	a.reshard(shards).expectExit(0, "already")

	a.reshard(6).expectExit(0)
	a.command("run").expectExit(2, "WEIR_SHARDS is 4", "6 shards")
	s.reconnect()
	if got := s.topicSetting("shop.state", "min.compaction.lag.ms"); got != "12345" {
		t.Errorf("the administrator's setting became %q", got)
	}
	closeShop(a.with("WEIR_SHARDS=6"))
}
