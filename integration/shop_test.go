//go:build unix

package integration

import (
	"fmt"
	"strings"
	"testing"
)

// The scenarios run a small job, shop, whose results can be worked out by hand.
const (
	minutes = `minutes: {from: sales, by: [item], window: 1m, columns: {sold: sum(n)}}`
	seconds = `seconds: {from: sales, by: [item], window: 1s, columns: {sold: sum(n)}}`
	totals  = `totals: {from: sales, by: [item], columns: {sold: sum(n)}}`
)

// shop returns the job with these reports. IDLE and START in the environment adjust its source.
func shop(reports ...string) string {
	return `
name: shop
sources:
  sales:
    fields: {ts: {type: time, layout: unix}, item: string, n: int}
    time: ts
    lateness: 0s
    idle: ${IDLE:-never}
    start: ${START:-earliest}
reports:
  ` + strings.Join(reports, "\n  ")
}

func sale(second int64, item string, n int) string {
	return fmt.Sprintf(`{"ts":%d,"item":%q,"n":%d}`, second, item, n)
}

// newShop returns a site that has the source topic.
func newShop(t *testing.T, partitions int) *site {
	s := newSite(t)
	s.createTopic("sales", partitions)
	return s
}

// openShop returns an instance that has committed two sales, both in a window that is still open.
func openShop(t *testing.T) (*site, instance, *process) {
	s := newShop(t, 1)
	a := s.instance("a", shop(minutes, totals))
	s.send("sales", 0, sale(1, "apple", 1), sale(2, "pear", 2))
	p := a.start()
	s.eventually("shop.totals", latest, "apple 1", "pear 2")
	return s, a, p
}

// closeShop sends more, drains, and checks that the sales of openShop count once.
func closeShop(a instance) {
	a.Helper()
	a.send("sales", 0, sale(3, "apple", 10), sale(61, "pear", 20))
	a.drain()
	a.expect("shop.minutes", every, "0 60 apple 11", "0 60 pear 2", "60 120 pear 20")
	a.expect("shop.totals", latest, "apple 11", "pear 22")
	a.expect("shop.rejects", rejects)
}
