package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A rig is what all runs share: the broker, the binaries and the loaded input.
type rig struct {
	options
	root     string // of the checkout
	admin    *kadm.Client
	digests  map[string][]digest
	built    []string // the peers
	resident resident
	cleanups []func() error
}

func checkoutRoot(ctx context.Context) (string, error) {
	return outputOf(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}"))
}

func (r *rig) open(ctx context.Context) (err error) {
	if r.root, err = checkoutRoot(ctx); err != nil {
		return err
	}
	if r.Weir == "" {
		r.Weir = filepath.Join(r.Dir, "weir")
		build := exec.CommandContext(ctx, "go", "build", "-C", r.root, "-o", r.Weir, "./cmd/weir")
		build.Env = append(os.Environ(), "CGO_ENABLED=0") // as it is released
		if _, err := outputOf(build); err != nil {
			return err
		}
	}
	r.digests = map[string][]digest{}
	return nil
}

// connect starts the broker, unless one was given. Work on files alone never calls it.
func (r *rig) connect(ctx context.Context) error {
	if r.admin != nil {
		return nil
	}
	if r.Brokers == "" {
		if err := r.startBroker(ctx); err != nil {
			return err
		}
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(r.Brokers, ",")...), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		return err
	}
	r.admin = kadm.NewClient(client)
	r.atClose(func() error { client.Close(); return nil })
	return client.Ping(ctx)
}

func (r *rig) startBroker(ctx context.Context) (err error) {
	dir := filepath.Join(r.Dir, "kafka")
	script := func(ctx context.Context, action string) (string, error) {
		cmd := exec.CommandContext(ctx, filepath.Join(r.root, "scripts", "kafka.sh"), action)
		// With no deletion or compaction, a topic's size is what was written to it.
		cmd.Env = append(os.Environ(), "KAFKA_DIR="+dir, "KAFKA_PORT="+strconv.Itoa(r.Port), "KAFKA_HEAP=1g",
			"KAFKA_PROPERTIES=log.retention.check.interval.ms=86400000\nlog.cleaner.backoff.ms=86400000\nlog.segment.delete.delay.ms=1000")
		return outputOf(cmd)
	}
	log.Print("starting Apache Kafka")
	r.atClose(func() error {
		if _, err := script(context.Background(), "stop"); err != nil || r.Keep {
			return err
		}
		return os.RemoveAll(dir)
	})
	if r.Brokers, err = script(ctx, "start"); err != nil {
		return err
	}
	pid, err := os.ReadFile(filepath.Join(dir, "node1", "pid"))
	if err == nil {
		r.BrokerPID, err = strconv.Atoi(strings.TrimSpace(string(pid)))
	}
	return err
}

func (r *rig) atClose(cleanup func() error) { r.cleanups = append(r.cleanups, cleanup) }

func (r *rig) close() (err error) {
	for i := len(r.cleanups) - 1; i >= 0; i-- {
		err = errors.Join(err, r.cleanups[i]())
	}
	return err
}

func outputOf(cmd *exec.Cmd) (string, error) {
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

func (r *rig) expected(w workload) []digest {
	key := fmt.Sprint(w.data, w.outputs)
	if r.digests[key] == nil {
		r.digests[key] = w.expect()
	}
	return r.digests[key]
}

// file returns the dataset's file, and writes it unless it is there.
func (r *rig) file(d dataset) (string, error) {
	path := filepath.Join(r.Dir, d.name())
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	log.Print("writing ", path)
	file, err := os.Create(path + ".part")
	if err != nil {
		return "", err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	for _, c := range d.calls() {
		_, _ = out.Write(append(d.appendRecord(out.AvailableBuffer(), c), '\n')) // Flush reports it
	}
	if err := errors.Join(out.Flush(), file.Sync(), file.Close()); err != nil {
		return "", err
	}
	if !r.Keep {
		r.atClose(func() error { return os.Remove(path) })
	}
	return path, os.Rename(file.Name(), path)
}

func (r *rig) inputTopics(ctx context.Context, w workload) (topics []string, err error) {
	for _, d := range w.tables() {
		topic, err := r.topic(ctx, d)
		if err != nil {
			return nil, err
		}
		topics = append(topics, topic)
	}
	return topics, nil
}

// topic returns a table's topic, and loads it unless it is there in full.
func (r *rig) topic(ctx context.Context, t table) (string, error) {
	if err := r.connect(ctx); err != nil {
		return "", err
	}
	ends, err := r.admin.ListEndOffsets(ctx, t.topic)
	if err != nil || sumOffsets(ends) == int64(t.size) {
		return t.topic, err
	}
	if err := r.deleteTopics(ctx, t.topic); err != nil {
		return "", err
	}
	if !r.Keep {
		r.atClose(func() error { return r.deleteTopics(context.Background(), t.topic) })
	}
	return t.topic, r.load(ctx, t.topic, t)
}
