package main

import (
	"fmt"
	"testing"

	"github.com/weir/weir/weirtest"
)

// change returns the record in which Debezium reports a change of a row.
func change(op string, id int, after string) weirtest.Record {
	return weirtest.Record{Key: fmt.Sprintf(`{"id":%d}`, id), Value: fmt.Sprintf(`{"op":%q,"after":%s}`, op, after)}
}

func TestRevenueFollowsTheDatabase(t *testing.T) {
	const orders, customers = "shop.public.orders", "shop.public.customers"
	test := weirtest.Dataflow(t, shop())
	test.Push(orders,
		change("c", 1, `{"customer_id":7,"status":"paid","cents":100}`),
		change("c", 2, `{"customer_id":7,"status":"open","cents":70}`))
	test.ExpectCurrent("revenue", map[string]string{"unknown": "100"})

	test.Push(customers, change("c", 7, `{"region":"eu"}`))
	test.ExpectCurrent("revenue", map[string]string{"eu": "100"})

	test.Push(orders, change("u", 2, `{"customer_id":7,"status":"paid","cents":70}`), change("d", 1, "null"))
	test.Push(customers, change("u", 7, `{"region":"apac"}`))
	test.ExpectCurrent("revenue", map[string]string{"apac": "70"})
}
