package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	shopRegions, shopCategories = 20, 50
	shopProducts                = 10_000

	// shopMemory is well below the state of the changing workload.
	shopMemory = "256MiB"

	shopSQL = `select c.region, p.category, count(*) as orders, sum(o.total) as revenue
from orders o join customers c on o.customer = c.id join products p on o.product = p.id
group by all`
	shopFlink = `CREATE TABLE results (region BIGINT, category BIGINT, orders BIGINT, revenue BIGINT, PRIMARY KEY (region, category) NOT ENFORCED) WITH ($changes);
INSERT INTO results SELECT c.region, p.category, COUNT(*), SUM(o.total)
FROM orders o JOIN customers c ON o.customer = c.id JOIN products p ON o.product = p.id
GROUP BY c.region, p.category;`
)

// A shop is three tables of a database, whose changes it writes as Debezium does with a full replica identity.
type shop struct {
	orders  []order
	regions []int // by customer
	write   func(table string, id int, op string, before, after row)
}

type row interface{ appendRow(b []byte, id int) []byte }

type (
	order    struct{ customer, product, total int32 }
	customer struct{ region int }
	product  struct{}
)

func (o order) appendRow(b []byte, id int) []byte {
	return fmt.Appendf(b, `{"id":%d,"customer":%d,"product":%d,"status":"paid","total":%d}`, id, o.customer, o.product, o.total)
}

func (c customer) appendRow(b []byte, id int) []byte {
	return fmt.Appendf(b, `{"id":%d,"name":"customer %[1]d","region":%d}`, id, c.region)
}

func (product) appendRow(b []byte, id int) []byte {
	return fmt.Appendf(b, `{"id":%d,"name":"product %[1]d","category":%d}`, id, id%shopCategories)
}

func debeziumRecord(table string, id int, op string, before, after row) *kgo.Record {
	value := append(make([]byte, 0, 288), `{"before":`...)
	if before == nil {
		value = append(value, "null"...)
	} else {
		value = before.appendRow(value, id)
	}
	value = after.appendRow(append(value, `,"after":`...), id)
	value = fmt.Appendf(value, `,"source":{"connector":"postgresql","db":"shop","table":%q},"op":%q,"ts_ms":%d}`, table, op, firstCall)
	return &kgo.Record{Partition: int32(id % partitions), Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: value}
}

func (s *shop) snapshot(orders, customers int, orderOf func(id int) order) {
	s.orders, s.regions = make([]order, orders), make([]int, customers)
	for id := range shopProducts {
		s.write("products", id, "r", nil, product{})
	}
	for id := range customers {
		s.regions[id] = id % shopRegions
		s.write("customers", id, "r", nil, customer{s.regions[id]})
	}
	for id := range orders {
		s.orders[id] = orderOf(id)
		s.write("orders", id, "r", nil, s.orders[id])
	}
}

func (s *shop) setOrder(id int, o order) {
	s.write("orders", id, "u", s.orders[id], o)
	s.orders[id] = o
}

func (s *shop) moveCustomer(id, region int) {
	s.write("customers", id, "u", customer{s.regions[id]}, customer{region})
	s.regions[id] = region
}

// randomSnapshot gives a customer ten orders on average.
func (s *shop) randomSnapshot(r *rand.Rand, orders int) {
	s.snapshot(orders, orders/10, func(int) order { return order{r.Int32N(int32(orders / 10)), r.Int32N(shopProducts), r.Int32N(10_000)} })
}

// updateOrders gives random orders another product and total.
func (s *shop) updateOrders(r *rand.Rand, updates int) {
	for range updates {
		id := r.IntN(len(s.orders))
		s.setOrder(id, order{s.orders[id].customer, r.Int32N(shopProducts), r.Int32N(10_000)})
	}
}

// revenue gives the rows of the view.
func (s *shop) revenue(add func(row []byte)) {
	var totals [shopRegions][shopCategories]struct{ orders, revenue int }
	for _, o := range s.orders {
		t := &totals[s.regions[o.customer]][o.product%shopCategories]
		t.orders, t.revenue = t.orders+1, t.revenue+int(o.total)
	}
	for region := range totals {
		for category, t := range totals[region] {
			if t.orders > 0 {
				add(fmt.Appendf(nil, `{"region":%d,"category":%d,"orders":%d,"revenue":%d}`, region, category, t.orders, t.revenue))
			}
		}
	}
}

func shopView() *view {
	declare := func(name, weir, flink string) source {
		return source{
			name: name, weir: "changes: debezium, key: id, fields: {id: int, " + weir + "}",
			flink: "id BIGINT, " + flink + ", PRIMARY KEY (id) NOT ENFORCED", flinkFormat: "debezium-json",
		}
	}
	return &view{sql: shopSQL, flink: shopFlink, changes: true, miniBatch: true, dbsp: true, memory: shopMemory, sources: []source{
		declare("orders", "customer: int, product: int, status: string, total: int", "customer BIGINT, product BIGINT, total BIGINT"),
		declare("customers", "name: string, region: int", "region BIGINT"),
		declare("products", "name: string, category: int", "category BIGINT"),
	}}
}

// shopWorkload is a snapshot, then an update for every second order, and a move of every tenth customer.
func shopWorkload(scale float64) workload {
	orders := scaled(3_000_000, scale)
	history := func(write func(table string, id int, op string, before, after row)) *shop {
		s, r := &shop{write: write}, rand.New(rand.NewPCG(1, 1))
		s.randomSnapshot(r, orders)
		s.updateOrders(r, orders/2)
		for range orders / 100 {
			s.moveCustomer(r.IntN(len(s.regions)), r.IntN(shopRegions))
		}
		return s
	}
	v := shopView()
	v.expect = func(add func([]byte)) { history(func(string, int, string, row, row) {}).revenue(add) }
	for i, size := range []int{orders + orders/2, orders/10 + orders/100, shopProducts} {
		name := v.sources[i].name
		v.sources[i].table = table{topic: fmt.Sprintf("bench-%s-%d.json", name, orders), size: size, records: func(yield func(*kgo.Record) bool) {
			more := true
			history(func(table string, id int, op string, before, after row) {
				if more && table == name {
					more = yield(debeziumRecord(table, id, op, before, after))
				}
			})
		}}
	}
	return v.workload("shop", "Debezium into a join of three tables and a grouping", 4)
}
