package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	shopRegions, shopCategories = 20, 50
	shopProducts                = 10_000
	shopUpdates                 = 500_000
	hotOrders                   = 1_000_000

	shopJob = `
name: shop
sources:
  orders: {changes: debezium, key: id, fields: {id: int, customer: int, product: int, status: string, total: int}}
  customers: {changes: debezium, key: id, fields: {id: int, name: string, region: int}}
  products: {changes: debezium, key: id, fields: {id: int, name: string, category: int}}
views:
  revenue: |
    select c.region, p.category, count(*) as orders, sum(o.total) as revenue
    from orders o join customers c on o.customer = c.id join products p on o.product = p.id
    group by all
`
)

// A shop is three tables as Debezium writes them, a job that joins them, and what its view should be.
type shop struct {
	*rig
	prefix, dir string
	producer    *kgo.Client
	orders      []order
	regions     []int // by customer
}

type order struct{ customer, product, total int32 }

type revenueRow struct{ Region, Category, Orders, Revenue int }

func (r *rig) measureChanges(ctx context.Context) (failures error) {
	for _, c := range []struct {
		name string
		run  func(*shop, context.Context) error
	}{
		{"delay", (*shop).measureDelay},
		{"hot", (*shop).measureHotKey},
		{"small", func(s *shop, ctx context.Context) error { return s.measureCost(ctx, scaled(1_000_000, r.Scale)) }},
		{"large", func(s *shop, ctx context.Context) error { return s.measureCost(ctx, scaled(10_000_000, r.Scale)) }},
	} {
		if len(r.Changes.Cases) == 0 || slices.Contains(r.Changes.Cases, c.name) {
			failures = errors.Join(failures, r.inShop(ctx, c.name, c.run))
		}
	}
	return failures
}

func (r *rig) inShop(ctx context.Context, name string, run func(*shop, context.Context) error) (err error) {
	s := &shop{rig: r, prefix: fmt.Sprintf("bench-shop-%s-%d.", name, os.Getpid())}
	s.dir = filepath.Join(r.Dir, s.prefix+"files")
	if err := errors.Join(r.connect(ctx), os.MkdirAll(s.dir, 0o755)); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, r.deleteTopics(context.WithoutCancel(ctx), s.prefix), os.RemoveAll(s.dir))
	}()
	if err := r.createTopics(ctx, s.prefix+"orders", s.prefix+"customers", s.prefix+"products"); err != nil {
		return err
	}
	if s.producer, err = r.newProducer(""); err != nil {
		return err
	}
	defer s.producer.Close()
	return run(s, ctx)
}

// write does not wait. A record that is lost shows as wrong rows.
func (s *shop) write(ctx context.Context, table string, id int, op, format string, args ...any) {
	value := fmt.Appendf([]byte(`{"before":null,"after":`), format, args...)
	value = fmt.Appendf(value, `,"source":{"connector":"postgresql","db":"shop","table":%q},"op":%q,"ts_ms":%d}`, table, op, firstCall)
	s.producer.Produce(ctx, &kgo.Record{Topic: s.prefix + table, Partition: int32(id % partitions), Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: value}, nil)
}

func (s *shop) setOrder(ctx context.Context, id int, op string, o order) {
	s.orders[id] = o
	s.write(ctx, "orders", id, op, `{"id":%d,"customer":%d,"product":%d,"status":"paid","total":%d}`, id, o.customer, o.product, o.total)
}

func (s *shop) setCustomer(ctx context.Context, id int, op string, region int) {
	s.regions[id] = region
	s.write(ctx, "customers", id, op, `{"id":%d,"name":"customer %[1]d","region":%d}`, id, region)
}

