package main

import (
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
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A trial is one run of a workload, with its own folder, consumer group and output topics.
type trial struct {
	*rig
	workload
	id  string // the job's name, and the prefix of its topics
	dir string
}

// try gives run a fresh trial and removes what it leaves.
func (r *rig) try(ctx context.Context, w workload, run func(context.Context, *trial) (usage, error)) (usage, error) {
	id := "bench-" + strconv.FormatInt(time.Now().UnixMicro(), 36)
	t := &trial{rig: r, workload: w, id: id, dir: filepath.Join(r.Dir, id)}
	if err := os.Mkdir(t.dir, 0o755); err != nil {
		return usage{}, err
	}
	limited, cancel := context.WithTimeout(ctx, r.Timeout)
	used, err := run(limited, t)
	cancel()
	if r.admin != nil {
		ctx := context.WithoutCancel(ctx)
		_, _ = r.admin.DeleteGroups(ctx, id) // one whose member was killed is left to expire
		err = errors.Join(err, r.deleteTopics(ctx, id))
	}
	return used, errors.Join(err, os.RemoveAll(t.dir))
}

// usage is what an engine spent on Records records.
type usage struct {
	Records   int64   `json:",omitempty"`
	CPU       float64 `json:",omitempty"` // seconds, as are the next two
	Wall      float64 `json:",omitempty"`
	BrokerCPU float64 `json:",omitempty"`
	Written   float64 `json:",omitempty"` // bytes to Kafka for each input record, over the whole run
	PeakRSS   uint64  `json:",omitempty"`
	Rows      string  `json:",omitempty"` // their digest, for a view
}

func (t *trial) brokerCPU() float64 {
	if t.BrokerPID == 0 {
		return 0
	}
	seconds, err := cpuSeconds(t.BrokerPID)
	if err != nil {
		log.Print("the broker's CPU: ", err)
	}
	return seconds
}

func (t *trial) start(cmd *exec.Cmd) (*process, error) {
	return startProcess(cmd, filepath.Join(t.dir, "log"))
}

// measureWhole counts a process from its start to its exit.
func (t *trial) measureWhole(cmd *exec.Cmd) (usage, error) {
	brokerBefore := t.brokerCPU()
	p, err := t.start(cmd)
	if err != nil {
		return usage{}, err
	}
	if err := p.wait(); err != nil {
		return usage{}, err
	}
	return usage{
		Records: int64(t.records()), PeakRSS: p.peak, Wall: p.ended.Sub(p.started).Seconds(),
		CPU:       p.cpuUsed(),
		BrokerCPU: t.brokerCPU() - brokerBefore,
	}, nil
}

// weir prepares a command on the job over its input topics, with settings as NAME=VALUE.
func (t *trial) weir(ctx context.Context, inputs, settings []string, command string, args ...string) (*exec.Cmd, error) {
	job := filepath.Join(t.dir, "job.yaml")
	args = append([]string{command, job}, args...)
	if t.CPUProfile != "" {
		args = append(args, "--cpu-profile", t.CPUProfile)
	}
	cmd := exec.CommandContext(ctx, t.Weir, args...)
	defaults := []string{"WEIR_BROKERS=" + t.Brokers, "WEIR_STATE_DIR=" + t.stateDir(), "WEIR_HTTP_ADDR=127.0.0.1:0"}
	if t.view != nil && t.view.memory != "" {
		defaults = append(defaults, "WEIR_MEMORY="+t.view.memory)
	}
	cmd.Env = slices.Concat(os.Environ(), defaults, settings, []string{"JOB=" + t.id})
	return cmd, t.writeJob(job, inputs)
}

func (t *trial) stateDir() string { return filepath.Join(t.dir, "state") }

func (t *trial) settingsOf(instance string) []string {
	return []string{"WEIR_INSTANCE_ID=" + instance, "WEIR_STATE_DIR=" + filepath.Join(t.dir, instance)}
}

func (t *trial) outputTopics() (topics []string) {
	for _, o := range t.outputs {
		topics = append(topics, t.id+"."+o.name)
	}
	return topics
}

// prepareTopics loads the input and creates the outputs, so that all engines write to the same layout.
func (t *trial) prepareTopics(ctx context.Context) (inputs []string, err error) {
	if inputs, err = t.inputTopics(ctx, t.workload); err != nil {
		return nil, err
	}
	return inputs, errors.Join(t.lockTopics(ctx, inputs...), t.createTopics(ctx, t.outputTopics()...), t.awaitQuietBroker(ctx))
}

// awaitQuietBroker keeps what is left of earlier work, such as deleting topics, out of the next run's figure.
func (t *trial) awaitQuietBroker(ctx context.Context) error {
	const span, busy, patience = 250 * time.Millisecond, 0.03, 20
	for range patience {
		before := t.brokerCPU()
		if err := sleep(ctx, span); err != nil || t.brokerCPU()-before < busy {
			return err
		}
	}
	return nil
}

// checkTopics compares the committed output with the expected result, and adds the bytes written to used.
func (t *trial) checkTopics(ctx context.Context, used usage, windowsUpdate bool) (usage, error) {
	stored, err := t.storedBytes(ctx, t.id)
	if err != nil {
		return usage{}, err
	}
	used.Written = float64(stored) / float64(t.records())
	if t.view != nil {
		used.Rows, err = t.checkView(ctx)
		return used, err
	}
	return used, t.check(windowsUpdate, func(checkers map[string]*checker) error {
		return t.readCommitted(ctx, t.outputTopics(), func(r *kgo.Record) {
			checkers[strings.TrimPrefix(r.Topic, t.id+".")].add(r.Value)
		})
	})
}

func (t *trial) check(windowsUpdate bool, feed func(map[string]*checker) error) error {
	checkers := map[string]*checker{}
	for _, o := range t.outputs {
		checkers[o.name] = newChecker(o, windowsUpdate)
	}
	err := feed(checkers)
	if err != nil {
		return err
	}
	for i, want := range t.expected(t.workload) {
		err = errors.Join(err, checkers[t.outputs[i].name].compare(want))
	}
	return err
}

// poll calls done until it says so.
func poll(ctx context.Context, every time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, every); err != nil {
			return fmt.Errorf("gave up waiting: %w", err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
