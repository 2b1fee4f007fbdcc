package main

import (
	"fmt"
	"slices"
	"strings"
)

// flinkReports writes a workload on the gateway's log as Flink SQL.
func (t *trial) flinkReports(inputs []string) (script string, settings []string) {
	const onePhase = "table.optimizer.agg-phase-strategy=ONE_PHASE"
	switch first := t.outputs[0]; {
	case t.live:
		return t.flinkSources(inputs) + t.flinkUpdates(), append([]string{"execution.checkpointing.interval=1s", "table.exec.state.ttl=10min"}, miniBatches...)
	case first.countsUsers():
		settings = []string{onePhase} // a little faster, as users hardly repeat
	case !t.windowed() && !first.isStream():
		// Mini-batches were a little faster than none. Keys hardly repeat, so a first phase would only add work.
		settings = append([]string{onePhase}, miniBatches...)
	}
	return t.flinkSources(inputs) + t.flinkInsert(), settings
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
		return t.flinkLog("gateway", inputs[0], fieldTS, fieldService, fieldUser, fieldTrace) +
			t.flinkLog("replies", inputs[1], fieldTS, fieldTrace, fieldStatus)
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
	return t.flinkLog("gateway", inputs[0], fields...)
}

func (t *trial) flinkLog(table, topic string, fields ...field) string {
	format := map[string]string{"json": "json", "csv": "plain-csv"}[t.data.format]
	var declared []string
	for _, f := range fields {
		declared = append(declared, f.flinkColumn())
	}
	if !t.live && (t.windowed() || t.joins()) {
		declared = append(declared, "event_time AS TO_TIMESTAMP_LTZ(ts, 3)",
			fmt.Sprintf("WATERMARK FOR event_time AS event_time - INTERVAL '%.0f' SECOND", t.lateness().Seconds()))
	}
	return t.flinkSource(table, strings.Join(declared, ", "), topic, format)
}

// flinkUpdates groups by minute, since Flink's windows give no row before they close.
func (t *trial) flinkUpdates() (script string) {
	inserts := "EXECUTE STATEMENT SET BEGIN "
	for i, o := range t.outputs {
		groups := "`" + join(o.by, "`, `") + "`"
		declared, selected := []string{"`minute` BIGINT"}, []string{"ts / 60000", groups}
		for _, f := range o.by {
			declared = append(declared, f.flinkColumn())
		}
		for _, c := range o.columns {
			declaration, value := c.flink()
			declared, selected = append(declared, declaration), append(selected, value)
		}
		script += fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (`minute`, %s) NOT ENFORCED) WITH (%s);\n",
			o.name, strings.Join(declared, ", "), groups, t.flinkSink(t.outputTopics()[i], true))
		o.window = 0
		inserts += fmt.Sprintf("INSERT INTO %s SELECT %s%s, ts / 60000; ", o.name, strings.Join(selected, ", "), o.flinkClauses())
	}
	return script + inserts + "END;\n"
}

func (c column) flink() (declaration, value string) {
	if c.name == "avg_ms" {
		return "avg_ms DOUBLE", "avg(CAST(ms AS DOUBLE))" // Flink's average of integers is an integer
	}
	return "`" + c.name + "` BIGINT", flinkQuoted(c.sql)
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
			} else {
				add(c.flink())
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
	changes := t.outputs[0].window == 0 && !t.outputs[0].isStream()
	if changes {
		declared = append(declared, "PRIMARY KEY (`"+join(t.outputs[0].by, "`, `")+"`) NOT ENFORCED")
	}
	return fmt.Sprintf("CREATE TABLE results (%s) WITH (%s);\nINSERT INTO results\n%s;\n",
		strings.Join(declared, ", "), t.flinkSink(strings.Join(t.outputTopics(), ";"), changes), strings.Join(queries, "\nUNION ALL "))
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
