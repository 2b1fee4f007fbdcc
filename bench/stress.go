package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/engine/shuffle"
)

// runawayRSS ends a run that is far past its memory limit, before it harms the machine.
const runawayRSS = 1 << 30

// measureStress goes on after a case that fails.
func (r *rig) measureStress(ctx context.Context) (failures error) {
	if err := r.connect(ctx); err != nil {
		return err
	}
	for _, times := range r.Times {
		for _, c := range stressCases(times) {
			if len(r.Stress.Cases) > 0 && !slices.Contains(r.Stress.Cases, c.name) {
				continue
			}
			s, err := r.strainOf(ctx, c)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err == nil {
				err = r.record(result{Strain: &s})
			}
			if err != nil {
				log.Printf("%s: %v", s, err)
				failures = errors.Join(failures, fmt.Errorf("%s failed at %d times its size", c.name, times))
			}
		}
	}
	return failures
}

// strainOf runs a backlog twice: whole, and then with a SIGTERM once half as much CPU is used. Both must give the right rows.
func (r *rig) strainOf(ctx context.Context, c stressCase) (s strain, err error) {
	s.Title = c.title
	job := "sources:\n  events: " + fmt.Sprintf(stressSource, "events")
	if c.notes != nil {
		job += "\n  notes: " + fmt.Sprintf(stressSource, "notes")
	}
	w := workload{name: c.name, text: job + "\n" + c.job + "\n"}
	attempt := func(run func(*stressTrial, context.Context) error) error {
		_, err := r.try(ctx, w, func(ctx context.Context, t *trial) (usage, error) {
			return usage{}, run(&stressTrial{t, c, &s}, ctx)
		})
		return err
	}
	if c.partitions > 0 {
		err = attempt((*stressTrial).runLive)
	} else if err = attempt((*stressTrial).runWhole); err == nil {
		err = attempt((*stressTrial).runInterrupted)
	}
	return s, err
}

type stressTrial struct {
	*trial
	c    stressCase
	took *strain
}

func (t *stressTrial) runWhole(ctx context.Context) (err error) {
	if err := t.loadBacklog(ctx); err != nil {
		return err
	}
	t.took.CPU, err = t.finish(ctx)
	return err
}

func (t *stressTrial) runInterrupted(ctx context.Context) error {
	if err := t.loadBacklog(ctx); err != nil {
		return err
	}
	weir, err := t.launch(ctx, "--drain")
	if err != nil {
		return err
	}
	defer weir.kill()
	if err := errors.Join(watchUntil(ctx, weir, t.took.CPU/2), weir.alive()); err != nil {
		return err
	}
	if err := t.terminate(weir); err != nil {
		return err
	}
	_, err = t.finish(ctx)
	return err
}

// runLive counts the CPU while the traffic lasts, and not that of creating and restoring the shards.
func (t *stressTrial) runLive(ctx context.Context) error {
	if err := t.createTopicsOf(ctx, t.c.partitions, t.id+".events"); err != nil {
		return err
	}
	weir, err := t.launch(ctx)
	if err != nil {
		return err
	}
	defer weir.kill()
	// A blank record counts for nothing, but its offset is committed once Weir is at work.
	if err := t.produce(ctx, "events", t.c.partitions, 0, lines(t.c.partitions, func(int) string { return " " })); err != nil {
		return err
	}
	if err := poll(ctx, 500*time.Millisecond, func() (bool, error) {
		offsets, _ := t.admin.FetchOffsets(ctx, t.id) // none until the group exists
		first, _ := offsets.Lookup(t.id+".events", 0)
		return first.At > 0, weir.alive()
	}); err != nil {
		return err
	}
	before, beforeErr := cpuSeconds(weir.cmd.Process.Pid)
	err = t.produce(ctx, "events", t.c.partitions, time.Second/lightPerSecond, t.c.events)
	after, afterErr := cpuSeconds(weir.cmd.Process.Pid)
	t.took.CPU = after - before
	if err := errors.Join(beforeErr, err, afterErr, t.terminate(weir)); err != nil {
		return err
	}
	if err := t.weighProgress(ctx); err != nil {
		return err
	}
	_, err = t.finish(ctx)
	return err
}

// weighProgress takes the median of the progress that a commit sent to the first shard. Every shard gets the same.
func (t *stressTrial) weighProgress(ctx context.Context) error {
	var sizes []float64
	var size int
	var damaged error
	err := t.readAll(ctx, []string{t.id + ".shuffle"}, func(r *kgo.Record) {
		switch {
		case r.Partition != 0:
		case !r.Attrs.IsControl():
			damaged = errors.Join(damaged, shuffle.Sections(r.Value, func(kind shuffle.Kind, body []byte) error {
				if kind == shuffle.KindProgress || kind == shuffle.KindSummary {
					size += len(body)
				}
				return nil
			}))
		case size > 0:
			sizes, size = append(sizes, float64(size*t.c.shards)), 0
		}
	})
	if len(sizes) == 0 {
		return errors.Join(err, damaged, errors.New("no commit sent progress"))
	}
	t.took.ProgressBytes, t.took.Commits = median(sizes), len(sizes)
	return errors.Join(err, damaged)
}

