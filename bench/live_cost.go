package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
)

// compareLive gives each engine the live load in turn.
func (r *rig) compareLive(ctx context.Context) (failures error) {
	for _, e := range []struct {
		name, title string
		command     func(*trial, context.Context, []string) (*exec.Cmd, error)
	}{
		{"weir", "Weir", func(t *trial, ctx context.Context, inputs []string) (*exec.Cmd, error) {
			return t.weir(ctx, inputs, nil, "run")
		}},
		{"flink", "Flink", (*trial).flink},
		{"streams", "Kafka Streams", (*trial).streams},
	} {
		if !slices.Contains(r.Engines, e.name) {
			continue
		}
		failures = errors.Join(failures, r.tryLive(ctx, func(ctx context.Context, f *liveFeed) error {
			cmd, err := e.command(f.trial, ctx, []string{f.input})
			if err != nil {
				return err
			}
			return f.measureCost(ctx, cmd, "Live, 22,000 records a second, "+e.title+": ", e.name != "weir")
		}))
	}
	return failures
}

func (f *liveFeed) measureCost(ctx context.Context, cmd *exec.Cmd, name string, warmsUp bool) error {
	engine, err := f.start(cmd)
	if err != nil {
		return err
	}
	defer engine.stop(syscall.SIGTERM)
	if err := f.settle(ctx, engine); err != nil {
		return err
	}
	if warmsUp {
		if err := sleep(ctx, f.WarmUp); err != nil {
			return err
		}
	}
	var figures []result
	for range f.Rounds {
		var delays []float64
		began, brokerBefore := time.Now(), f.brokerCPU()
		cpu, err := share(engine, func() (err error) {
			delays, err = f.delays(ctx, engine, began, f.Duration)
			return err
		})
		if err != nil {
			return err
		}
		figures = append(figures,
			figure(name+"CPU", cpu, "% of a core"),
			figure(name+"the broker's CPU, with the load's producer and reader", 100*(f.brokerCPU()-brokerBefore)/time.Since(began).Seconds(), "% of a core"),
			figure(name+"produce to readable update, p50", 1000*delays[len(delays)/2], "ms"),
			figure(name+"produce to readable update, p99", 1000*delays[len(delays)*99/100], "ms"))
	}
	if err := errors.Join(f.stop(), f.awaitAllCalls(ctx)); err != nil {
		return err
	}
	return f.record(figures...)
}

// awaitAllCalls waits until the first report counts each record of the input once.
func (f *liveFeed) awaitAllCalls(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var counted, written int64
	err := poll(ctx, time.Second, func() (bool, error) {
		ends, err := f.admin.ListEndOffsets(ctx, f.input)
		latest := map[string]int64{}
		err = errors.Join(err, f.readCommitted(ctx, f.outputTopics()[:1], func(r *kgo.Record) { latest[string(r.Key)] = gjson.GetBytes(r.Value, "calls").Int() }))
		counted, written = 0, sumOffsets(ends)
		for _, calls := range latest {
			counted += calls
		}
		return counted == written, err
	})
	if err != nil {
		return fmt.Errorf("the report counts %d of %d calls: %w", counted, written, err)
	}
	return nil
}
