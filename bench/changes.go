package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	shopUpdates = 500_000
	hotOrders   = 1_000_000
)

// A shopTrial runs the shop's view on topics of its own, which grow between the runs.
type shopTrial struct {
	*trial
	shop
	topics   []string
	producer *kgo.Client
}

func (r *rig) measureChanges(ctx context.Context) (failures error) {
	for _, c := range []struct {
		name string
		run  func(*shopTrial, context.Context) error
	}{
		{"delay", (*shopTrial).measureDelay},
		{"hot", (*shopTrial).measureHotKey},
		{"small", func(s *shopTrial, ctx context.Context) error { return s.measureCost(ctx, scaled(1_000_000, r.Scale)) }},
		{"large", func(s *shopTrial, ctx context.Context) error { return s.measureCost(ctx, scaled(10_000_000, r.Scale)) }},
	} {
		if len(r.Changes.Cases) == 0 || slices.Contains(r.Changes.Cases, c.name) {
			failures = errors.Join(failures, r.inShop(ctx, c.run))
		}
	}
	return failures
}

func (r *rig) inShop(ctx context.Context, run func(*shopTrial, context.Context) error) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	_, err := r.try(ctx, shopView().workload("changes", "", 0), func(ctx context.Context, t *trial) (_ usage, err error) {
		s := &shopTrial{trial: t}
		for _, source := range t.view.sources {
			s.topics = append(s.topics, t.id+"."+source.name)
		}
		if err := t.createTopics(ctx, append(t.outputTopics(), s.topics...)...); err != nil {
			return usage{}, err
		}
		if s.producer, err = r.newProducer(""); err != nil {
			return usage{}, err
		}
		defer s.producer.Close()
		t.view.expect, s.write = s.revenue, func(table string, id int, op string, before, after row) {
			record := debeziumRecord(table, id, op, before, after)
			record.Topic = t.id + "." + table
			s.producer.Produce(ctx, record, nil) // one that is lost shows as wrong rows
		}
		return usage{}, run(s, ctx)
	})
	return err
}

// catchUp drains what has been written, and checks the rows.
func (s *shopTrial) catchUp(ctx context.Context, memory string) (usage, error) {
	if err := s.producer.Flush(ctx); err != nil {
		return usage{}, err
	}
	s.view.memory = memory
	return s.drain(ctx, s.topics, s.settingsOf("a")...)
}

// measureCost loads a snapshot, and then updates orders at random.
func (s *shopTrial) measureCost(ctx context.Context, orders int) error {
	const memory = "1GiB"
	random, updates := rand.New(rand.NewPCG(1, 1)), scaled(shopUpdates, s.Scale)
	s.randomSnapshot(random, orders)
	loading, err := s.catchUp(ctx, memory)
	if err != nil {
		return err
	}
	s.updateOrders(random, updates)
	updating, err := s.catchUp(ctx, memory)
	if err != nil {
		return err
	}
	title := "Changes, " + count(orders) + " orders: "
	return s.record(
		figure(title+"CPU for a row of the snapshot", 1e6*loading.CPU/float64(orders+len(s.regions)+shopProducts), "µs"),
		figure(title+"CPU for an update", 1e6*updating.CPU/float64(updates), "µs"),
		figure(title+"peak RSS of 1 GiB", mebibytes(max(loading.PeakRSS, updating.PeakRSS)), "MiB"))
}

// measureHotKey gives one customer all the orders, and then moves that customer.
func (s *shopTrial) measureHotKey(ctx context.Context) error {
	const memory = "256MiB"
	orders := scaled(hotOrders, s.Scale)
	s.snapshot(orders, 1, func(id int) order { return order{0, int32(id % shopProducts), int32(id)} })
	loading, err := s.catchUp(ctx, memory)
	if err != nil {
		return err
	}
	s.moveCustomer(0, 1)
	moving, err := s.catchUp(ctx, memory)
	if err != nil {
		return err
	}
	title := "Changes, a customer with " + count(orders) + " orders: "
	return s.record(figure(title+"CPU to move", moving.CPU, "s"), figure(title+"peak RSS of 256 MiB", mebibytes(max(loading.PeakRSS, moving.PeakRSS)), "MiB"))
}

// measureDelay updates twenty orders a second on two instances. Each order is a group of its own, and its total is the update's number.
func (s *shopTrial) measureDelay(ctx context.Context) error {
	const groups, pause, warmUp = shopRegions * shopCategories, 50 * time.Millisecond, 200
	inGroup := func(id, total int) order {
		return order{int32(id % shopRegions), int32(id / shopRegions), int32(total)}
	}
	s.snapshot(groups, shopRegions, func(id int) order { return inGroup(id, 0) })
	if _, err := s.catchUp(ctx, ""); err != nil {
		return err
	}
	for _, name := range []string{"a", "b"} {
		cmd, err := s.weir(ctx, s.topics, s.settingsOf(name), "run")
		if err != nil {
			return err
		}
		weir, err := s.start(cmd)
		if err != nil {
			return err
		}
		defer weir.stop(syscall.SIGTERM)
	}
	reader, err := newConsumer(s.Brokers, kgo.ConsumeTopics(s.outputTopics()...))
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
			s.setOrder(i%groups, inGroup(i%groups, i+1))
		}
	})
	for ctx.Err() == nil && slices.ContainsFunc(read, time.Time.IsZero) {
		reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			if revenue := gjson.GetBytes(r.Value, "revenue").Int(); revenue > 0 {
				read[revenue-1] = time.Now()
			}
		})
	}
	if sending.Wait(); ctx.Err() != nil {
		return fmt.Errorf("waiting for all the updates: %w", ctx.Err())
	}
	if _, err := s.checkView(ctx); err != nil {
		return err
	}
	var delays []float64
	for i := warmUp; i < len(sent); i++ {
		delays = append(delays, float64(read[i].Sub(sent[i]).Milliseconds()))
	}
	slices.Sort(delays)
	const title = "Changes through three tables and a grouping, two instances: "
	return s.record(figure(title+"median delay", median(delays), "ms"), figure(title+"p99 delay", delays[len(delays)*99/100], "ms"))
}
