package main

import (
	"slices"
	"strings"
	"time"
)

// A workload is a job and its input. Every engine's job and the expected result are made from it.
type workload struct {
	name, title string
	data        dataset
	outputs     []output
	target      float64 // times the faster peer's rate
	asViews     bool    // its reports are written as SQL views
	text        string  // the job file below its name, if it is not made from outputs
	view        *view   // if it is not on the gateway's log
	live        bool    // windows emit updates too
}

// An output is a report or, without columns, a stream that keeps the fields in by.
type output struct {
	name    string
	where   filter
	by      []field
	window  time.Duration // zero for running totals and streams
	columns []column

	every  time.Duration // if the window hops
	top    int           // if only that many groups are kept, those with most calls
	within time.Duration // if a stream first joins calls with their replies
}

func (o output) isStream() bool { return len(o.columns) == 0 }

func (o output) countsUsers() bool { return slices.Contains(o.columns, columns("users")[0]) }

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

const gatewayRecords = 15_000_000

func workloads(scale float64) []workload {
	json := dataset{format: "json", records: scaled(gatewayRecords, scale)}
	csv, avro, short, longer, longest, keyed := json, json, json, json, json, json
	csv.format, avro.format = "csv", "avro"
	short.records, longer.records, longest.records = scaled(2_000_000, scale), scaled(22_500_000, scale), scaled(30_000_000, scale)
	keyed.records, keyed.users = scaled(8_800_000, scale), scaled(8_000_000, scale)
	tenth := output{name: "small_writes", where: smallWrites, by: []field{fieldTS, fieldService, fieldUser, fieldBytes, fieldMS}}
	paired := dataset{format: "json", records: scaled(3_000_000, scale)}
	topApps := output{name: "top_apps", by: []field{fieldApp}, window: 5 * time.Minute, every: time.Minute, top: 10, columns: columns("calls")}
	answered := output{name: "answered", by: []field{fieldService, fieldUser, fieldStatus}, within: 5 * time.Second}
	users := report("users", "", []field{fieldService}, "users")
	return append([]workload{
		{name: "a-json", title: "Four reports, JSON", data: json, outputs: gatewayReports(), target: 10},
		{name: "a-csv", title: "Four reports, CSV", data: csv, outputs: gatewayReports(), target: 5},
		{name: "a-avro", title: "Four reports, Avro", data: avro, outputs: gatewayReports()},
		{name: "a-views", title: "Four reports as SQL views, JSON", data: json, outputs: gatewayReports(), asViews: true},
		{name: "b", title: "Running totals by user", data: keyed, outputs: userTotals(0), target: 6},
		{name: "c", title: "Filter that keeps a tenth", data: longest, outputs: []output{tenth}, target: 3},
		{name: "d", title: "Forty reports, JSON", data: short, outputs: fortyReports()},
		{name: "top", title: "Hopping top ten", data: longer, outputs: []output{topApps}, target: 3},
		{name: "join", title: "Join of calls and replies", data: paired, outputs: []output{answered}, target: 6},
		{name: "distinct", title: "Exact distinct users", data: json, outputs: []output{users}, target: 3},
		shopWorkload(scale),
	}, nexmarkWorkloads(scale)...)
}

func scaled(n int, scale float64) int { return max(2*partitions, int(float64(n)*scale)) }

func columns(names ...string) (chosen []column) {
	sql := map[string]string{
		"calls": "count(*)", "bytes": "sum(bytes)", "avg_ms": "avg(ms)", "min_ms": "min(ms)", "max_ms": "max(ms)",
		"errors": "count(*) filter (where error <> 0)", "users": "count(distinct user)",
	}
	for _, name := range names {
		chosen = append(chosen, column{name, sql[name]})
	}
	return chosen
}

// report has windows of a minute.
func report(name string, where filter, by []field, columnNames ...string) output {
	return output{name: name, where: where, by: by, window: time.Minute, columns: columns(columnNames...)}
}

func gatewayReports() []output {
	return []output{
		report("by_service", "", []field{fieldService}, "calls", "bytes", "avg_ms", "min_ms", "max_ms", "errors"),
		report("by_app", "", []field{fieldApp}, "calls", "bytes", "errors"),
		report("by_error", failed, []field{fieldService, fieldError}, "calls"),
		report("by_release", "", []field{fieldRegion, fieldVersion}, "calls", "avg_ms"),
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
			report("all"+name, "", by, "calls", "bytes", "avg_ms", "errors"),
			report("writes"+name, writes, by, "calls", "bytes"),
			report("slow"+name, slow, by, "calls", "max_ms"),
			report("failed"+name, failed, by, "calls", "avg_ms"))
	}
	return reports
}

func userTotals(window time.Duration) []output {
	return []output{{name: "by_user", by: []field{fieldUser}, window: window, columns: columns("calls", "bytes")}}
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

func (w workload) joins() bool { return w.outputs[0].within > 0 }

// lateness covers the input's disorder, to which slow replies add five seconds.
func (w workload) lateness() time.Duration {
	if w.joins() {
		return 10 * time.Second
	}
	return 5 * time.Second
}

func (w workload) tables() (tables []table) {
	if w.view != nil {
		for _, s := range w.view.sources {
			tables = append(tables, s.table)
		}
		return tables
	}
	replies := w.data
	if replies.replies = true; w.joins() {
		return []table{w.data.table(), replies.table()}
	}
	return []table{w.data.table()}
}

// records counts all inputs.
func (w workload) records() (records int) {
	for _, t := range w.tables() {
		records += t.size
	}
	return records
}
