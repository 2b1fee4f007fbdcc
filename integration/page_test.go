//go:build unix

package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func sales(n int, each func(i int) string) (records []string) {
	for i := range n {
		records = append(records, each(i))
	}
	return records
}

func TestThePageBehindAProxyWithAToken(t *testing.T) {
	const token, markup = "open sesame", "<img src=x onerror=alert(1)>"
	job := `
name: shop
timezone: Asia/Tokyo
sources:
  sales: {fields: {ts: time, item: string, id: int, price: decimal(6)}, time: ts, lateness: 0s, idle: never}
alerts:
  rush: {from: sold, when: n > 1}
reports:
  sold: {from: sales, by: [item], window: 1m, columns: {n: count(*), last: max(id)}}
  takings_under_a_name_that_is_far_too_long_for_any_narrow_screen: {from: sales, columns: {paid: sum(price), tiny: count(*) / 30000}}
  daily: {from: sales, window: 1d, columns: {n: count(*)}}
`
	for i := range 38 {
		job += fmt.Sprintf("  report_%d: {from: sales, by: [item], window: 1h, columns: {n: count(*)}, to: none}\n", i)
	}
	s, b := newBrowsedSite(t)
	p := s.instance("weir-0", job).with("WEIR_HTTP_TOKEN=" + token).start()
	front := httptest.NewServer(http.StripPrefix("/jobs/shop", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: p.httpAddress()})))
	defer front.Close()
	sell := func(partition int32, at, item string) {
		s.send("sales", partition, fmt.Sprintf(`{"ts":"2020-03-01T%s+09:00","item":%q,"id":9223372036854775807,"price":1.000001}`, at, item))
	}
	b.do(chromedp.Navigate(front.URL + "/jobs/shop/"))
	b.await("main", "needs a token")
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), "wrong\r"))
	b.await("main", "That is not the token")
	b.evaluate("document.querySelector('#token').value = ''")
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), token+"\r"))

	b.await("#verdict", "Waiting for the topic "+s.prefix+"sales")
	s.createTopic("sales", 2)
	b.await("#verdict", "Waiting for the first record")
	b.await("#instances", "weir-0", "partitions 0–1 of sales", "shards 0–3")

	sell(1, "10:00:01", markup)
	sell(0, "10:00:02", markup)
	s.send("sales", 0, "<script>alert(2)</script>")
	sell(0, "10:01:30", "pear")
	b.await("#verdict", "Partition 1 of sales is holding the 2020-03-01 10:00–10:01 window open", "It has had no record since", "1 min 29 s behind", "idle: never")
	b.await(".lane.holding", "2020-03-01 10:00:01", "silent")
	b.await("[data-result=sold]", "Open windows so far", markup, "pear", "Partition 1 of sales holds")
	b.await("[data-result=daily] .caption", "2020-03-01 so far")
	b.await("#rejects", "decode", "<script>alert(2)</script>", "partition 0, offset 1")

	sell(1, "10:01:31", "pear")
	b.await("[data-result=sold]", "2020-03-01 10:00–10:01 · 1 row", markup, "9,223,372,036,854,775,807")
	b.await("#alerts", "firing", markup)
	b.await("[data-result^=takings]", "4.000004", "0.000133")
	b.expect("document.querySelectorAll('#page img, #page script').length", "0")
	b.expect("performance.getEntriesByType('resource').some(r => r.name.includes('report_37'))", "false")
	b.expect("document.querySelector('a[href=\"#/sql\"]')", "null")
	if status := p.post("/api/page", token); status != http.StatusMethodNotAllowed {
		t.Errorf("weir run answers a query with %d", status)
	}
	b.checkLooks("many-nodes")

	b.click("#alerts .firing")
	b.await("#rows", "item = "+markup, "1–1 of 1 row", "10:00–10:01")
	b.do(chromedp.Reload())
	b.await("#rows", "1–1 of 1 row")
	if seen := b.evaluate("[location.href, ...performance.getEntries().map(e => e.name)]"); strings.Contains(seen, "sesame") {
		t.Errorf("the token is in a URL: %s", seen)
	}
	p.kill()
	b.await("#verdict.bad", "Weir has not answered since")
}

