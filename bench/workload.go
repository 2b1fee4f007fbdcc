package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A workload is a job and its input. Every engine's job and the expected result are made from it.
type workload struct {
	name, title string
	data        dataset
	outputs     []output
	live        bool // windows emit updates too
}

// An output is a report or, without columns, a stream that keeps the fields in by.
type output struct {
	name    string
	where   filter
	by      []field
	window  time.Duration // zero for running totals and streams
	columns []column
}

func (o output) isStream() bool { return len(o.columns) == 0 }

// A filter is a condition in SQL that Weir and Flink both read, or empty.
type filter string

const (
	failed      filter = "error <> 0"
	writes      filter = "kind = 'write'"
	slow        filter = "ms > 50"
	smallWrites filter = "kind = 'write' and bytes < 4100" // a tenth of all calls
)

func (f filter) keeps(c *call) bool {
	switch f {
	case failed:
		return c.code != 0
	case writes:
		return c.kind == 1
	case slow:
		return c.ms > 50
	case smallWrites:
		return c.kind == 1 && c.bytes < 4100
	}
	return true
}

type column struct{ name, sql string }

const gatewayRecords = 3_000_000

func workloads(scale float64) []workload {
	json := dataset{format: "json", records: scaled(gatewayRecords, scale)}
	csv, short, long, keyed := json, json, json, json
	csv.format = "csv"
	short.records, long.records = scaled(600_000, scale), scaled(6_000_000, scale)
	keyed.records, keyed.users = scaled(5_500_000, scale), scaled(5_000_000, scale)
	tenth := output{name: "small_writes", where: smallWrites, by: []field{fieldTS, fieldService, fieldUser, fieldBytes, fieldMS}}
	return []workload{
		{name: "a-json", title: "Four reports, JSON", data: json, outputs: gatewayReports()},
		{name: "a-csv", title: "Four reports, CSV", data: csv, outputs: gatewayReports()},
		{name: "b", title: "Running totals by user", data: keyed, outputs: userTotals(0)},
		{name: "c", title: "Filter that keeps a tenth", data: long, outputs: []output{tenth}},
		{name: "d", title: "Forty reports, JSON", data: short, outputs: fortyReports()},
	}
}

func scaled(n int, scale float64) int { return max(2*partitions, int(float64(n)*scale)) }

func columns(names ...string) (chosen []column) {
	sql := map[string]string{
		"calls": "count(*)", "bytes": "sum(bytes)", "avg_ms": "avg(ms)", "min_ms": "min(ms)", "max_ms": "max(ms)",
		"errors": "count(*) filter (where error <> 0)",
	}
	for _, name := range names {
		chosen = append(chosen, column{name, sql[name]})
	}
	return chosen
}

func gatewayReports() []output {
	return []output{
		{"by_service", "", []field{fieldService}, time.Minute, columns("calls", "bytes", "avg_ms", "min_ms", "max_ms", "errors")},
		{"by_app", "", []field{fieldApp}, time.Minute, columns("calls", "bytes", "errors")},
		{"by_error", failed, []field{fieldService, fieldError}, time.Minute, columns("calls")},
		{"by_release", "", []field{fieldRegion, fieldVersion}, time.Minute, columns("calls", "avg_ms")},
	}
}

// fortyReports adds nine groupings, each of all calls, of writes, of slow calls and of failed ones.
func fortyReports() []output {
	reports := gatewayReports()
	for _, by := range [][]field{
		{fieldRegion}, {fieldVersion}, {fieldError}, {fieldRegion, fieldKind}, {fieldRegion, fieldError},
		{fieldService, fieldKind}, {fieldService, fieldRegion}, {fieldService, fieldVersion}, {fieldApp, fieldVersion},
	} {
		name := "_by_" + join(by, "_")
		reports = append(reports,
			output{"all" + name, "", by, time.Minute, columns("calls", "bytes", "avg_ms", "errors")},
			output{"writes" + name, writes, by, time.Minute, columns("calls", "bytes")},
			output{"slow" + name, slow, by, time.Minute, columns("calls", "max_ms")},
			output{"failed" + name, failed, by, time.Minute, columns("calls", "avg_ms")})
	}
	return reports
}

func userTotals(window time.Duration) []output {
	return []output{{"by_user", "", []field{fieldUser}, window, columns("calls", "bytes")}}
}

func join(fields []field, separator string) string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.String()
	}
	return strings.Join(names, separator)
}

func (w workload) windowed() bool {
	return slices.ContainsFunc(w.outputs, func(o output) bool { return o.window > 0 })
}

// weirJob is the job file. Its outputs go to the topics JOB.NAME.
func (w workload) weirJob(topic string) string {
	var job strings.Builder
	line := func(format string, args ...any) { job.WriteString(fmt.Sprintf(format, args...) + "\n") }
	line("name: ${JOB:-%s}\n\nsources:\n  calls:\n    topic: %s\n    format: %s", w.name, topic, w.data.format)
	if w.windowed() {
		line("    time: ts\n    lateness: 5s\n    fields:\n      ts: {type: time, layout: unix_ms}")
	} else {
		line("    fields:\n      ts: int")
	}
	for f := fieldService; f < fieldTrace; f++ {
		line("      %s: %s", f, map[bool]string{true: "string", false: "int"}[f.isText()])
	}
	if o := w.outputs[0]; o.isStream() {
		line("\nstreams:\n  %s:\n    from: calls\n    steps:\n      - filter: %s\n      - select: [%s]", o.name, o.where, join(o.by, ", "))
		return job.String()
	}
	line("\nreports:")
	for _, o := range w.outputs {
		line("  %s:\n    from: calls\n    by: [%s]", o.name, join(o.by, ", "))
		if o.where != "" {
			line("    where: %s", o.where)
		}
		if o.window > 0 {
			line("    window: %dm", o.window/time.Minute)
		}
		if w.live {
			line("    emit: updates")
		}
		line("    columns:")
		for _, c := range o.columns {
			line("      %s: %s", c.name, c.sql)
		}
	}
	return job.String()
}