func (s *shop) snapshot(ctx context.Context, orders, customers int, orderOf func(id int) order) error {
	s.orders, s.regions = make([]order, orders), make([]int, customers)
	for id := range shopProducts {
		s.write(ctx, "products", id, "r", `{"id":%d,"name":"product %[1]d","category":%d}`, id, id%shopCategories)
	}
	for id := range customers {
		s.setCustomer(ctx, id, "r", id%shopRegions)
	}
	for id := range orders {
		s.setOrder(ctx, id, "r", orderOf(id))
	}
	return s.producer.Flush(ctx)
}

func (s *shop) start(ctx context.Context, instance, memory string, flags ...string) (*process, error) {
	if s.CPUProfile != "" {
		flags = append(flags, "--cpu-profile", s.CPUProfile)
	}
	cmd := exec.CommandContext(ctx, s.Weir, append([]string{"run"}, flags...)...)
	cmd.Env = []string{
		"WEIR_JOB_YAML=" + shopJob, "WEIR_BROKERS=" + s.Brokers, "WEIR_PREFIX=" + s.prefix, "WEIR_HTTP_ADDR=127.0.0.1:0",
		"WEIR_STATE_DIR=" + filepath.Join(s.dir, instance), "WEIR_INSTANCE_ID=" + instance, "WEIR_MEMORY=" + memory,
	}
	return startProcess(cmd, filepath.Join(s.dir, instance+".log"))
}

// drain returns the process once it has ended with the right rows.
func (s *shop) drain(ctx context.Context, memory string) (*process, error) {
	if err := s.producer.Flush(ctx); err != nil {
		return nil, err
	}
	weir, err := s.start(ctx, "a", memory, "--drain")
	if err != nil {
		return nil, err
	}
	if err := weir.wait(); err != nil {
		return nil, err
	}
	return weir, s.checkRows(ctx)
}

func (s *shop) checkRows(ctx context.Context) error {
	want, got := map[[2]int]revenueRow{}, map[string]string{}
	for _, o := range s.orders {
		group := [2]int{s.regions[o.customer], int(o.product) % shopCategories}
		want[group] = revenueRow{group[0], group[1], want[group].Orders + 1, want[group].Revenue + int(o.total)}
	}
	err := s.readCommitted(ctx, []string{s.prefix + "shop.revenue"}, func(r *kgo.Record) {
		if got[string(r.Key)] = string(r.Value); r.Value == nil {
			delete(got, string(r.Key))
		}
	})
	for _, text := range got {
		var row revenueRow
		if err := json.Unmarshal([]byte(text), &row); err != nil || row != want[[2]int{row.Region, row.Category}] {
			return fmt.Errorf("the view has %s, and should have %+v", text, want[[2]int{row.Region, row.Category}])
		}
	}
	if err == nil && len(got) != len(want) {
		return fmt.Errorf("the view has %d rows, and should have %d", len(got), len(want))
	}
	return err
}

// measureCost loads a snapshot, and then updates orders at random. Each update changes a total and a product.
func (s *shop) measureCost(ctx context.Context, orders int) error {
	const memory = "1GiB"
	random, customers, updates := rand.New(rand.NewPCG(1, 1)), orders/10, scaled(shopUpdates, s.Scale)
	randomOrder := func(int) order {
		return order{random.Int32N(int32(customers)), random.Int32N(shopProducts), random.Int32N(10_000)}
	}
	if err := s.snapshot(ctx, orders, customers, randomOrder); err != nil {
		return err
	}
	loading, err := s.drain(ctx, memory)
	if err != nil {
		return err
	}
	for range updates {
		id, next := random.IntN(orders), randomOrder(0)
		next.customer = s.orders[id].customer
		s.setOrder(ctx, id, "u", next)
	}
	before, err := s.storedBytes(ctx, s.prefix+"shop.state")
	if err != nil {
		return err
	}
	updating, err := s.drain(ctx, memory)
	if err != nil {
		return err
	}
	after, err := s.storedBytes(ctx, s.prefix+"shop.state")
	title := "Changes, " + count(orders) + " orders: "
	return errors.Join(err,
		s.record(figure(title+"CPU for a row of the snapshot", 1e6*loading.cpuUsed()/float64(orders+customers+shopProducts), "µs")),
		s.record(figure(title+"CPU for an update", 1e6*updating.cpuUsed()/float64(updates), "µs")),
		s.record(figure(title+"changelog for an update", float64(after-before)/float64(updates), "bytes")),
		s.record(figure(title+"peak RSS of 1 GiB", mebibytes(max(loading.peak, updating.peak)), "MiB")))
}