func TestThePageFindsAnyRow(t *testing.T) {
	s, b := newBrowsedSite(t)
	s.createTopic("sales", 1)
	job := shop(minutes,
		`ranked: {from: sales, by: [item], window: 1m, columns: {sold: sum(n)}, order: sold desc}`,
		`totals: {from: sales, by: [item], where: n <= 104 and ts >= timestamp '1970-01-01 01:40:00', columns: {sold: sum(n)}}`) + `
views:
  sizes: |
    select sold % 3 as rest, count(*) as items
    from totals group by all`
	p := s.instance("a", job).start()
	s.instance("b", job).start()
	s.awaitSpread("shop", "sales", 1, "a", "b")
	s.send("sales", 0, sales(100, func(i int) string { return sale(int64(60*i), "item7", 1000+i) })...)
	s.send("sales", 0, sales(10_000, func(i int) string { return sale(6000, fmt.Sprint("item", i+1), i+1) })...)
	s.send("sales", 0, sale(6060, "=1+1", 0))

	b.visit(p, "")
	b.await("[data-result=minutes]", "1970-01-01 01:40–01:41 · top 6 by sold of 10,000 rows", "item10000", "item9995")
	b.await("[data-result=ranked] tbody", "1 item10000 10,000 2 item9999 9,999")
	b.await("[data-result=totals]", "top 6 by sold of 105 rows", "item104")
	b.await("[data-result=sizes]", "changing view", "3 rows", "35")
	b.await("#verdict", "Event time has stopped", "idle: never")
	b.checkLooks("results")

	b.click("[data-result=totals] footer a")
	b.await("#rows", "1–50 of 105 rows", "item104")
	b.press(".pager a:last-child", kb.Enter)
	b.await("#rows", "51–100 of 105 rows", "item54")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.await("#rows", "101–105 of 105 rows", "item1 ", "=1+1")
	b.press(".pager a:nth-child(2)", kb.Enter)
	b.await("#rows", "51–100 of 105 rows", "item54")
	b.press("th:first-child a", kb.Enter)
	b.await("#rows tbody tr", "=1+1")
	b.press("[name=value]", "1\r")
	b.await("#rows", "item = 1", "No row was found")
	b.press(".chip", kb.Enter)
	b.await("#rows", "of 105 rows")
	b.press("#search", "1+\r")
	b.await("#rows", "1–1 of 1 row")
	b.expect("document.activeElement.id", "search")
	b.evaluate("URL.createObjectURL = blob => { blob.text().then(text => document.body.append(text)); return 'data:,' }")
	b.click(".download button")
	b.await("body", `item,sold "'=1+1",0`)

	b.visit(p, "#/node/minutes?q=ITEM7&sort=%2Bsold")
	b.await("#rows", "1–50 of 1,111 rows")
	b.click("#rows tbody .links a")
	b.await("#rows", "item = item7", "1–50 of 101 rows")
	b.press(".plot", kb.Home)
	b.await(".tip", "1970-01-01 00:00:00", "1,000")
	b.checkLooks("history")
	b.visit(p, "#/node/minutes?from=1970-01-01T00:10&to=1970-01-01T00:12")
	b.await("#rows", "1–2 of 2 rows", "1970-01-01 00:11–00:12 item7 1,011")
	b.visit(p, `#/node/minutes?where=["sold",">","many"]`)
	b.await("#rows", `has numbers, and "many" is none`)
	b.visit(p, "#/node/sizes")
	b.await("#about", "changing view", "select sold % 3 as rest", "State about")
	b.checkLooks("view")

	status, text := p.fetch(http.DefaultClient, "http://"+p.httpAddress()+"/api/page/minutes?tab=written&latest=1&format=csv", "")
	if lines := strings.Split(text, "\n"); status != http.StatusOK || len(lines) != 10_002 || !strings.HasSuffix(lines[1], ",item10000,10000") {
		t.Errorf("the download has %d lines: %d %.200s", len(lines), status, text)
	}
}

