package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// An engine runs a trial, and returns its usage if the output is right.
type engine struct {
	name, title string
	run         runner
	takes       func(workload) bool
}

type runner = func(context.Context, *trial) (usage, error)

const everySecond = "WEIR_COMMIT_INTERVAL=1s"

// engines has the peers first, since they may call for a larger input.
func engines() []engine {
	onLog := func(w workload) bool { return w.view == nil && w.data.format != "avro" && !w.asViews }
	fourReports := func(w workload) bool { return onLog(w) && strings.HasPrefix(w.name, "a-") }
	return []engine{
		{"flink", "Flink", runFlink, func(w workload) bool { return onLog(w) || w.view != nil && w.view.flink != "" }},
		{"streams", "Kafka Streams", runStreams, onLog},
		{"dbsp", "dbsp, with no commit", runDBSP, func(w workload) bool { return w.view != nil && w.view.dbsp }},
		{"weir", "Weir", drainWeir(everySecond), func(workload) bool { return true }},
		{"floor", "Floor", topicFloor, fourReports},
		{"local", "weir local, on a file", localWeir(), fourReports},
		{"file-floor", "Floor, on a file", fileFloor, fourReports},
	}
}

// compare runs each workload's rounds. A failed run is recorded and does not stop the others.
func (r *rig) compare(ctx context.Context) (failures error) {
	for _, name := range r.chosenNames() {
		for scale := r.Scale; ; {
			w := workloadNamed(name, scale)
			err := r.compareOn(ctx, w)
			short, again := errors.AsType[*tooShort](err)
			if failures = errors.Join(failures, r.unload(ctx, w)); ctx.Err() != nil {
				return ctx.Err()
			} else if !again {
				failures = errors.Join(failures, err)
				break
			}
			log.Print(short)
			scale *= math.Ceil(2.2*max(short.times, 1)) / 2
		}
	}
	return failures
}

// unload deletes the topics that were loaded for a workload that has grown, as no other is likely to read them.
func (r *rig) unload(ctx context.Context, w workload) (err error) {
	if r.Keep || w.records() == workloadNamed(w.name, r.Scale).records() {
		return nil
	}
	for _, t := range w.tables() {
		err = errors.Join(err, r.deleteTopics(ctx, t.topic))
	}
	return err
}

// compareOn runs the engines in turn, in an order that rotates with each round, counting those in the results file.
func (r *rig) compareOn(ctx context.Context, w workload) (failures error) {
	earlier, err := r.runsOf(w)
	if err != nil {
		return err
	}
	earlier = slices.DeleteFunc(earlier, func(run result) bool { return run.Engine != "weir" })
	all, first := engines(), firstRound{}
	for round := range r.Rounds {
		for i := range all {
			e := all[(i+len(earlier)+round)%len(all)]
			if !slices.Contains(r.Engines, e.name) || !e.takes(w) || r.DropSlower && round > 0 && first.beaten(e.name) {
				continue
			}
			used, err := r.try(ctx, w, e.run)
			if _, short := errors.AsType[*tooShort](err); short || ctx.Err() != nil {
				return err
			}
			run := result{Workload: w.name, Engine: e.name, Input: w.records(), usage: used}
			if err != nil {
				log.Print(err)
				run.usage, run.Failed = usage{}, true
				failures = errors.Join(failures, fmt.Errorf("%s failed on %s", e.name, w.name))
			} else if round == 0 {
				first[e.name] = used.rate()
			}
			if err := r.record(run); err != nil {
				return err
			}
		}
	}
	return failures
}

// firstRound has the rates of good runs, by engine.
type firstRound map[string]float64

// beaten reports whether a peer was so far behind the other that more rounds would not make it the faster.
func (f firstRound) beaten(engine string) bool {
	rival, isPeer := map[string]string{"streams": "flink", "flink": "streams"}[engine]
	own, ran := f[engine]
	return isPeer && ran && f[rival] > 1.2*own
}

// chosenNames spells out "nexmark".
func (r *rig) chosenNames() (names []string) {
	for _, w := range workloads(1) {
		if slices.Contains(r.Workloads, w.name) || w.isNexmark() && slices.Contains(r.Workloads, "nexmark") {
			names = append(names, w.name)
		}
	}
	return names
}

func (r *rig) chosenWorkloads() (chosen []workload) {
	for _, name := range r.chosenNames() {
		chosen = append(chosen, workloadNamed(name, r.Scale))
	}
	return chosen
}

func workloadNamed(name string, scale float64) workload {
	all := workloads(scale)
	return all[slices.IndexFunc(all, func(w workload) bool { return w.name == name })]
}

func drainWeir(settings ...string) runner {
	return func(ctx context.Context, t *trial) (usage, error) {
		inputs, err := t.prepareTopics(ctx)
		if err != nil {
			return usage{}, err
		}
		return t.drain(ctx, inputs, settings...)
	}
}

func (t *trial) drain(ctx context.Context, inputs []string, settings ...string) (usage, error) {
	cmd, err := t.weir(ctx, inputs, settings, "run", "--drain")
	if err != nil {
		return usage{}, err
	}
	used, err := t.measureWhole(cmd)
	if err != nil {
		return usage{}, err
	}
	return t.checkTopics(ctx, used, false)
}

func (t *trial) inputFile() (string, error) {
	file, err := t.file(t.data)
	if err != nil {
		return "", err
	}
	return file, t.lockFiles(file)
}

func localWeir(settings ...string) runner {
	return func(ctx context.Context, t *trial) (usage, error) {
		file, err := t.inputFile()
		if err != nil {
			return usage{}, err
		}
		cmd, err := t.weir(ctx, []string{"calls"}, settings, "local", file, "--out", t.dir)
		if err != nil {
			return usage{}, err
		}
		used, err := t.measureWhole(cmd)
		if err != nil {
			return usage{}, err
		}
		used.BrokerCPU = 0
		return used, t.check(false, func(checkers map[string]*checker) error {
			for name, c := range checkers {
				rows, err := os.ReadFile(filepath.Join(t.dir, name+".jsonl"))
				if err != nil {
					return err
				}
				for row := range bytes.Lines(rows) {
					c.add(row)
				}
			}
			return nil
		})
	}
}

func topicFloor(ctx context.Context, t *trial) (usage, error) {
	topic, err := t.topic(ctx, t.data.table())
	if err == nil {
		err = t.lockTopics(ctx, topic)
	}
	if err != nil {
		return usage{}, err
	}
	return t.floor(ctx, topic, "--brokers", t.Brokers)
}

func fileFloor(ctx context.Context, t *trial) (usage, error) {
	file, err := t.inputFile()
	if err != nil {
		return usage{}, err
	}
	used, err := t.floor(ctx, file)
	used.BrokerCPU = 0
	return used, err
}

// floor runs in a process of its own, to be measured as the engines are.
func (t *trial) floor(ctx context.Context, args ...string) (usage, error) {
	self, err := os.Executable()
	if err != nil {
		return usage{}, err
	}
	var printed strings.Builder
	cmd := exec.CommandContext(ctx, self, append([]string{"floor"}, args...)...)
	cmd.Stdout = &printed
	used, err := t.measureWhole(cmd)
	if got := strings.TrimSpace(printed.String()); err == nil && got != strconv.Itoa(t.records()) {
		err = fmt.Errorf("the floor found %s records, want %d", got, t.records())
	}
	return used, err
}
