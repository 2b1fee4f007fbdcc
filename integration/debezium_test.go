//go:build unix

package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/pgtest"
)

const shopTables = `
create table customers (id int primary key, name text not null, region text, bio text, photo bytea, prefs jsonb, scores int[], joined date);
alter table customers alter bio set storage external, alter photo set storage external, alter prefs set storage external, alter scores set storage external;
create table orders (id bigint primary key, customer int, status text not null, total numeric(10,2), discount numeric, placed timestamptz, paid timestamp, opens time);
create table offers (shop int, day date, until timestamp, ends timestamptz, last date, primary key (shop, day));`

const shopSources = `
name: live
sources:
  customers:
    topic: shop.public.customers
    changes: debezium
    key: id
    fields: {id: int, name: string, region: string, bio: string, photo: string, prefs: json, scores: list(int), joined: date}
  orders:
    topic: shop.public.orders
    changes: debezium
    key: id
    fields: {id: int, customer: int, status: string, total: decimal(2), discount: decimal(3), placed: time, paid: time, opens: string}
  offers:
    topic: shop.public.offers
    changes: debezium
    key: [shop, day]
    fields: {shop: int, day: date, until: time, ends: time, last: date}
views:
`

// shopViews are written so that both Weir and PostgreSQL run them.
var shopViews = map[string]string{
	"all_orders": `select * from orders`,
	"all_offers": `select * from offers`,
	"large":      `select id, bio, photo is null as no_photo, prefs->>'tag' as tag, scores, joined from customers`,
	"revenue": `select c.region, count(*) as orders, sum(o.total * (1 - coalesce(o.discount, 0))) as revenue, max(o.total) as largest
		from orders o left join customers c on o.customer = c.id where o.status <> 'refunded' group by c.region`,
	"best": `select c.id, name, sum(total) as spent from customers c join orders on customer = c.id group by c.id, name order by spent desc, c.id limit 5`,
	"idle": `select id from customers c where not exists (select 1 from orders where customer = c.id and status = 'paid')`,
}

// randomChange returns a statement. Updates of a customer leave the large values out of the log.
func randomChange(r *rand.Rand) string {
	customer, order := r.IntN(20), r.IntN(150)
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	region, status := pick("'eu'", "'us'", "'apac'", "null"), pick("'new'", "'paid'", "'refunded'")
	switch n := r.IntN(100); {
	case n < 10:
		return fmt.Sprintf(`insert into customers values (%d, 'customer %[1]d', %s, repeat('é%d', 800), repeat('x', 3000)::bytea,
			jsonb_build_object('tag', 't%[3]d', 'rest', repeat('y', 3000)), array_fill(%[3]d, array[700]), date '1965-01-01' + %[3]d * 500)
			on conflict (id) do update set bio = excluded.bio`, customer, region, r.IntN(50))
	case n < 22:
		return fmt.Sprintf("update customers set region = %s where id = %d", region, customer)
	case n < 25:
		return fmt.Sprintf("delete from customers where id = %d", customer)
	case n < 55:
		return fmt.Sprintf(`insert into orders values (%d, %d, %s, %d / 100.0, %s, timestamptz '2026-03-01 00:00+05' + interval '%d microseconds', null, time '00:00' + interval '%[6]d microseconds')
			on conflict do nothing`, order, customer, status, r.IntN(200_000)-1000, pick("null", "0.1", "0.125", "0"), r.Int64N(86_400e6))
	case n < 72:
		return fmt.Sprintf("update orders set status = %s, paid = placed + interval '1 hour', customer = %d where id = %d", status, customer, order)
	case n < 76:
		return fmt.Sprintf("update orders set total = total + 0.01 where customer = %d", customer)
	case n < 79:
		return fmt.Sprintf("update orders set id = %d where id = %d and not exists (select from orders where id = %[1]d)", r.IntN(150), order)
	case n < 88:
		return fmt.Sprintf("delete from orders where id = %d", order)
	case n < 96:
		return fmt.Sprintf("insert into offers values (%d, date '2026-03-01' + %d, %s, %[3]s, %[3]s) on conflict do nothing",
			r.IntN(3), r.IntN(9), pick("'infinity'", "'-infinity'", "'1969-07-20'"))
	case n < 98:
		return fmt.Sprintf("delete from offers where shop = %d", r.IntN(3))
	case n < 99:
		return "select pg_logical_emit_message(true, 'note', 'hello')"
	}
	return "truncate offers"
}

