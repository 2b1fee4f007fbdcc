//go:build unix

package integration

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// whole shows every part of each record, with its timestamp in milliseconds, or as "now" if it is recent.
func whole(records []*kgo.Record) (lines []string) {
	for _, r := range records {
		at := fmt.Sprint(r.Timestamp.UnixMilli())
		if time.Since(r.Timestamp).Abs() < 10*time.Minute {
			at = "now"
		}
		line := fmt.Sprintf("%s=%s @%s", shown(r.Key), shown(r.Value), at)
		for _, h := range r.Headers {
			line += fmt.Sprintf(" %s:%s", h.Key, shown(h.Value))
		}
		lines = append(lines, line)
	}
	return lines
}

func shown(b []byte) string {
	if b == nil {
		return "nil"
	}
	return string(b)
}

// stamped makes a record for partition 0. An empty key or value is null, and the headers are names and values in turn.
func (s *site) stamped(topic, key, value string, milliseconds int64, headers ...string) *kgo.Record {
	orNull := func(text string) []byte {
		if text == "" {
			return nil
		}
		return []byte(text)
	}
	r := &kgo.Record{Topic: s.prefix + topic, Key: orNull(key), Value: orNull(value), Timestamp: time.UnixMilli(milliseconds)}
	for pair := range slices.Chunk(headers, 2) {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: pair[0], Value: orNull(pair[1])})
	}
	return r
}

func (s *site) expectInOrder(topic string, want ...string) {
	s.Helper()
	if got := whole(s.read(topic)); !slices.Equal(got, want) {
		s.Errorf("%s has\n%q, want\n%q", topic, got, want)
	}
}

func TestRoutesRecordsUntouched(t *testing.T) {
	s := newSite(t)
	job, err := os.ReadFile("../examples/routing/job.yaml")
	s.must(err)
	for _, topic := range []string{"events", "orders", "refunds", "other-events"} {
		s.createTopic(topic, 1, "retention.ms=-1")
	}
	const order, refund = `{ "kind":"order", "x":[1.0] }`, `{"kind":"refund","amount":240}`
	s.produce(s.client,
		s.stamped("events", "z", "", 9000), s.stamped("events", "a", order, 5000, "trace", "1", "trace", ""),
		s.stamped("events", "b", refund, 1700000000000, "review", "no", "trace", "2"), s.stamped("events", "a", "", 3000, "why", "gone"),
		s.stamped("events", "", order, 7000), s.stamped("events", "c", "{broken", 8000))
	a := s.instance("a", string(job))
	a.drain()
	s.produce(s.client, s.stamped("events", "y", "", 1000)) // a batch without a row
	a.drain()
	const z, gone, y = "z=nil @9000", "a=nil @3000 why:gone", "y=nil @1000"
	s.expectInOrder("orders", z, "a="+order+" @5000 trace:1 trace:nil", gone, "nil="+order+" @7000", y)
	s.expectInOrder("refunds", z, "b="+refund+" @1700000000000 trace:2 review:true", gone, y)
	s.expectInOrder("other-events", z, gone, y)
	s.expect("routing.rejects", reasons, "decode events")
}

func TestRoutesAnyBytesByTheirKey(t *testing.T) {
	s := newSite(t)
	s.createTopic("blobs", 1, "retention.ms=-1")
	s.createTopic("copy.even", 1, "retention.ms=-1")
	s.produce(s.client, s.stamped("blobs", "\x00\x00\x00\x02", "\x00\xFF\n\n", 1000), s.stamped("blobs", "\x00\x00\x00\x03", "x", 1000))
	s.instance("a", `
name: copy
sources: {blobs: {format: avro, fields: {id: {type: int, from: $key, layout: binary}, unused: int}}}
streams: {even: {from: blobs, steps: [filter: id % 2 = 0], value: original}}`).drain()
	s.expectInOrder("copy.even", "\x00\x00\x00\x02=\x00\xFF\n\n @1000")
}

