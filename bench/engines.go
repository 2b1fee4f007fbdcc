package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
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
	gatewayOnly bool // it runs the four gateway reports and nothing else
}

type runner = func(context.Context, *trial) (usage, error)

const everySecond = "WEIR_COMMIT_INTERVAL=1s"

func engines() []engine {
	return []engine{
		{"weir", "Weir", drainWeir(everySecond), false},
		{"streams", "Kafka Streams", runStreams, false},
		{"flink", "Flink", runFlink, false},
		{"floor", "Floor", topicFloor, true},
		{"local", "weir local, on a file", localWeir(), true},
		{"file-floor", "Floor, on a file", fileFloor, true},
	}
}

func (e engine) takes(w workload) bool {
	if w.data.format == "avro" || w.views {
		return e.name == "weir"
	}
	return !e.gatewayOnly || strings.HasPrefix(w.name, "a-")
}

// compare runs the engines in turn, in an order that rotates with each round. A failed run is recorded and
// does not stop the others.
func (r *rig) compare(ctx context.Context) (failures error) {
	all, first := engines(), firstRound{}
	for round := range r.Rounds {
		for _, w := range r.chosenWorkloads() {
			for i := range all {
				e := all[(i+round)%len(all)]
				if !slices.Contains(r.Engines, e.name) || !e.takes(w) || r.DropSlower && round > 0 && first.beaten(w.name, e.name) {
					continue
				}
				used, err := r.try(ctx, w, e.run)
				if ctx.Err() != nil {
					return ctx.Err()
				}
				run := result{Workload: w.name, Engine: e.name, Input: w.records(), usage: used}
				if err != nil {
					log.Print(err)
					run.usage, run.Failed = usage{}, true
					failures = errors.Join(failures, fmt.Errorf("%s failed on %s", e.name, w.name))
				} else if round == 0 {
					first[[2]string{w.name, e.name}] = used.rate()
				}
				if err := r.record(run); err != nil {
					return err
				}
			}
		}
	}
	return failures
}

// firstRound has the rates of good runs, by workload and engine.
type firstRound map[[2]string]float64

// beaten reports whether a peer was so far behind the other that more rounds would not make it the faster.
func (f firstRound) beaten(workload, engine string) bool {
	rival, isPeer := map[string]string{"streams": "flink", "flink": "streams"}[engine]
	own, ran := f[[2]string{workload, engine}]
	return isPeer && ran && f[[2]string{workload, rival}] > 1.2*own
}

func (r *rig) chosenWorkloads() []workload {
	return slices.DeleteFunc(workloads(r.Scale), func(w workload) bool { return !slices.Contains(r.Workloads, w.name) })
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

func localWeir(settings ...string) runner {
	return func(ctx context.Context, t *trial) (usage, error) {
		file, err := t.file(t.data)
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
	topic, err := t.topic(ctx, t.data)
	if err != nil {
		return usage{}, err
	}
	return t.floor(ctx, topic, strconv.Itoa(t.data.records), "--brokers", t.Brokers)
}

func fileFloor(ctx context.Context, t *trial) (usage, error) {
	file, err := t.file(t.data)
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
	rows := 0
	for _, want := range t.expected(t.workload) {
		rows += want.rows
	}
	if got := strings.TrimSpace(printed.String()); err == nil && got != strconv.Itoa(rows) {
		err = fmt.Errorf("the floor has %s rows, want %d", got, rows)
	}
	return used, err
}
