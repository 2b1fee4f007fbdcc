package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// measureBackfill adds three reports to a job that has one, under live load. It compares their backfill with a fresh job
// that has only those three, and the first report's delay meanwhile with its delay before. The fresh job runs beside
// the same live job and load, so that both have the same share of the machine.
func (r *rig) measureBackfill(ctx context.Context) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	all, history := gatewayReports(), dataset{format: "json", records: max(200_000, scaled(30_000_000, r.Scale))}
	_, err := r.try(ctx, workload{name: "edited", data: history, outputs: all[:1], live: true}, func(ctx context.Context, t *trial) (usage, error) {
		f := &liveFeed{trial: t, input: t.id + ".input", probed: fieldService, firstProbe: 1000}
		if err := errors.Join(t.load(ctx, f.input, history.table()), t.createTopics(ctx, t.outputTopics()...)); err != nil {
			return usage{}, err
		}
		if _, err := t.catchUp(ctx, f.input, f.settingsOf("a")...); err != nil {
			return usage{}, err
		}
		t.data.records = math.MaxInt
		return usage{}, f.beside(ctx, func(ctx context.Context, f *liveFeed) error { return f.compareBackfill(ctx, all, history.records) })
	})
	return err
}

// freshRate is the records a second at which a new job drains the input.
func (f *liveFeed) freshRate(ctx context.Context, reports []output) (float64, error) {
	ends, err := f.admin.ListEndOffsets(ctx, f.input)
	if err != nil {
		return 0, err
	}
	fresh, err := f.try(ctx, workload{name: "fresh", data: f.data, outputs: reports, live: true}, func(ctx context.Context, t *trial) (usage, error) {
		return t.catchUp(ctx, f.input)
	})
	return float64(sumOffsets(ends)) / fresh.Wall, err
}

// catchUp drains a job that writes updates.
func (t *trial) catchUp(ctx context.Context, input string, settings ...string) (usage, error) {
	cmd, err := t.weir(ctx, []string{input}, settings, "run", "--drain")
	if err != nil {
		return usage{}, err
	}
	return t.measureWhole(cmd)
}

func (f *liveFeed) compareBackfill(ctx context.Context, all []output, history int) error {
	weir, err := f.serve(ctx, f.input, f.settingsOf("a")...)
	if err != nil {
		return err
	}
	defer weir.kill()
	if err := f.settle(ctx, weir); err != nil {
		return err
	}
	before, err := f.delays(ctx, weir, time.Now(), f.Duration)
	if err != nil {
		return err
	}
	freshRate, err := f.freshRate(ctx, all[len(f.outputs):])
	if err != nil {
		return err
	}
	weir.stop(syscall.SIGTERM)

	added := len(all) - len(f.outputs)
	f.outputs = all
	if weir, err = f.serve(ctx, f.input, f.settingsOf("a")...); err != nil {
		return err
	}
	defer weir.stop(syscall.SIGTERM)
	if err := f.awaitLog(ctx, weir, "backfilling", 1); err != nil {
		return err
	}
	began := time.Now() // the restart's own pause is over
	if err := f.awaitLog(ctx, weir, "caught up", added); err != nil {
		return err
	}
	took := time.Since(weir.started) // as for the fresh job, from the start of the process
	ends, err := f.admin.ListEndOffsets(ctx, f.input)
	if err != nil {
		return err
	}
	during, err := f.delays(ctx, weir, began, 0)
	if err != nil {
		return err
	}
	name, rate := fmt.Sprintf("Backfill of three reports over %s records, beside 22,000 a second: ", count(history)), float64(sumOffsets(ends))/took.Seconds()
	results := []result{figure(name+"rate", rate, "records/s"), figure(name+"rate against a fresh job's", 100*rate/freshRate, "%")}
	for _, p := range []int{50, 99} {
		results = append(results,
			figure(fmt.Sprintf("%sthe live report's delay before, p%d", name, p), 1000*before[len(before)*p/100], "ms"),
			figure(fmt.Sprintf("%sthe live report's delay meanwhile, p%d", name, p), 1000*during[len(during)*p/100], "ms"))
	}
	return f.record(results...)
}

// awaitLog waits until the log has a text that many times.
func (f *liveFeed) awaitLog(ctx context.Context, weir *process, text string, times int) error {
	return poll(ctx, 20*time.Millisecond, func() (bool, error) {
		logged, err := os.ReadFile(filepath.Join(f.dir, "log"))
		return bytes.Count(logged, []byte(text)) >= times, errors.Join(err, weir.alive())
	})
}
