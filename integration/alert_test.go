//go:build unix

package integration

import "testing"

func silentShop(remember string) string {
	return shop(`seconds: {from: sales, by: [item], window: 1s, columns: {sales: count(*), sold: sum(n)}}`) + `
alerts:
  silent: {from: seconds, when: sales = 0, for: 2, remember: ` + remember + `}
`
}

func TestTotalSilenceRaisesAlertAndThenForgetsIt(t *testing.T) {
	s := newShop(t, 2)
	s.send("sales", 0, sale(10, "apple", 1), sale(11, "apple", 2))
	s.send("sales", 1, sale(10, "pear", 3))
	s.instance("a", silentShop("3s")).with("IDLE=1s").start()
	s.eventually("shop.silent", finals,
		"12 13 pear 0 null firing", "14 15 pear 0 null expired",
		"13 14 apple 0 null firing", "15 16 apple 0 null expired")
	s.expect("shop.seconds", every, "10 11 apple 1 1", "11 12 apple 1 2", "10 11 pear 1 3")
	s.expect("shop.rejects", rejects)
}

func TestAlertInSilenceOutlivesCrashAndResolves(t *testing.T) {
	s := newShop(t, 2)
	s.send("sales", 0, sale(10, "apple", 1))
	a := s.instance("a", silentShop("1h")).with("IDLE=1s")
	p := a.start()
	s.eventually("shop.silent", finals, "12 13 apple 0 null firing")
	p.kill()

	a.start()
	s.send("sales", 1, sale(1000, "apple", 5))
	s.eventually("shop.silent", finals, "12 13 apple 0 null firing", "1000 1001 apple 1 5 resolved", "1002 1003 apple 0 null firing")
	s.expect("shop.rejects", rejects)
}
