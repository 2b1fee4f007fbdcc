//go:build unix

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var pricedShop = shop(totals) + `
tables:
  prices: {key: item, fields: {item: string, price: int}}
streams:
  priced:
    from: sales
    steps:
      - lookup: {table: prices, by: item}
      - select: [n, item, price]
`

func TestLookupFollowsCompactedTopic(t *testing.T) {
	s := newShop(t, 1)
	s.createTopic("prices", 2, "cleanup.policy=compact")
	price := func(partition int32, item string, price int) *kgo.Record {
		return &kgo.Record{Topic: s.prefix + "prices", Partition: partition, Key: []byte(item), Value: fmt.Appendf(nil, `{"item":%q,"price":%d}`, item, price)}
	}
	tombstone := func(partition int32, item string) *kgo.Record {
		return &kgo.Record{Topic: s.prefix + "prices", Partition: partition, Key: []byte(item)}
	}

	// The sales are there from the start, and the prices that they need come last in a long topic,
	// which ends in an aborted transaction.
	s.send("sales", 0, sale(1, "apple", 1), sale(1, "pear", 2), sale(1, "plum", 3), sale(1, "fig", 4))
	prices := []*kgo.Record{price(0, "apple", 1), price(1, "plum", 30)}
	for i := range 50_000 {
		prices = append(prices, price(int32(i%2), fmt.Sprint("item ", i), i))
	}
	unreadable := price(1, "pear", 0)
	unreadable.Value = []byte(`{"item":"pear","price":"dear"}`)
	s.produce(s.client, append(prices, price(0, "apple", 10), price(1, "pear", 20), unreadable, tombstone(1, "plum"))...)
	s.begin("pricing", price(0, "apple", 99))(kgo.TryAbort)
	a := s.instance("a", pricedShop)
	p := a.start()
	s.eventually("shop.priced", every, "1 apple 10", "2 pear 20", "3 plum null", "4 fig null")
	p.awaitLog(`table left out a record.*dear`)

	s.produce(s.client, price(0, "apple", 11), price(0, "fig", 40), tombstone(1, "pear"))
	s.send("sales", 0, sale(2, "apple", 5), sale(2, "fig", 6), sale(2, "pear", 7))
	s.eventually("shop.priced", every, "1 apple 10", "2 pear 20", "3 plum null", "4 fig null", "5 apple 11", "6 fig 40", "7 pear null")

	p.kill()
	s.send("sales", 0, sale(3, "apple", -1), sale(3, "pear", -2), sale(3, "fig", -3))
	a.drain()
	s.expect("shop.priced", func(records []*kgo.Record) []string {
		return slices.DeleteFunc(every(records), func(line string) bool { return !strings.HasPrefix(line, "-") })
	}, "-1 apple 11", "-2 pear null", "-3 fig 40")
	s.expect("shop.rejects", rejects)
}

func TestLookupSeesEveryAcknowledgedRow(t *testing.T) {
	s := newShop(t, 2)
	s.createTopic("prices", 3, "cleanup.policy=compact")
	job := pricedShop + `  later: {from: sales, steps: [{dedupe: {by: [n], within: 1s}}, {lookup: {table: prices, by: item}}, {select: [n, item, price]}]}`
	a := s.instance("a", job)
	p := a.start()
	s.awaitSpread("shop", "sales", 2, "a")
	producer := s.connect(kgo.ProducerLinger(0))
	defer producer.Close()
	var want []string
	for n := range 400 {
		item := fmt.Sprint("item", n)
		s.produce(producer, &kgo.Record{Topic: s.prefix + "prices", Partition: int32(n % 3), Key: []byte(item), Value: fmt.Appendf(nil, `{"item":%q,"price":%d}`, item, n)})
		s.produce(producer, &kgo.Record{Topic: s.prefix + "sales", Partition: int32(n % 2), Value: []byte(sale(int64(n), item, n))})
		want = append(want, fmt.Sprint(n, " ", item, " ", n))
	}
	s.awaitRead("shop", "sales")
	p.stop()
	a.drain()
	s.expect("shop.priced", every, want...)
	s.expect("shop.later", every, want...)
}

// Each case is written in both partitions' directions, while the job runs and before it starts again.
func TestLaterTimestampWinsAcrossATablesPartitions(t *testing.T) {
	s := newShop(t, 1)
	s.createTopic("prices", 2)
	a := s.instance("a", pricedShop)
	p := a.start()
	var sales, want []string
	earlier := time.Now().Add(-time.Minute)
	for i, c := range []struct{ old, new, want string }{{"1", "2", "2"}, {"1", "", "null"}, {"", "2", "2"}} {
		for variant := range 4 {
			item := fmt.Sprint("item", i, variant)
			record := func(partition int, at time.Time, price string) *kgo.Record {
				r := &kgo.Record{Topic: s.prefix + "prices", Partition: int32(partition % 2), Key: []byte(item), Timestamp: at}
				if price != "" {
					r.Value = fmt.Appendf(nil, `{"item":%q,"price":%s}`, item, price)
				}
				return r
			}
			records := []*kgo.Record{record(variant, earlier, c.old), record(variant+1, earlier.Add(time.Second), c.new)}
			s.produce(s.client, records[variant/2])
			s.produce(s.client, records[1-variant/2])
			sales, want = append(sales, sale(1, item, 0)), append(want, fmt.Sprint("0 ", item, " ", c.want))
		}
	}
	s.send("sales", 0, sales...)
	s.eventually("shop.priced", every, want...)
	p.stop()
	s.send("sales", 0, sales...)
	a.drain()
	s.expect("shop.priced", every, slices.Repeat(want, 2)...)
}
