// Package gauges serves the current rows of nodes to Prometheus. Every instance reads all of their topics, so any can answer.
package gauges

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/internal/connect/send"
	"github.com/weir/weir/internal/lang/plan"
)

const (
	// maxRows of a node are served. A node with more is left out, since a sum over some of its rows would be wrong.
	maxRows = 50_000
	// A window's rows come from several shards, each in a commit of its own. It is shown once none has come for this long.
	settleTime = 1500 * time.Millisecond
	// staleAfter this long without reaching the end of its topic, a node is left out.
	staleAfter = time.Minute
)

// An Exporter has the gauges of a job.
type Exporter struct {
	nodes     map[*plan.Output]*node
	windowEnd *prometheus.Desc
}

// A node is the gauges of one output.
type node struct {
	labels  []int // columns
	numbers []int // columns; -1 is the 1 of an alert that fires
	descs   []*prometheus.Desc

	mu      sync.Mutex
	current *reader // nil until one has caught up
}

// New names the gauges of the nodes that are sent to Prometheus.
func New(job *plan.Job) *Exporter {
	e := &Exporter{nodes: map[*plan.Output]*node{}}
	const windowEnd = "weir_shown_window_end_timestamp_seconds"
	e.windowEnd = prometheus.NewDesc(windowEnd, "The end of the window that a node's gauges show, as Unix time.", []string{"job_name", "job_node"}, nil)
	metrics := send.Names{windowEnd: true}
	for _, out := range job.Outputs {
		if !slices.ContainsFunc(out.Targets(), func(t *plan.Target) bool { return t.Kind == plan.Prometheus }) {
			continue
		}
		n, s, taken := &node{}, out.Sending, send.Names{}
		var labels []string
		for _, i := range s.Key {
			if !slices.Contains(s.Bounds, i) {
				n.labels, labels = append(n.labels, i), append(labels, taken.Take(s.Columns[i].Name))
			}
		}
		add := func(column int, name, help string) {
			n.numbers = append(n.numbers, column)
			n.descs = append(n.descs, prometheus.NewDesc(metrics.Take(job.Name+"_"+out.Node+"_"+name), help, labels, nil))
		}
		for i, column := range s.Columns {
			if column.Type.IsNumber() && !slices.Contains(s.Key, i) {
				add(i, column.Name, fmt.Sprintf("The column %s of %s.", column.Name, out.Node))
			}
		}
		if s.State >= 0 {
			add(-1, "firing", fmt.Sprintf("1 for each group in which %s fires.", out.Node))
		}
		e.nodes[out] = n
	}
	return e
}

// Handler serves the gauges in Prometheus's formats.
func (e *Exporter) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(e)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// Describe says nothing, which lets series come and go.
func (*Exporter) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (e *Exporter) Collect(out chan<- prometheus.Metric) {
	for _, n := range e.nodes {
		r, end, rows := n.shown()
		for _, row := range rows {
			for i, value := range row.values {
				if !math.IsNaN(value) {
					out <- prometheus.MustNewConstMetric(n.descs[i], prometheus.GaugeValue, value, row.labels...)
				}
			}
		}
		if !end.IsZero() {
			out <- prometheus.MustNewConstMetric(e.windowEnd, prometheus.GaugeValue, float64(end.UnixMilli())/1000, r.JobName(), r.Output.Node)
		}
	}
}

// shown returns the rows of the newest window that is whole.
func (n *node) shown() (_ *reader, end time.Time, rows []series) {
	n.mu.Lock()
	defer n.mu.Unlock()
	r := n.current
	if r == nil || time.Since(r.caughtUp) > staleAfter || r.showing == nil {
		return nil, end, nil
	}
	return r, r.showing.end, slices.Collect(maps.Values(r.showing.rows))
}
