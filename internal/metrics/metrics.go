// Package metrics counts a service's work for Prometheus.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
)

// Metrics is the engine's Observer.
type Metrics struct {
	registry *prometheus.Registry

	read, skipped, written, rejected *prometheus.CounterVec
	lag, watermark                   *prometheus.GaugeVec
	commits                          prometheus.Histogram
	aborts, rebalances, restored     prometheus.Counter
	partitions, shards               prometheus.Gauge
}

// New returns a job's metrics. Every series exists from the start, so that rate() sees its first rise.
func New(job *plan.Job, version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		registry: registry,
		read:     counter("weir_records_read_total", "Source records whose reading was committed.", "source"),
		skipped:  counter("weir_records_skipped_total", "Blank lines and tombstones.", "source"),
		written:  counter("weir_rows_written_total", "Rows committed to output topics.", "node"),
		rejected: counter("weir_records_rejected_total", "Records committed to the rejects topic.", "node", "reason"),
		lag:      gauge("weir_source_lag_records", "Offsets not yet read in this instance's partitions.", "source"),
		watermark: gauge("weir_source_watermark_timestamp_seconds",
			"The lowest watermark of this instance's active partitions as Unix time, or 0 if there is none.", "source"),
		commits: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "weir_commit_duration_seconds", Help: "Time taken by each successful commit.",
			Buckets: prometheus.ExponentialBuckets(0.002, 2, 14),
		}),
		aborts:     counter("weir_commits_aborted_total", "Commits that failed, and whose work was done again.").WithLabelValues(),
		rebalances: counter("weir_rebalances_total", "Assignments received from the consumer group.").WithLabelValues(),
		restored:   counter("weir_records_restored_total", "Changelog records replayed into local state.").WithLabelValues(),
		partitions: gauge("weir_assigned_partitions", "Source partitions that this instance reads.").WithLabelValues(),
		shards:     gauge("weir_assigned_shards", "Shards whose state this instance holds.").WithLabelValues(),
	}
	gauge("weir_info", "Always 1, with Weir's version and the job's name.", "version", "job_name").
		WithLabelValues(version, job.Name).Set(1)

	for _, source := range job.Sources {
		m.Read(source.Name, 0, 0)
		m.Progress(source.Name, 0, time.Time{})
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

// Handler serves the metrics in Prometheus's formats.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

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

// Aborted counts a commit that failed.
func (m *Metrics) Aborted() { m.aborts.Inc() }

// Rebalanced records a new assignment.
func (m *Metrics) Rebalanced(sourcePartitions, shards int) {
	m.rebalances.Inc()
	m.partitions.Set(float64(sourcePartitions))
	m.shards.Set(float64(shards))
}

// Restored counts replayed changelog records.
func (m *Metrics) Restored(records int64) { m.restored.Add(float64(records)) }

// Progress records how far a source has been read.
func (m *Metrics) Progress(source string, lag int64, watermark time.Time) {
	m.lag.WithLabelValues(source).Set(float64(lag))
	var seconds float64
	if !watermark.IsZero() {
		seconds = float64(watermark.UnixMilli()) / 1000
	}
	m.watermark.WithLabelValues(source).Set(seconds)
}
