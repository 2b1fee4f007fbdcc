package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func runFlink(ctx context.Context, t *trial) (usage, error) {
	inputs, err := t.prepareTopics(ctx)
	if err != nil {
		return usage{}, err
	}
	script, done := filepath.Join(t.dir, "job.sql"), filepath.Join(t.dir, "done")
	if err := os.WriteFile(script, []byte(t.flinkSources(inputs)+t.flinkInsert()), 0o644); err != nil {
		return usage{}, err
	}
	args := []string{
		script, done,
		"execution.checkpointing.interval=1s", "execution.checkpointing.mode=EXACTLY_ONCE",
		"execution.checkpointing.dir=file://" + t.stateDir(), "execution.checkpointing.incremental=true",
		"restart-strategy.type=none", "table.local-time-zone=UTC",
		"rest.bind-address=127.0.0.1", "jobmanager.bind-host=127.0.0.1", "taskmanager.bind-host=127.0.0.1",
		"parallelism.default=1", // two took more CPU for the same wall time
		"pipeline.object-reuse=true", "table.optimizer.agg-phase-strategy=TWO_PHASE",
		"taskmanager.memory.managed.size=2g", "taskmanager.memory.network.min=256m", "taskmanager.memory.network.max=256m",
		"execution.buffer-timeout.enabled=false", // buffers go when full, or with a checkpoint
		"state.backend.type=hashmap",             // with half a million keys, RocksDB took nearly twice the CPU
	}
	if !t.windowed() && !t.outputs[0].isStream() {
		// Mini-batches were a little faster than none. Keys hardly repeat, so a first phase would only add work.
		args = append(args, "table.exec.mini-batch.enabled=true", "table.exec.mini-batch.allow-latency=1s",
			"table.exec.mini-batch.size=50000", "table.optimizer.agg-phase-strategy=ONE_PHASE")
	}
	if t.outputs[0].countsUsers() {
		args = append(args, "table.optimizer.agg-phase-strategy=ONE_PHASE") // a little faster, as users hardly repeat
	}
	cmd, err := t.java(ctx, "flink", args)
	if err != nil {
		return usage{}, err
	}
	used, err := t.measureWarm(ctx, cmd, inputs, func() (bool, error) {
		_, err := os.Stat(done)
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return usage{}, err
	}
	return t.checkTopics(ctx, used, false)
}

func (f field) flinkColumn() string {
	if f.isText() {
		return "`" + f.String() + "` STRING"
	}
	return "`" + f.String() + "` BIGINT"
}

// flinkSources declares no JSON field that the job leaves unused, so that the parser skips it.
func (t *trial) flinkSources(inputs []string) string {
	if t.joins() {
		return t.flinkSource("gateway", inputs[0], fieldTS, fieldService, fieldUser, fieldTrace) +
			t.flinkSource("replies", inputs[1], fieldTS, fieldTrace, fieldStatus)
	}
	var fields []field
	for f := range fieldTrace {
		used := slices.ContainsFunc(t.outputs, func(o output) bool {
			return slices.Contains(o.by, f) || f == fieldTS && o.window > 0 || strings.Contains(fmt.Sprint(o.where, o.columns), f.String())
		})
		if used || t.data.format == "csv" {
			fields = append(fields, f)
		}
	}
	return t.flinkSource("gateway", inputs[0], fields...)
}

func (t *trial) flinkSource(table, topic string, fields ...field) string {
	format := map[string]string{"json": "json", "csv": "plain-csv"}[t.data.format]
	var declared []string
	for _, f := range fields {
		declared = append(declared, f.flinkColumn())
	}
	if t.windowed() || t.joins() {
		declared = append(declared, "event_time AS TO_TIMESTAMP_LTZ(ts, 3)",
			fmt.Sprintf("WATERMARK FOR event_time AS event_time - INTERVAL '%.0f' SECOND", t.lateness().Seconds()))
	}
	return fmt.Sprintf(`CREATE TABLE %s (%s) WITH (
  'connector' = 'kafka', 'topic' = '%s', 'format' = '%s',
  'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset',
  'properties.bootstrap.servers' = '%s', 'properties.group.id' = '%s', 'properties.isolation.level' = 'read_committed',
  'properties.max.poll.records' = '10000', 'properties.receive.buffer.bytes' = '-1', 'properties.enable.metrics.push' = 'false');
`, table, strings.Join(declared, ", "), topic, format, t.Brokers, t.id)
}

// flinkInsert sends all outputs through one sink, and so one producer and one transaction for each checkpoint.
// Its columns are those of all outputs, and a row leaves out the ones that are null.
func (t *trial) flinkInsert() string {
	var declared []string
	values := make([]map[string]string, len(t.outputs)) // by declaration
	for i, o := range t.outputs {
		values[i] = map[string]string{}
		add := func(declaration, value string) {
			values[i][declaration] = value
			if !slices.Contains(declared, declaration) {
				declared = append(declared, declaration)
			}
		}
		if len(t.outputs) > 1 {
			add("topic STRING METADATA", "CAST('"+t.outputTopics()[i]+"' AS STRING)")
		}
		if o.window > 0 {
			add("window_start TIMESTAMP_LTZ(3)", "CAST(window_start AS TIMESTAMP_LTZ(3))")
			add("window_end TIMESTAMP_LTZ(3)", "CAST(window_end AS TIMESTAMP_LTZ(3))")
		}
		for _, f := range o.by {
			add(f.flinkColumn(), "`"+f.String()+"`")
		}
		for _, c := range o.columns {
			if o.top > 0 {
				add("`"+c.name+"` BIGINT", c.name)
				add("`rank` BIGINT", "`rank`")
			} else if c.name == "avg_ms" {
				add("avg_ms DOUBLE", "avg(CAST(ms AS DOUBLE))") // Flink's average of integers is an integer
			} else {
				add("`"+c.name+"` BIGINT", flinkQuoted(c.sql))
			}
		}
	}
	var queries []string
	for i, o := range t.outputs {
		var selected []string
		for _, declaration := range declared {
			value, ok := values[i][declaration]
			if !ok {
				value = "CAST(NULL AS " + strings.Fields(declaration)[1] + ")"
			}
			selected = append(selected, value)
		}
		queries = append(queries, "SELECT "+strings.Join(selected, ", ")+o.flinkClauses())
	}
	connector := `'connector' = 'kafka', 'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601', 'json.encode.ignore-null-fields' = 'true'`
	if o := t.outputs[0]; o.window == 0 && !o.isStream() {
		connector = `'connector' = 'upsert-kafka', 'key.format' = 'raw', 'value.format' = 'json'`
		declared = append(declared, "PRIMARY KEY (`"+join(o.by, "`, `")+"`) NOT ENFORCED")
	}
	return fmt.Sprintf(`CREATE TABLE results (%s) WITH (
  %s, 'topic' = '%s',
  'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '%s', 'sink.transaction-naming-strategy' = 'POOLING',
  'properties.bootstrap.servers' = '%s', 'properties.transaction.timeout.ms' = '120000', 'properties.enable.metrics.push' = 'false',
  'properties.compression.type' = 'lz4', 'properties.batch.size' = '262144', 'properties.linger.ms' = '100');
INSERT INTO results
%s;
`, strings.Join(declared, ", "), connector, strings.Join(t.outputTopics(), ";"), t.id, t.Brokers, strings.Join(queries, "\nUNION ALL "))
}

func (o output) flinkClauses() string {
	clauses, groups := " FROM gateway", "`"+join(o.by, "`, `")+"`"
	switch {
	case o.within > 0:
		return fmt.Sprintf(` FROM gateway c JOIN replies r ON c.trace = r.trace
  AND r.event_time BETWEEN c.event_time - INTERVAL '%.0[1]f' SECOND AND c.event_time + INTERVAL '%.0[1]f' SECOND`, o.within.Seconds())
	case o.top > 0:
		// The planner makes this a window top-N over a sliced aggregation.
		return fmt.Sprintf(` FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY calls DESC, %[1]s) AS %[2]s FROM (
    SELECT window_start, window_end, %[1]s, count(*) AS calls
    FROM HOP(TABLE gateway, DESCRIPTOR(event_time), INTERVAL '%.0[3]f' MINUTE, INTERVAL '%.0[4]f' MINUTE)
    GROUP BY window_start, window_end, %[1]s))
WHERE %[2]s <= %[5]d`, groups, "`rank`", o.every.Minutes(), o.window.Minutes(), o.top)
	case o.window > 0:
		clauses = fmt.Sprintf(" FROM TUMBLE(TABLE gateway, DESCRIPTOR(event_time), INTERVAL '%.0f' MINUTE)", o.window.Minutes())
		groups += ", window_start, window_end"
	}
	if o.where != "" {
		clauses += " WHERE " + flinkQuoted(string(o.where))
	}
	if o.isStream() {
		return clauses
	}
	return clauses + " GROUP BY " + groups
}

// flinkQuoted quotes the field names that are keywords in Flink.
func flinkQuoted(sql string) string {
	return strings.NewReplacer("bytes", "`bytes`", "error", "`error`", "user", "`user`").Replace(sql)
}
