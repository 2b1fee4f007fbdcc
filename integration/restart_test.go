//go:build unix

package integration

import (
	"os"
	"testing"
)

func TestKillAndRestart(t *testing.T) {
	_, a, p := openShop(t)
	p.kill()
	closeShop(a)
}

func TestKillAndRestartWithoutStateFolder(t *testing.T) {
	s, a, p := openShop(t)
	p.kill()
	s.must(os.RemoveAll(a.stateDir()))
	closeShop(a)
}

func TestKilledInstanceIsReplacedByAnother(t *testing.T) {
	s, _, p := openShop(t)
	p.kill()
	closeShop(s.instance("b", shop(minutes, totals)))
}

func TestSIGTERMLeavesTheGroupAndKeepsWindowsOpen(t *testing.T) {
	s, a, p := openShop(t)
	p.stop()
	a = a.with("WEIR_INSTANCE_ID=", "WEIR_SESSION_TIMEOUT=5m") // a named one that is alone keeps its place
	p = a.start()
	p.awaitLog("working")
	p.stop()
	groups, err := s.admin.DescribeGroups(s.ctx, s.prefix+"shop")
	s.must(err)
	if members := groups[s.prefix+"shop"].Members; len(members) > 0 {
		t.Errorf("the group still has %s", members[0].MemberID)
	}
	s.expect("shop.minutes", every)
	closeShop(a)
}

func TestStateFolderServesOneProcess(t *testing.T) {
	_, a, p := openShop(t)
	second := a.with("WEIR_INSTANCE_ID=b").command("run")
	second.expectExit(1, `another instance`, `WEIR_STATE_DIR`)
	p.stop()
	closeShop(a)
}

func TestStartLatestHoldsForTheFirstRunOnly(t *testing.T) {
	s := newShop(t, 2)
	s.send("sales", 0, sale(1, "old", 1))
	s.send("sales", 1, sale(1, "old", 1))
	a := s.instance("a", shop(totals)).with("START=latest")
	p := a.start()
	s.awaitRead("shop", "sales")
	s.send("sales", 0, sale(2, "apple", 1))
	s.eventually("shop.totals", latest, "apple 1")
	p.kill()

	s.send("sales", 0, sale(3, "apple", 10))
	s.send("sales", 1, sale(3, "pear", 2)) // nothing was ever read from this partition
	a.drain()
	s.expect("shop.totals", latest, "apple 11", "pear 2")
}

func TestReset(t *testing.T) {
	s, a, p := openShop(t)
	s.instance("b", shop(minutes, totals)).command("reset", "--yes").expectExit(1, `stop`)
	p.stop()
	a.command("reset").expectExit(2, `--yes`)
	closeShop(a) // neither refusal has deleted anything

	a.command("reset", "--yes").expectExit(0)
	s.awaitNoTopic("shop.state")
	s.awaitNoTopic("shop.shuffle")
	s.expect("shop.minutes", every, "0 60 apple 11", "0 60 pear 2", "60 120 pear 20")

	// The job begins anew: it writes the same windows again, and its totals do not double.
	s.send("sales", 0, sale(62, "plum", 5))
	a.drain()
	s.expect("shop.totals", latest, "apple 11", "pear 22", "plum 5")
	s.expect("shop.minutes", every, "0 60 apple 11", "0 60 pear 2", "60 120 pear 20",
		"0 60 apple 11", "0 60 pear 2", "60 120 pear 20", "60 120 plum 5")
	s.expect("shop.rejects", rejects)
}
