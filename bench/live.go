package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const probeEvery = 211 // records, which is about a hundred probes a second, over all partitions

// A liveFeed produces calls at the clock's pace. Some are probes: each has a group of its own, so the first
// row for that group is the update that it caused.
type liveFeed struct {
	*trial
	input      string
	probed     field // by which the first output groups: the service or the user
	firstProbe int64 // past the numbers of the ordinary groups
	stop       func() error

	mu     sync.Mutex
	probes []probe
}

type probe struct{ sent, seen time.Time }

// tryLive runs measure beside live traffic for the four gateway reports, all of which emit updates.
func (r *rig) tryLive(ctx context.Context, measure func(context.Context, *liveFeed) error) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	w := workload{name: "live", data: dataset{format: "json", records: math.MaxInt}, outputs: gatewayReports(), live: true}
	_, err := r.try(ctx, w, func(ctx context.Context, t *trial) (usage, error) {
		f := &liveFeed{trial: t, input: t.id + ".input", probed: fieldService, firstProbe: 1000}
		if err := t.createTopics(ctx, append(t.outputTopics(), f.input)...); err != nil {
			return usage{}, err
		}
		return usage{}, f.beside(ctx, measure)
	})
	return err
}

// tryLiveWithKeys runs measure beside live traffic for running totals, of which the instance "a" has built up that many.
func (r *rig) tryLiveWithKeys(ctx context.Context, keys int, measure func(context.Context, *liveFeed) error) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	_, err := r.try(ctx, byUser(keys, 0), func(ctx context.Context, t *trial) (usage, error) {
		f := &liveFeed{trial: t, input: t.id + ".input", probed: fieldUser, firstProbe: int64(keys)}
		if err := errors.Join(t.load(ctx, f.input, t.data.table()), t.createTopics(ctx, t.outputTopics()...)); err != nil {
			return usage{}, err
		}
		if _, err := t.drain(ctx, []string{f.input}, f.settingsOf("a")...); err != nil {
			return usage{}, err
		}
		t.data.records = math.MaxInt
		return usage{}, f.beside(ctx, measure)
	})
	return err
}

// beside runs measure while the feed goes on.
func (f *liveFeed) beside(ctx context.Context, measure func(context.Context, *liveFeed) error) error {
	ends, err := f.admin.ListEndOffsets(ctx, f.outputTopics()[0])
	if err != nil {
		return err
	}
	feeding, cancel := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error { return f.produce(feeding) })
	group.Go(func() error { return f.consume(feeding, ends) })
	f.stop = func() error {
		cancel()
		if err := group.Wait(); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
	return errors.Join(measure(ctx, f), f.stop())
}

func (f *liveFeed) produce(ctx context.Context) error {
	producer, err := f.newProducer(f.input)
	if err != nil {
		return err
	}
	defer producer.Close()
	produced := kgo.AbortingFirstErrPromise(producer)
	start := time.Now()
	for i, c := range f.data.calls() {
		if i%(perSecond/1000) == 0 && sleep(ctx, time.Until(start.Add(time.Duration(i)*time.Second/perSecond))) != nil {
			break
		}
		now := time.Now()
		c.ts = now.UnixMilli()
		if i%probeEvery == 0 {
			f.mu.Lock()
			if own := f.firstProbe + int64(len(f.probes)); f.probed == fieldUser {
				c.user = own
			} else {
				c.service = own
			}
			f.probes = append(f.probes, probe{sent: now})
			f.mu.Unlock()
		}
		producer.Produce(ctx, &kgo.Record{Partition: int32(i % partitions), Value: f.data.appendRecord(make([]byte, 0, 208), c)}, produced.Promise())
	}
	return produced.Err()
}

func (f *liveFeed) consume(ctx context.Context, from kadm.ListedOffsets) error {
	consumer, err := newConsumer(f.Brokers, kgo.ConsumePartitions(from.KOffsets()), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		return err
	}
	defer consumer.Close()
	for {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		now := time.Now()
		f.mu.Lock()
		for record := range fetches.RecordsAll() {
			digits := strings.TrimFunc(gjson.GetBytes(record.Value, f.probed.String()).Str, func(r rune) bool { return !unicode.IsDigit(r) })
			number, _ := strconv.ParseInt(digits, 10, 64) // a tombstone is no probe
			if i := number - f.firstProbe; i >= 0 && f.probes[i].seen.IsZero() {
				f.probes[i].seen = now
			}
		}
		f.mu.Unlock()
	}
}

