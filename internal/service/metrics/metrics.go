// Package metrics counts a service's work for Prometheus. No label's values come from the data.
package metrics

import (
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/lang/plan"
)

// Prometheus gives targets the label "job", and on Kubernetes often "node". It would rename ours if they were the same.
const (
	jobLabel  = "job_name"
	nodeLabel = "job_node"
)

// Metrics is the engine's Observer.
type Metrics struct {
	registry *prometheus.Registry
	labelled prometheus.Registerer // adds the job's name
	*levels

	read, skipped, written, rejected *prometheus.CounterVec
	commits                          prometheus.Histogram
	aborts, rebalances, restored     prometheus.Counter
}

// New returns the metrics of a job whose topics and group have that prefix.
// Every counter exists from the start, so that rate() sees its first rise.
func New(job *plan.Job, prefix, version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	labelled := prometheus.WrapRegistererWith(prometheus.Labels{jobLabel: prefix + job.Name}, registry)
	factory := promauto.With(labelled)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		registry: registry, labelled: labelled, levels: newLevels(job),
		read:     counter("weir_records_read_total", "Source records whose reading was committed.", "source"),
		skipped:  counter("weir_records_skipped_total", "Blank lines and tombstones.", "source"),
		written:  counter("weir_rows_written_total", "Rows committed to output topics.", nodeLabel),
		rejected: counter("weir_records_rejected_total", "Records committed to the rejects topic.", nodeLabel, "reason"),
		commits: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "weir_commit_duration_seconds", Help: "Time taken by each successful commit.",
			Buckets: []float64{0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30},
		}),
		aborts:     counter("weir_commits_aborted_total", "Times that uncommitted work was dropped, to be done again.").WithLabelValues(),
		rebalances: counter("weir_rebalances_total", "Assignments received from the consumer group.").WithLabelValues(),
		restored:   counter("weir_restore_records_total", "Changelog records replayed into local state.").WithLabelValues(),
	}
	labelled.MustRegister(m.levels)
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "weir_info", Help: "Always 1, with the versions of Weir and of the job.",
		ConstLabels: prometheus.Labels{"version": version, "plan": fmt.Sprintf("%016x", job.Manifest().Plan)},
	}).Set(1)

	for _, source := range job.Sources {
		m.Read(source.Name, 0, 0)
	}
	for _, node := range job.Nodes {
		for _, reason := range record.Reasons() {
			m.Rejected(node.Name, reason, 0)
		}
	}
	for _, output := range job.Outputs {
		m.Wrote(output.Node, 0)
	}
	return m
}

// Handler serves the metrics in Prometheus's formats. Call it once.
func (m *Metrics) Handler(ready func() error) http.Handler {
	promauto.With(m.labelled).NewGaugeFunc(
		prometheus.GaugeOpts{Name: "weir_ready", Help: "1 while /readyz answers 200, else 0."},
		func() float64 { return oneIf(ready() == nil) })
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Registerer takes the metrics of what runs beside the engine.
func (m *Metrics) Registerer() prometheus.Registerer { return m.labelled }

// Read counts a source's committed records.
func (m *Metrics) Read(source string, records, skipped int64) {
	m.read.WithLabelValues(source).Add(float64(records))
	m.skipped.WithLabelValues(source).Add(float64(skipped))
}

// Wrote counts a node's committed rows.
func (m *Metrics) Wrote(node string, rows int64) { m.written.WithLabelValues(node).Add(float64(rows)) }

// Rejected counts a node's committed rejects.
func (m *Metrics) Rejected(node string, reason record.Reason, records int64) {
	m.rejected.WithLabelValues(node, string(reason)).Add(float64(records))
}

// Committed counts a commit.
func (m *Metrics) Committed(took time.Duration) { m.commits.Observe(took.Seconds()) }

// Aborted counts a loss of uncommitted work.
func (m *Metrics) Aborted() { m.aborts.Inc() }

// Rebalanced counts an assignment.
func (m *Metrics) Rebalanced() { m.rebalances.Inc() }

// Restored counts replayed changelog records.
func (m *Metrics) Restored(records int64) { m.restored.Add(float64(records)) }
