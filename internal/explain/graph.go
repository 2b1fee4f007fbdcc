// Package explain describes a job's plan, and a change to it, for people.
package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/plan"
)

// A node is a source, stream or report, in words.
type node struct {
	kind, name string
	reads      string   // a source's topic
	work       []string // what it does, in order
	shuffle    string   // what it sends through the shuffle
	writes     string   // its topic
	readers    []*node
}

// graph returns the sources, with all that reads them.
func graph(job *plan.Job, prefix string) []*node {
	sources, streams := make([]*node, len(job.Sources)), make([]*node, len(job.Streams))
	attach := func(n *node, in plan.Input, out *plan.Output) {
		parent := sources[in.Source.Index]
		if in.Stream != nil {
			parent = streams[in.Stream.Index]
		}
		parent.readers = append(parent.readers, n)
		if out != nil {
			n.writes = prefix + out.Topic
		}
	}
	for i, source := range job.Sources {
		sources[i] = sourceNode(source, prefix)
	}
	for i, stream := range job.Streams {
		streams[i] = streamNode(stream)
		attach(streams[i], stream.Input, stream.Output)
	}
	for _, report := range job.Reports {
		attach(reportNode(report), report.Input, report.Output)
	}
	return sources
}

func sourceNode(s *plan.Source, prefix string) *node {
	var used []string
	for _, field := range s.Format.Fields {
		if field.Used {
			used = append(used, field.Name)
		}
	}
	eventTime := "the record's timestamp"
	if s.Format.TimeField >= 0 {
		eventTime = s.Format.Fields[s.Format.TimeField].Name
	}
	return &node{kind: "source", name: s.Name, reads: prefix + s.Topic, work: []string{
		fmt.Sprintf("decodes %s: %s", s.Format.Kind, list(used, "no fields")),
		fmt.Sprintf("event time: %s, lateness %s", eventTime, duration(s.Lateness)),
	}}
}

func streamNode(s *plan.Stream) *node {
	n := &node{kind: "stream", name: s.Name}
	for _, step := range s.Steps {
		if step.Name == "" {
			n.work = append(n.work, "filter "+step.Expr.Text())
		} else {
			n.work = append(n.work, "set "+step.Name+" = "+step.Expr.Text())
		}
	}
	if s.Key != nil {
		n.work = append(n.work, "key "+s.Key.Text())
	}
	return n
}

func reportNode(r *plan.Report) *node {
	n := &node{kind: "report", name: r.Name}
	if r.Where != nil {
		n.work = append(n.work, "where "+r.Where.Text())
	}
	var keys, aggregates []string
	switch r.Window.Unit {
	case plan.NoWindow:
	case plan.Nanoseconds:
		keys = append(keys, "window "+duration(time.Duration(r.Window.Length)))
	default:
		keys = append(keys, "window "+r.Window.String())
	}
	for _, by := range r.By {
		keys = append(keys, by.Name)
	}
	for _, aggregate := range r.Aggregates {
		aggregates = append(aggregates, aggregate.Text())
	}
	n.work = append(n.work, "folds "+list(aggregates, "no aggregates"))
	n.shuffle = "partials by " + list(keys, "one group")
	switch {
	case r.Window.Unit == plan.NoWindow:
		n.shuffle += ", into running totals"
	case r.Updates:
		n.shuffle += ", into updates and final rows"
	default:
		n.shuffle += ", into final rows"
	}
	if r.Having != nil {
		n.shuffle += " having " + r.Having.Text()
	}
	return n
}

func list(items []string, none string) string {
	if len(items) == 0 {
		return none
	}
	return strings.Join(items, ", ")
}

// duration writes 1m where Go writes 1m0s.
func duration(d time.Duration) string {
	switch {
	case d == 0 || d%time.Minute != 0:
		return d.String()
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dm", d/time.Minute)
}