func TestViewsOverDebeziumEqualPostgreSQL(t *testing.T) {
	jars := os.Getenv("WEIR_TEST_DEBEZIUM")
	if jars == "" || os.Getenv("WEIR_TEST_BROKERS") == "" {
		t.Skip("it needs WEIR_TEST_BROKERS, and WEIR_TEST_DEBEZIUM=$(scripts/debezium.sh)")
	}
	s := newSite(t)
	db, r := pgtest.Start(t, "wal_level=logical"), rand.New(rand.NewPCG(1, 2))
	transact := func(transactions int) {
		var script strings.Builder
		for range transactions {
			script.WriteString("begin;")
			for range 1 + r.IntN(5) {
				script.WriteString(randomChange(r) + ";")
			}
			script.WriteString([]string{"rollback;", "commit;"}[min(r.IntN(10), 1)])
		}
		db.Query(script.String())
	}
	hadRows := map[string]bool{}
	agree := func() {
		for name, query := range shopViews {
			want := normalized(t, db.Query("select row_to_json(v) from ("+query+") v"))
			hadRows[name] = hadRows[name] || len(want) > 0
			s.eventually("live."+name, func(records []*kgo.Record) []string { return normalized(t, compacted(records)) }, want...)
		}
	}
	db.Query(shopTables)
	transact(100) // for the snapshot
	for table, partitions := range map[string]int{"customers": 2, "orders": 3, "offers": 1} {
		s.createTopic("shop.public."+table, partitions)
	}
	s.startDebezium(jars, db)

	job := shopSources
	for _, name := range slices.Sorted(maps.Keys(shopViews)) {
		job += fmt.Sprintf("  %s: %q\n", name, shopViews[name])
	}
	a, b := s.instance("a", job), s.instance("b", job)
	first, second := a.start(), b.start()
	agree()

	for _, victim := range []*process{first, second} {
		for round := range 20 {
			transact(15)
			time.Sleep(100 * time.Millisecond)
			if round == 10 {
				victim.kill()
			}
		}
		if victim == first {
			agree()
			a.start()
		}
	}
	agree()
	s.expect("live.rejects", rejects)
	if slices.Contains(slices.Collect(maps.Values(hadRows)), false) {
		t.Errorf("some views were always empty: %v", hadRows)
	}
}

// startDebezium runs the connector of the docs in Kafka Connect, and returns once it follows the database's log.
func (s *site) startDebezium(jars string, db *pgtest.Server) {
	documented, err := os.ReadFile("../examples/change-capture/setup/connector.properties")
	s.must(err)
	for _, topic := range []string{"shop.message", "shop.transaction", "beat." + s.prefix + "shop"} {
		s.createTopic(topic, 1)
	}
	connector := s.writeFile("connector.properties", fmt.Sprintf("%s\ndatabase.port=%d\ntopic.prefix=%sshop\ntopic.heartbeat.prefix=%[3]sbeat\n"+
		"skipped.operations=none\nprovide.transaction.metadata=true\npoll.interval.ms=50\n", documented, db.Port, s.prefix))
	worker := s.writeFile("worker.properties", fmt.Sprintf("bootstrap.servers=%s\nlisteners=http://127.0.0.1:0\nplugin.discovery=service_load\n"+
		"key.converter=%s\nvalue.converter=%[2]s\noffset.storage.file.filename=offsets\n", strings.Join(s.brokers, ","), "org.apache.kafka.connect.json.JsonConverter"))
	java := instance{site: s, name: "connect", binary: func() (string, error) { return exec.LookPath("java") }}
	connect := java.spawn(false, []string{
		"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=INFO", "-cp", jars + "/*",
		"org.apache.kafka.connect.cli.ConnectStandalone", worker, connector,
	})
	s.Cleanup(connect.kill)
	s.await(func(context.Context) error {
		if len(db.Query("select from pg_stat_replication where state = 'streaming'")) == 0 {
			return errors.New("the connector does not follow the database's log")
		}
		return nil
	})
}

// compacted returns the value of each key's last record, but for tombstones.
func compacted(records []*kgo.Record) []string {
	last := map[string]string{}
	for _, record := range records {
		if last[string(record.Key)] = string(record.Value); record.Value == nil {
			delete(last, string(record.Key))
		}
	}
	return slices.Collect(maps.Values(last))
}

// normalized writes rows of JSON without what Weir and PostgreSQL spell differently: zeros, zones and infinity.
func normalized(t *testing.T, rows []string) (lines []string) {
	for _, text := range rows {
		var row map[string]any
		decoder := json.NewDecoder(strings.NewReader(text))
		if decoder.UseNumber(); decoder.Decode(&row) != nil {
			t.Fatalf("%q is no row", text)
		}
		for name, value := range row {
			switch value := value.(type) {
			case json.Number:
				row[name], _ = new(big.Rat).SetString(string(value))
			case string:
				row[name] = strings.TrimSuffix(strings.TrimSuffix(value, "+00:00"), "Z")
				if strings.HasPrefix(value, "9999-12-31") {
					row[name] = "infinity"
				} else if strings.HasPrefix(value, "0001-01-01") {
					row[name] = "-infinity"
				}
			}
		}
		lines = append(lines, fmt.Sprint(row))
	}
	return lines
}