func (t *stressTrial) launch(ctx context.Context, args ...string) (*process, error) {
	settings := []string{"WEIR_MEMORY=256MiB"}
	if t.c.shards > 0 {
		settings = append(settings, "WEIR_SHARDS="+strconv.Itoa(t.c.shards))
	}
	cmd, err := t.weir(ctx, nil, settings, "run", args...)
	if err != nil {
		return nil, err
	}
	return t.start(cmd)
}

// watchUntil returns once the process has ended or has used that much CPU.
func watchUntil(ctx context.Context, p *process, cpu float64) error {
	return poll(ctx, 10*time.Millisecond, func() (bool, error) {
		proc, err := procfs.NewProc(p.cmd.Process.Pid)
		if err != nil {
			<-p.done
			return true, nil
		}
		stat, _ := proc.Stat() // zero once it has exited
		if stat.ResidentMemory() > runawayRSS {
			return false, fmt.Errorf("RSS passed %.0f MiB", mebibytes(runawayRSS))
		}
		return stat.CPUTime() >= cpu, nil
	})
}

func (t *stressTrial) terminate(weir *process) error {
	before, err := cpuSeconds(weir.cmd.Process.Pid)
	sent := time.Now()
	weir.stop(syscall.SIGTERM)
	t.took.Stop, t.took.StopCPU = weir.ended.Sub(sent).Seconds(), weir.cpuUsed()-before
	t.took.PeakRSS = max(t.took.PeakRSS, weir.peak)
	if log, _ := os.ReadFile(weir.log); bytes.Contains(log, []byte("a signal stopped the drain")) {
		return err // which exits with 1
	}
	return errors.Join(err, weir.wait())
}

// finish drains what is left of the input, checks the rows, and returns the drain's CPU seconds.
func (t *stressTrial) finish(ctx context.Context) (float64, error) {
	weir, err := t.launch(ctx, "--drain")
	if err != nil {
		return 0, err
	}
	defer weir.kill()
	if err := watchUntil(ctx, weir, math.Inf(1)); err != nil {
		return 0, weir.failure(err)
	}
	if err := weir.wait(); err != nil {
		return 0, err
	}
	t.took.PeakRSS = max(t.took.PeakRSS, weir.peak)
	return weir.cpuUsed(), t.checkRows(ctx)
}

func (t *stressTrial) checkRows(ctx context.Context) error {
	var got, want digest
	var example string
	latest := map[string]uint64{}
	// Rows that compress a hundredfold need small fetches.
	if err := t.readCommitted(ctx, []string{t.id + ".out"}, func(r *kgo.Record) {
		if example == "" {
			example = string(r.Value)
		}
		if t.c.updates {
			latest[string(r.Key)] = xxh3.Hash(r.Value)
		} else {
			got.add(xxh3.Hash(r.Value))
		}
	}, kgo.FetchMaxBytes(256<<10)); err != nil {
		return err
	}
	for _, row := range latest {
		got.add(row)
	}
	for row := range t.c.want {
		want.add(xxh3.HashString(row))
	}
	if got != want {
		return fmt.Errorf("wrong rows: %d with checksum %x, such as %.200s; want %d with %x", got.rows, got.sum, example, want.rows, want.sum)
	}
	return nil
}

func (t *stressTrial) loadBacklog(ctx context.Context) error {
	for source, records := range map[string]iter.Seq[string]{"events": t.c.events, "notes": t.c.notes} {
		if records == nil {
			continue
		}
		if err := t.createTopics(ctx, t.id+"."+source); err != nil {
			return err
		}
		if err := t.produce(ctx, source, partitions, 0, records); err != nil {
			return err
		}
	}
	return nil
}

// produce deals the records to the partitions in turn, one every so often.
func (t *stressTrial) produce(ctx context.Context, source string, partitions int, every time.Duration, records iter.Seq[string]) error {
	producer, err := t.newProducer(t.id+"."+source, kgo.ProducerBatchMaxBytes(2<<20))
	if err != nil {
		return err
	}
	defer producer.Close()
	produced, start, i := kgo.AbortingFirstErrPromise(producer), time.Now(), 0
	for value := range records {
		if every > 0 {
			time.Sleep(time.Until(start.Add(time.Duration(i) * every)))
		}
		producer.Produce(ctx, &kgo.Record{Partition: int32(i % partitions), Value: []byte(value)}, produced.Promise())
		i++
	}
	return errors.Join(producer.Flush(ctx), produced.Err())
}

func stressNames() string {
	var names []string
	for _, c := range stressCases(1) {
		names = append(names, c.name)
	}
	return strings.Join(names, ",")
}