func TestThePageCountsAlertsFromState(t *testing.T) {
	s, b := newBrowsedSite(t)
	s.createTopic("sales", 1)
	job := shop(minutes) + "\nalerts:\n"
	for i := range 6 {
		job += fmt.Sprintf("  calm_%d: {from: minutes, when: sold > 99}\n", i)
	}
	job += "  high: {from: minutes, when: sold > 5, remember: 24h}\n"
	for i := range 4 {
		job += fmt.Sprintf("  stuck_%d: {from: minutes, when: sold > 8, remember: 24h, to: none}\n", i)
	}
	p := s.instance("a", job).start()
	const flapping, windows = 100, 400
	s.send("sales", 0, sale(0, "steady", 9))
	s.send("sales", 0, sales(flapping*windows+1, func(i int) string {
		return sale(int64(i/flapping*60), fmt.Sprint("item", i%flapping), 7-i/flapping%2*7)
	})...)
	s.awaitRead("shop", "sales")

	b.visit(p, "")
	b.await("[data-alert=high]", "resolved", "at 1970-01-01 06:40:00")
	b.await("[data-alert=high] .firing", "steady", "since 1970-01-01 00:01:00", "sold 9")
	b.await("#verdict.bad", "5 alerts are firing")
	b.await("[data-alert=stuck_3]", "steady")
	b.await("[data-node=stuck_3]", "1 firing")

	s.send("sales", 0, sales(flapping+1, func(i int) string { return sale(int64((windows+i/flapping)*60), fmt.Sprint("item", i), 7*min(i, 1)) })...) // item0 has its 7 already
	b.await("[data-alert=high]", "See all 101 that are firing")
	b.await("#verdict.bad", "105 alerts are firing")
	b.checkLooks("alerts")
	b.click("[data-alert=high] a.more")
	b.await("#rows", "1–50 of 101 rows", "Rows behind it")
	b.checkLooks("alert")
}

func TestThePageShowsEveryKindOfNode(t *testing.T) {
	s, b := newBrowsedSite(t)
	s.createTopic("sales", 1)
	s.createTopic("orders", 1)
	s.send("sales", 0, sale(1, "apple", 2), sale(200, "pear", 3))
	s.send("orders", 0, `{"id":1,"shop":"Oslo","n":9}`, `{"id":2,"shop":"Oslo","n":3}`, `{"id":1,"shop":"Oslo","n":4}`)
	b.visit(s.instance("a", `
name: shop
sources:
  sales: {fields: {ts: {type: time, layout: unix}, item: string, n: int}, time: ts, idle: never}
  orders: {fields: {id: int, shop: string, n: int}, changes: upsert, key: [id]}
streams:
  large: {from: sales, steps: [{filter: n > 2}]}
  untouched: {from: sales, steps: [{filter: n > 2}], value: original}
reports:
  visits: {from: sales, by: [item], window: {session: 1m}, columns: {sold: sum(n)}}
views:
  by_shop: select shop, sum(n) as sold from orders group by all
  without_bounds: select sum(n) as sold from tumble(sales, ts, interval '1 minute') group by window_start, window_end
alerts:
  busy: {from: by_shop, when: sold > 5}
`).start(), "")
	b.await("[data-result=orders]", "changing table", "1 Oslo 4 2 Oslo 3")
	b.await("[data-result=large]", "1970-01-01T00:03:20Z pear 3")
	b.await("[data-result=untouched]", sale(200, "pear", 3))
	b.await("[data-result=visits]", "00:00:01–00:01:01", "apple 2")
	b.await("[data-result=without_bounds]", "The last 1 row sold 2")
	b.await("#verdict.bad", "busy fires for Oslo")
	b.checkLooks("kinds")
	b.click("#alerts .firing")
	b.await("#rows", "shop = Oslo", "Oslo 7")
	b.click("#rows .links a")
	b.await("#rows", "written", "Oslo 7", "compacts")
}
