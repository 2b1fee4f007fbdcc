package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

func runFlink(ctx context.Context, t *trial) (usage, error) {
	inputs, err := t.prepareTopics(ctx)
	if err != nil {
		return usage{}, err
	}
	cmd, err := t.flink(ctx, inputs)
	if err != nil {
		return usage{}, err
	}
	used, err := t.measureWarm(ctx, cmd, func() (int64, error) {
		text, err := os.ReadFile(filepath.Join(t.dir, "progress"))
		if errors.Is(err, fs.ErrNotExist) {
			return 0, nil
		}
		return strconv.ParseInt(string(text), 10, 64)
	}, func() (bool, error) {
		_, err := os.Stat(filepath.Join(t.dir, "done"))
		return err == nil, nil
	})
	if err != nil {
		return usage{}, err
	}
	return t.checkTopics(ctx, used, false)
}

var miniBatches = []string{"table.exec.mini-batch.enabled=true", "table.exec.mini-batch.allow-latency=1s", "table.exec.mini-batch.size=50000"}

func (t *trial) flink(ctx context.Context, inputs []string) (*exec.Cmd, error) {
	script := t.flinkReports
	if t.view != nil {
		script = t.flinkView
	}
	text, settings := script(inputs)
	path := filepath.Join(t.dir, "job.sql")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		return nil, err
	}
	return t.java(ctx, "flink", slices.Concat([]string{
		path, filepath.Join(t.dir, "done"),
		// The heap is the faster back end for state that fits it. Its checkpoints are whole, so they should be rare.
		"state.backend.type=hashmap", "execution.checkpointing.interval=60s", "execution.checkpointing.mode=EXACTLY_ONCE",
		"execution.checkpointing.dir=file://" + t.stateDir(), "execution.checkpointing.incremental=true",
		"restart-strategy.type=none", "table.local-time-zone=UTC", "table.exec.sink.upsert-materialize=NONE",
		"rest.bind-address=127.0.0.1", "jobmanager.bind-host=127.0.0.1", "taskmanager.bind-host=127.0.0.1",
		"parallelism.default=1", // two took more CPU for the same wall time
		"pipeline.object-reuse=true", "table.optimizer.agg-phase-strategy=TWO_PHASE",
		"taskmanager.memory.managed.size=2g", "taskmanager.memory.network.min=256m", "taskmanager.memory.network.max=256m",
		"execution.buffer-timeout.enabled=false",             // buffers go when full, or with a checkpoint
		"heartbeat.timeout=10min", "pekko.ask.timeout=10min", // a full collection of a large heap outlasts the defaults
		"metrics.reporter.progress.factory.class=bench.Progress", "metrics.reporter.progress.interval=200ms",
		"metrics.reporter.progress.file=" + filepath.Join(t.dir, "progress"),
	}, settings))
}

func (t *trial) flinkView(inputs []string) (script string, settings []string) {
	for i, s := range t.view.sources {
		script += t.flinkSource(s.name, s.flink, inputs[i], s.flinkFormat)
	}
	if t.view.miniBatch {
		settings = miniBatches
	}
	if t.view.memory != "" {
		settings = slices.Concat(settings, []string{"state.backend.type=rocksdb", "taskmanager.memory.managed.size=" + strings.TrimSuffix(t.view.memory, "iB")})
	}
	topic := t.outputTopics()[0]
	return script + strings.NewReplacer("$appends", t.flinkSink(topic, false), "$changes", t.flinkSink(topic, true)).Replace(t.view.flink) + "\n", settings
}

func (t *trial) flinkSource(table, columns, topic, format string) string {
	end := "latest-offset"
	if t.live {
		end = "unbounded"
	}
	return fmt.Sprintf(`CREATE TABLE %s (%s) WITH (
  'connector' = 'kafka', 'topic' = '%s', 'format' = '%s', 'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = '%s',
  'properties.bootstrap.servers' = '%s', 'properties.group.id' = '%s', 'properties.isolation.level' = 'read_committed',
  'properties.max.poll.records' = '10000', 'properties.receive.buffer.bytes' = '-1', 'properties.enable.metrics.push' = 'false');
`, table, columns, topic, format, end, t.Brokers, t.id)
}

// flinkSink returns a sink's options. One of changes writes only each key's last row in a second, as Weir does in a commit.
func (t *trial) flinkSink(topics string, changes bool) string {
	connector := `'connector' = 'kafka', 'value.json.encode.ignore-null-fields' = 'true'`
	if changes {
		connector = `'connector' = 'upsert-kafka', 'key.format' = 'json'`
		if t.view != nil {
			connector += `, 'sink.buffer-flush.max-rows' = '100000', 'sink.buffer-flush.interval' = '1s'`
		}
	}
	first, _, _ := strings.Cut(topics, ";")
	return fmt.Sprintf(`%s, 'topic' = '%s', 'value.format' = 'json', 'value.json.timestamp-format.standard' = 'ISO-8601',
  'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '%s', 'sink.transaction-naming-strategy' = 'POOLING',
  'properties.bootstrap.servers' = '%s', 'properties.transaction.timeout.ms' = '600000', 'properties.enable.metrics.push' = 'false',
  'properties.compression.type' = 'lz4', 'properties.batch.size' = '262144', 'properties.linger.ms' = '100'`, connector, topics, first, t.Brokers)
}