// delays lets the time pass, and waits for the updates of all probes so far. It returns the sorted delays, in
// seconds, of those sent since from.
func (f *liveFeed) delays(ctx context.Context, weir *process, from time.Time, wait time.Duration) (delays []float64, err error) {
	if err := sleep(ctx, wait); err != nil {
		return nil, err
	}
	until := time.Now()
	err = poll(ctx, 20*time.Millisecond, func() (bool, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		delays = delays[:0]
		for _, p := range f.probes {
			switch {
			case p.sent.After(until):
			case p.seen.IsZero():
				return false, weir.alive()
			case p.sent.After(from):
				delays = append(delays, p.seen.Sub(p.sent).Seconds())
			}
		}
		if len(delays) == 0 {
			return false, errors.New("no probe was sent")
		}
		return true, nil
	})
	slices.Sort(delays)
	return delays, err
}

// settle waits until Weir has caught up with the feed and has run a while.
func (f *liveFeed) settle(ctx context.Context, weir *process) error {
	for range 2 {
		if _, err := f.delays(ctx, weir, time.Time{}, 4*time.Second); err != nil {
			return err
		}
	}
	return nil
}

// share is the percentage of a core that the process uses while during runs.
func share(p *process, during func() error) (float64, error) {
	start := time.Now()
	before, err := cpuSeconds(p.cmd.Process.Pid)
	if err := errors.Join(err, during()); err != nil {
		return 0, err
	}
	after, err := cpuSeconds(p.cmd.Process.Pid)
	return 100 * (after - before) / time.Since(start).Seconds(), errors.Join(err, p.alive())
}

// measureIdle stops the feed, and starts to count once the last window has closed.
func measureIdle(ctx context.Context, f *liveFeed) error {
	weir, err := f.serve(ctx, f.input)
	if err != nil {
		return err
	}
	defer weir.stop(syscall.SIGTERM)
	if err := errors.Join(f.settle(ctx, weir), f.stop()); err != nil {
		return err
	}
	const idle, lateness, margin = 30 * time.Second, 5 * time.Second, 5 * time.Second
	windowEnd := time.Now().Truncate(time.Minute).Add(time.Minute)
	if err := sleep(ctx, max(idle, time.Until(windowEnd)+lateness)+margin); err != nil {
		return err
	}
	topics, err := f.topics(ctx, f.id)
	if err != nil {
		return err
	}
	before, errBefore := f.admin.ListEndOffsets(ctx, topics...)
	cpu, err := share(weir, func() error { return sleep(ctx, f.Duration) })
	after, errAfter := f.admin.ListEndOffsets(ctx, topics...)
	if err := errors.Join(errBefore, err, errAfter); err != nil {
		return err
	}
	return f.record(
		figure("No input: CPU", cpu, "% of a core"),
		figure(fmt.Sprint("No input: written to topics in ", f.Duration), float64(sumOffsets(after)-sumOffsets(before)), "records"))
}

// measureTakeover disturbs one of two instances, and reports the longest that any probe waited for its update.
func measureTakeover(ctx context.Context, f *liveFeed) error {
	serve := func(name string) (*process, error) {
		return f.serve(ctx, f.input, f.settingsOf(name)...)
	}
	stays, err := serve("a")
	if err != nil {
		return err
	}
	defer stays.kill()
	disturb := func(title string, signal os.Signal, restart bool) error {
		goes, err := serve("b")
		if err != nil {
			return err
		}
		defer goes.kill()
		if err := errors.Join(f.settle(ctx, goes), goes.alive()); err != nil {
			return err
		}
		from := time.Now().Add(-time.Second)
		goes.stop(signal)
		if restart {
			successor, err := serve("b")
			if err != nil {
				return err
			}
			defer successor.stop(syscall.SIGTERM)
		}
		delays, err := f.delays(ctx, stays, from, 4*time.Second)
		if err != nil {
			return err
		}
		return f.record(figure("Longest wait for an update after "+title, slices.Max(delays), "s"))
	}
	for range f.Rounds {
		if err := errors.Join(
			disturb("a clean stop", syscall.SIGTERM, false),
			disturb("a kill and a restart under the same ID", os.Kill, true),
			disturb("a kill with no restart", os.Kill, false),
		); err != nil {
			return err
		}
	}
	return nil
}
