package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

type jobFile struct{ strings.Builder }

func (j *jobFile) line(format string, args ...any) {
	j.WriteString(fmt.Sprintf(format, args...) + "\n")
}

// writeJob writes the job file, and beside it the files that it may name.
func (w workload) writeJob(path string, topics []string) error {
	return errors.Join(
		os.WriteFile(path, []byte(w.weirJob(topics)), 0o644),
		os.WriteFile(filepath.Join(filepath.Dir(path), sideFile), []byte(sideTable()), 0o644),
		os.WriteFile(filepath.Join(filepath.Dir(path), avroSchemaFile), []byte(avroSchema()), 0o644))
}

// weirJob is the job file, over a topic for each input. Its outputs go to the topics JOB.NAME.
func (w workload) weirJob(topics []string) string {
	var job jobFile
	job.line("name: ${JOB:-%s}\n", w.name)
	if w.text != "" {
		return job.String() + w.text
	}
	if w.view != nil {
		return job.String() + w.view.weirJob(topics)
	}
	job.line("sources:")
	var fields []field
	for f := fieldService; f < fieldCount; f++ {
		fields = append(fields, f)
	}
	job.source(w, "calls", topics[0], fields)
	if w.joins() {
		job.source(w, "replies", topics[1], []field{fieldTrace, fieldStatus})
	}
	if o := w.outputs[0]; o.isStream() {
		job.stream(o)
		return job.String()
	}
	if w.asViews {
		job.line("\nviews:")
		for _, o := range w.outputs {
			job.view(o)
		}
		return job.String()
	}
	job.line("\nreports:")
	for _, o := range w.outputs {
		job.report(o, w.live)
	}
	return job.String()
}

func (j *jobFile) source(w workload, name, topic string, fields []field) {
	j.line("  %s:\n    topic: %s\n    format: %s", name, topic, w.data.format)
	switch {
	case w.data.format == "avro":
		j.line("    schema: %s\n    framing: registry", avroSchemaFile)
		j.line("    time: ts\n    lateness: %s\n    fields:\n      ts: time", w.lateness())
	case w.windowed() || w.joins():
		j.line("    time: ts\n    lateness: %s\n    fields:\n      ts: {type: time, layout: unix_ms}", w.lateness())
	default:
		j.line("    fields:\n      ts: int")
	}
	for _, f := range fields {
		j.line("      %s: %s", f, map[bool]string{true: "string", false: "int"}[f.isText()])
	}
}

func (j *jobFile) stream(o output) {
	j.line("\nstreams:\n  %s:\n    from: calls\n    steps:", o.name)
	if o.within > 0 {
		j.line("      - join: {with: replies, by: [trace], within: %s}", o.within)
	}
	if o.where != "" {
		j.line("      - filter: %s", o.where)
	}
	j.line("      - select: [%s]", join(o.by, ", "))
}

// view writes a report that has tumbling windows as SQL.
func (j *jobFile) view(o output) {
	groups := "window_start, window_end, " + join(o.by, ", ")
	selected := []string{groups}
	for _, c := range o.columns {
		selected = append(selected, c.sql+" as "+c.name)
	}
	j.line("  %s: |\n    select %s", o.name, strings.Join(selected, ", "))
	j.line("    from tumble(calls, ts, interval '%d minute')", o.window/time.Minute)
	if o.where != "" {
		j.line("    where %s", o.where)
	}
	j.line("    group by %s", groups)
}

func (j *jobFile) report(o output, updates bool) {
	j.line("  %s:\n    from: calls\n    by: [%s]", o.name, join(o.by, ", "))
	if o.where != "" {
		j.line("    where: %s", o.where)
	}
	if o.every > 0 {
		j.line("    window: {size: %dm, every: %dm}", o.window/time.Minute, o.every/time.Minute)
	} else if o.window > 0 {
		j.line("    window: %dm", o.window/time.Minute)
	}
	if o.top > 0 {
		j.line("    order: calls desc\n    limit: %d", o.top)
	}
	if updates {
		j.line("    emit: updates")
	}
	j.line("    columns:")
	for _, c := range o.columns {
		j.line("      %s: %s", c.name, c.sql)
	}
}