func TestWritesKeysHeadersAndTimestamps(t *testing.T) {
	s := newShop(t, 1)
	for _, topic := range []string{"shop.minutes", "shop.totals", "shop.top", "both"} {
		s.createTopic(topic, 1, "retention.ms=-1")
	}
	s.send("sales", 0, sale(-1, "fig", 0), sale(1, "apple", 1), sale(2, "pear", 2))
	s.instance("a", shop(
		`minutes: {from: sales, where: n > 0, by: [item], window: 1m, columns: {sold: sum(n)}, key: upper(item), timestamp: window_end}`,
		`totals: {from: sales, where: n = 1, by: [item], columns: {at: max(ts)}, headers: {item: item}, timestamp: at}`,
		`top: {from: sales, by: [item], columns: {sold: sum(n)}, order: [sold desc], limit: 1, headers: {item: item}}`)+`
streams:
  plain: {from: sales, steps: [filter: n = 1, select: [n]], to: both}
views:
  timed:
    sql: select ts, n from sales
    key: nullif(n, 2)
    headers: {n: "nullif(n, 1)"}
    timestamp: ts
    to: both`).drain("--final")
	const minute = `{"window_start":"1970-01-01T00:00:00Z","window_end":"1970-01-01T00:01:00Z",`
	s.expect("shop.minutes", whole,
		"APPLE="+minute+`"item":"apple","sold":1} @60000 weir-final:true`, "PEAR="+minute+`"item":"pear","sold":2} @60000 weir-final:true`)
	s.expect("shop.totals", whole, `{"item":"apple"}={"item":"apple","at":"1970-01-01T00:00:01Z"} @1000 item:apple`)
	s.expect("shop.top", whole, `{"rank":1}={"item":"pear","sold":2,"rank":1} @now item:pear`)
	s.expect("both", whole, `nil={"n":1} @now`, `1={"ts":"1970-01-01T00:00:01Z","n":1} @1000`, `nil={"ts":"1970-01-01T00:00:02Z","n":2} @2000 n:2`)
	s.expect("shop.rejects", reasons, "eval timed")
}

func TestTimestampThatTheTopicForbidsIsRejectedAlone(t *testing.T) {
	if os.Getenv("WEIR_TEST_BROKERS") == "" {
		t.Skip("the embedded broker takes any timestamp")
	}
	s := newShop(t, 1)
	s.createTopic("shop.timed", 1, "retention.ms=-1", "message.timestamp.after.max.ms=1000")
	s.send("sales", 0, sale(1, "apple", 0), sale(2, "apple", 200), sale(3, "apple", 0))
	s.instance("a", shop(totals)+"\nviews: {timed: {sql: 'select ts, n from sales', timestamp: ts + to_years(n)}}").drain()
	s.expectInOrder("shop.timed", `nil={"ts":"1970-01-01T00:00:01Z","n":0} @1000`, `nil={"ts":"1970-01-01T00:00:03Z","n":0} @3000`)
	s.expect("shop.rejects", reasons, "refused timed")
}

func TestChangingViewOverAGlobHasHeadersAndTimestamps(t *testing.T) {
	s := newSite(t)
	for _, topic := range []string{"stock-eu", "stock-us", "j.low"} {
		s.createTopic(topic, 1, "retention.ms=-1")
	}
	a := s.instance("a", `
name: j
sources:
  stock:
    topic: stock-*
    changes: upsert
    key: [region, id]
    key_format: json
    fields: {region: {type: string, from: $topic}, id: {type: int, from: $key.id}, n: int, at: {type: time, from: $timestamp}}
views:
  low: {sql: 'select region, id, at from stock where n < 5', headers: {region: region}, timestamp: at}`)
	s.produce(s.client, s.stamped("stock-eu", `{"id":1}`, `{"n":1}`, 1000))
	a.drain()
	s.produce(s.client, s.stamped("stock-us", `{"id":1}`, `{"n":2}`, 2000))
	a.drain()
	s.produce(s.client, s.stamped("stock-eu", `{"id":1}`, "", 3000))
	a.drain()
	s.expectInOrder("j.low",
		`{"region":"stock-eu","id":1}={"region":"stock-eu","id":1,"at":"1970-01-01T00:00:01Z"} @1000 region:stock-eu`,
		`{"region":"stock-us","id":1}={"region":"stock-us","id":1,"at":"1970-01-01T00:00:02Z"} @2000 region:stock-us`,
		`{"region":"stock-eu","id":1}=nil @now`)
}

func TestChangingViewTakesInANewTopic(t *testing.T) {
	s := newSite(t)
	s.createTopic("stock-eu", 2)
	s.instance("a", `
name: j
sources: {stock: {topic: stock-*, changes: upsert, key: id, fields: {id: int, n: int}}}
views: {total: 'select count(*) as items, sum(n) as n from stock'}`).start()
	s.send("stock-eu", 1, `{"id":1,"n":1}`)
	s.eventually("j.total", latest, "1 1")
	s.createTopic("stock-us", 1)
	s.send("stock-us", 0, `{"id":2,"n":10}`)
	s.eventually("j.total", latest, "2 11")
	s.deleteTopic("stock-us")
	s.send("stock-eu", 1, `{"id":1,"n":2}`)
	s.eventually("j.total", latest, "2 12")
}
