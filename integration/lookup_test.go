//go:build unix

package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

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

	// A change and a sale are in no order, so it sells until the change shows.
	sold := 100
	awaitPrice := func(item, want string) {
		s.await(func(context.Context) error {
			sold++
			s.send("sales", 0, sale(2, item, sold))
			s.awaitRead("shop", "sales")
			if line := fmt.Sprint(sold, " ", item, " ", want); !slices.Contains(every(s.read("shop.priced")), line) {
				return fmt.Errorf("no row is %q", line)
			}
			return nil
		})
	}
	s.produce(s.client, price(0, "apple", 11), price(0, "fig", 40), tombstone(1, "pear"))
	awaitPrice("apple", "11")
	awaitPrice("fig", "40")
	awaitPrice("pear", "null")

	p.kill()
	s.send("sales", 0, sale(3, "apple", -1), sale(3, "pear", -2), sale(3, "fig", -3))
	a.drain()
	s.expect("shop.priced", func(records []*kgo.Record) []string {
		return slices.DeleteFunc(every(records), func(line string) bool { return !strings.HasPrefix(line, "-") })
	}, "-1 apple 11", "-2 pear null", "-3 fig 40")
	s.expect("shop.rejects", rejects)
}