// measureHotKey gives one customer all the orders, and then moves that customer.
func (s *shop) measureHotKey(ctx context.Context) error {
	const memory = "256MiB"
	orders := scaled(hotOrders, s.Scale)
	if err := s.snapshot(ctx, orders, 1, func(id int) order { return order{0, int32(id % shopProducts), int32(id)} }); err != nil {
		return err
	}
	loading, err := s.drain(ctx, memory)
	if err != nil {
		return err
	}
	s.setCustomer(ctx, 0, "u", 1)
	moving, err := s.drain(ctx, memory)
	if err != nil {
		return err
	}
	title := "Changes, a customer with " + count(orders) + " orders: "
	return errors.Join(s.record(figure(title+"CPU to move", moving.cpuUsed(), "s")), s.record(figure(title+"peak RSS of 256 MiB", mebibytes(max(loading.peak, moving.peak)), "MiB")))
}

// measureDelay updates twenty orders a second on two instances. Each order is a group of its own, and its total is the update's number.
func (s *shop) measureDelay(ctx context.Context) error {
	const groups, pause, warmUp = shopRegions * shopCategories, 50 * time.Millisecond, 200
	inGroup := func(id, total int) order {
		return order{int32(id % shopRegions), int32(id / shopRegions), int32(total)}
	}
	if err := s.snapshot(ctx, groups, shopRegions, func(id int) order { return inGroup(id, 0) }); err != nil {
		return err
	}
	if _, err := s.drain(ctx, "1GiB"); err != nil {
		return err
	}
	for _, name := range []string{"a", "b"} {
		weir, err := s.start(ctx, name, "1GiB")
		if err != nil {
			return err
		}
		defer weir.stop(syscall.SIGTERM)
	}
	reader, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(s.Brokers, ",")...), kgo.ConsumeTopics(s.prefix+"shop.revenue"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer reader.Close()
	ctx, cancel := context.WithTimeout(ctx, s.Duration+time.Minute)
	defer cancel()
	sent := make([]time.Time, warmUp+int(s.Duration/pause))
	read := make([]time.Time, len(sent))
	var sending sync.WaitGroup
	sending.Go(func() {
		for i, start := 0, time.Now(); i < len(sent) && ctx.Err() == nil; i++ {
			time.Sleep(time.Until(start.Add(time.Duration(i) * pause)))
			sent[i] = time.Now()
			s.setOrder(ctx, i%groups, "u", inGroup(i%groups, i+1))
		}
	})
	for ctx.Err() == nil && slices.ContainsFunc(read, time.Time.IsZero) {
		reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			if row := new(revenueRow); json.Unmarshal(r.Value, row) == nil && row.Revenue > 0 {
				read[row.Revenue-1] = time.Now()
			}
		})
	}
	if sending.Wait(); ctx.Err() != nil {
		return fmt.Errorf("waiting for all the updates: %w", ctx.Err())
	}
	var delays []float64
	for i := warmUp; i < len(sent); i++ {
		delays = append(delays, float64(read[i].Sub(sent[i]).Milliseconds()))
	}
	slices.Sort(delays)
	const title = "Changes through three tables and a grouping, two instances: "
	return errors.Join(s.checkRows(ctx), s.record(figure(title+"median delay", median(delays), "ms")), s.record(figure(title+"p99 delay", delays[len(delays)*99/100], "ms")))
}
