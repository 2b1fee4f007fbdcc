// Shop keeps the revenue of each region up to date, from Debezium's topics of a shop's orders and customers.
package main

import (
	"github.com/weir/weir"
	"github.com/weir/weir/table"
)

type order struct {
	Customer int    `json:"customer_id"`
	Status   string `json:"status"`
	Cents    int    `json:"cents"`
}

type customer struct {
	Region string `json:"region"`
}

func shop() *weir.Dataflow {
	flow := weir.New("shop")
	orders := table.FromDebezium[int, order](flow, "shop.public.orders")
	customers := table.FromDebezium[int, customer](flow, "shop.public.customers")

	paid := table.Filter(orders, func(o weir.Pair[int, order]) bool { return o.Value.Status == "paid" })
	byCustomer := table.Map(paid, func(o weir.Pair[int, order]) (weir.Pair[int, int], error) {
		return weir.Pair[int, int]{Key: o.Value.Customer, Value: o.Value.Cents}, nil
	})
	sales := table.LeftJoin(byCustomer, customers, "sales")
	byRegion := table.Map(sales, func(s weir.Joined[int, int, *customer]) (weir.Pair[string, int], error) {
		if s.Right == nil {
			return weir.Pair[string, int]{Key: "unknown", Value: s.Left}, nil
		}
		return weir.Pair[string, int]{Key: s.Right.Region, Value: s.Left}, nil
	})
	table.ToTopic(table.Sum(byRegion, "revenue"), "revenue")
	return flow
}

func main() { shop().Main() }
