package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
)

// backlogRecords serve both tenfold and memory, so that they are loaded once.
const backlogRecords = 50_000_000

// prepare loads the chosen workloads' topics and files, and writes their jobs, for runs by hand.
func (r *rig) prepare(ctx context.Context) error {
	for _, w := range r.chosenWorkloads() {
		topics, err := r.inputTopics(ctx, w)
		if err != nil {
			return err
		}
		job := filepath.Join(r.Dir, w.name+".yaml")
		if err := w.writeJob(job, topics); err != nil {
			return err
		}
		file := ""
		if w.view == nil && w.data.format != "avro" { // whose records are not lines
			if file, err = r.file(w.data); err != nil {
				return err
			}
		}
		fmt.Println(job, file, topics)
	}
	return nil
}

func (r *rig) gateway(records int) workload {
	return workload{name: "gateway", data: dataset{format: "json", records: scaled(records, r.Scale)}, outputs: gatewayReports()}
}

// byUser has one call for each of its keys.
func byUser(keys int, window time.Duration) workload {
	return workload{name: "users", data: dataset{format: "json", records: keys, users: keys}, outputs: userTotals(window)}
}

func (r *rig) measureWorkers(ctx context.Context) error {
	w := r.gateway(gatewayRecords)
	for range r.Rounds {
		one, err := r.try(ctx, w, localWeir("WEIR_WORKERS=1", "GOMAXPROCS=1"))
		if err != nil {
			return err
		}
		two, err := r.try(ctx, w, localWeir("WEIR_WORKERS=2", "GOMAXPROCS=2"))
		if err != nil {
			return err
		}
		if err := r.record(
			figure("Two workers on two cores against one on one, one file", one.Wall/two.Wall, "× the rate"),
			figure("Two workers on two cores against one on one, one file: CPU", two.CPU/one.CPU, "× as much"),
		); err != nil {
			return err
		}
	}
	return nil
}

// measureForty has the forty reports read the same topic as the four. The peers get a shorter one.
func (r *rig) measureForty(ctx context.Context) error {
	few, many := r.gateway(gatewayRecords), r.gateway(gatewayRecords)
	many.name, many.outputs = "forty", fortyReports()
	for range r.Rounds {
		four, err := r.try(ctx, few, drainWeir(everySecond))
		if err != nil {
			return err
		}
		forty, err := r.try(ctx, many, drainWeir(everySecond))
		if err != nil {
			return err
		}
		if err := r.record(figure("Forty reports against four, "+count(few.data.records)+" records: CPU", forty.CPU/four.CPU, "× as much")); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) measureTenfold(ctx context.Context) error {
	for range r.Rounds {
		for _, w := range []workload{r.gateway(backlogRecords / 10), r.gateway(backlogRecords)} {
			used, err := r.try(ctx, w, drainWeir(everySecond))
			if err != nil {
				return err
			}
			name, records := "Four reports, "+count(w.data.records)+" records: ", float64(used.Records)
			if err := r.record(
				figure(name+"CPU", used.CPU/records*1e9, "ns a record"),
				figure(name+"wall time", used.Wall/records*1e9, "ns a record"),
				figure(name+"peak RSS", mebibytes(used.PeakRSS), "MiB"),
			); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rig) measureMemory(ctx context.Context) error {
	padded := r.gateway(500_000)
	padded.data.padding = 8 << 10
	for _, c := range []struct {
		name, title string
		workload
	}{
		{"backlog", "a backlog of %s records", r.gateway(backlogRecords)},
		{"keys", "%s live keys", byUser(scaled(10_000_000, r.Scale), 0)},
		{"closing", "%s groups closing at once", byUser(scaled(5_000_000, r.Scale), 24*time.Hour)},
		{"compressible", "%s highly compressible records of 8 KiB", padded},
	} {
		if !slices.Contains([]string{"", "all", c.name}, r.Memory.Case) {
			continue
		}
		used, err := r.try(ctx, c.workload, drainWeir("WEIR_MEMORY=256MiB"))
		if err != nil {
			return err
		}
		name := "WEIR_MEMORY=256MiB, " + fmt.Sprintf(c.title, count(c.data.records))
		if err := r.record(
			figure(name+": peak RSS", mebibytes(used.PeakRSS), "MiB"), figure(name+": wall time", used.Wall, "s"),
		); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) measureRestart(ctx context.Context) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	for _, keys := range []int{1000, max(2000, scaled(10_000_000, r.Scale))} {
		_, err := r.try(ctx, byUser(keys, 0), func(ctx context.Context, t *trial) (usage, error) {
			return usage{}, t.restarts(ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// restarts builds up state, and then starts Weir on it several times: with its folder, and last without.
func (t *trial) restarts(ctx context.Context) error {
	input := t.id + ".input" // its own, since it is appended to
	if err := errors.Join(t.load(ctx, input, t.data.table()), t.createTopics(ctx, t.outputTopics()...)); err != nil {
		return err
	}
	if _, err := t.drain(ctx, []string{input}, "WEIR_INSTANCE_ID=a"); err != nil {
		return err
	}
	keys := count(t.data.users) + " keys"
	for round := range t.Rounds {
		took, err := t.timeToUpdates(ctx, input, round+2)
		if err != nil {
			return err
		}
		if err := t.record(figure("Restart with its disk, "+keys, took, "s")); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(t.stateDir()); err != nil {
		return err
	}
	took, err := t.timeToUpdates(ctx, input, t.Rounds+2)
	if err != nil {
		return err
	}
	err = t.record(figure("Restart without its disk, "+keys, took, "s"))
	if err != nil || t.data.users <= 1000 {
		return err
	}
	return t.record(figure("Restore of "+keys+", start-up included", float64(t.data.users)/took, "keys a second"))
}

// timeToUpdates adds a call for enough known users to reach every shard, and starts Weir. It returns the seconds
// until all their totals are readable, each with the number of calls given.
func (t *trial) timeToUpdates(ctx context.Context, input string, calls int) (float64, error) {
	const users = 500
	producer, err := t.newProducer(input)
	if err != nil {
		return 0, err
	}
	defer producer.Close()
	var records []*kgo.Record
	for user := range int64(users) {
		value := t.data.appendRecord(nil, &call{ts: closingTime, user: user})
		records = append(records, &kgo.Record{Partition: int32(user % partitions), Value: value})
	}
	ends, err := t.admin.ListEndOffsets(ctx, t.outputTopics()...)
	if err := errors.Join(err, producer.ProduceSync(ctx, records...).FirstErr()); err != nil {
		return 0, err
	}
	consumer, err := newConsumer(t.Brokers, kgo.ConsumePartitions(ends.KOffsets()))
	if err != nil {
		return 0, err
	}
	defer consumer.Close()
	weir, err := t.serve(ctx, input, "WEIR_INSTANCE_ID=a")
	if err != nil {
		return 0, err
	}
	defer weir.stop(syscall.SIGTERM)
	for seen := 0; seen < users; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return 0, weir.failure(err)
		}
		for record := range fetches.RecordsAll() {
			if gjson.GetBytes(record.Value, "calls").Raw != strconv.Itoa(calls) {
				return 0, fmt.Errorf("after a restart, got %s, want %d calls", record.Value, calls)
			}
			seen++
		}
	}
	return time.Since(weir.started).Seconds(), nil
}

func (t *trial) serve(ctx context.Context, input string, settings ...string) (*process, error) {
	cmd, err := t.weir(ctx, []string{input}, settings, "run")
	if err != nil {
		return nil, err
	}
	return t.start(cmd)
}
