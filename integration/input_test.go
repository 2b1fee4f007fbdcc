//go:build unix

package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestEachRowOfAMessageCounts(t *testing.T) {
	s := newShop(t, 1)
	const bad = `{"ts":2,"item":"pear","n":"many"}`
	s.send("sales", 0,
		sale(1, "apple", 1),
		sale(1, "apple", 10)+"\n"+bad+"\r\n"+sale(2, "pear", 20)+"\n",
		"["+sale(3, "apple", 100)+","+sale(3, "pear", 200)+"]\x00",
		strings.Repeat(sale(4, "plum", 1)+"\n", 5000))
	s.instance("a", shop(totals)).drain()
	s.expect("shop.totals", latest, "apple 111", "pear 220", "plum 5000")
	s.expect("shop.rejects", rejects, "decode sales 0/1 "+bad)
	if why := header(s.read("shop.rejects")[0], "weir-error"); !strings.HasSuffix(why, "(row 2 of the message)") {
		t.Errorf("the reject is explained as %q", why)
	}
}

func TestAMessageOfATableReplacesAllRowsOfItsKey(t *testing.T) {
	s := newShop(t, 1)
	s.createTopic("prices", 1, "cleanup.policy=compact")
	for _, list := range []string{`[{"item":"apple","price":1},{"item":"plum","price":3}]`, `[{"item":"apple","price":10},{"item":"pear","price":20}]`} {
		s.produce(s.client, &kgo.Record{Topic: s.prefix + "prices", Key: []byte("fruit"), Value: []byte(list)})
	}
	s.send("sales", 0, sale(1, "apple", 1), sale(1, "pear", 2), sale(1, "plum", 3))
	s.instance("a", pricedShop).drain()
	s.expect("shop.priced", every, "1 apple 10", "2 pear 20", "3 plum null")
}

func TestAKafkaTimestampInSecondsOrNoneIsNoFault(t *testing.T) {
	s := newSite(t)
	s.createTopic("sales", 1, "retention.ms=-1")
	now := time.Now().Unix()
	for _, timestamp := range []int64{now, -1, 0} {
		s.produce(s.client, &kgo.Record{Topic: s.prefix + "sales", Value: []byte(sale(now, "apple", 1)), Timestamp: time.UnixMilli(timestamp)})
	}
	s.produce(s.client, &kgo.Record{Topic: s.prefix + "sales", Value: []byte(sale(now+86400, "pear", 1)), Timestamp: time.UnixMilli(now)})
	s.instance("a", shop(totals)).drain()
	s.expect("shop.totals", latest, "apple 3")
	s.expect("shop.rejects", reasons, "future sales")
}

func TestARepeatedHourIsReadAlikeAcrossRestarts(t *testing.T) {
	s := newShop(t, 1)
	a := s.instance("a", `
name: shop
timezone: America/New_York
sources:
  sales: {format: csv, fields: {ts: time}, time: ts}
streams:
  times: {from: sales, steps: [select: [ts]]}
`)
	// The second run starts after a record that is not the newest.
	var want []string
	for _, run := range [][]string{{"00:40-04", "01:00-04", "01:25-04", "01:45-04", "01:20-04"}, {"01:05-04", "01:30-04", "01:50-04"}, {"01:00-05", "01:20-05"}} {
		for _, clock := range run {
			s.send("sales", 0, "2024-11-03 "+clock[:5])
			want = append(want, fmt.Sprintf("2024-11-03T%s:00%s:00", clock[:5], clock[5:]))
		}
		a.drain()
	}
	s.expect("shop.times", every, want...)
}

func TestFarTimesSurviveState(t *testing.T) {
	s := newShop(t, 1)
	a := s.instance("a", `
name: shop
sources:
  sales: {format: csv, fields: {from_time: time, until: time}}
reports:
  open: {from: sales, by: [until], where: "until > '2100-01-01'", columns: {n: count(*), first: min(from_time), last: max(from_time)}}
`)
	s.send("sales", 0, "0001-01-01,9999-12-31", "1753-01-01,9999-12-31T23:59:59.999999", "2024/03/01,2024/03/02")
	a.drain()
	s.must(os.RemoveAll(a.stateDir()))
	s.send("sales", 0, "2024/03/01,9999-12-31", "1000-01-01,9999-12-31T23:59:59.999999", "2999-12-31,2999-12-31")
	a.drain()
	s.expect("shop.open", latest,
		"9999-12-31T00:00:00Z 2 0001-01-01T00:00:00Z 2024-03-01T00:00:00Z",
		"9999-12-31T23:59:59.999999Z 2 1000-01-01T00:00:00Z 1753-01-01T00:00:00Z",
		"2999-12-31T00:00:00Z 1 2999-12-31T00:00:00Z 2999-12-31T00:00:00Z")
}
