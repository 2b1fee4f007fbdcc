package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/dispatch"
	"github.com/weir/weir/internal/lang/plan"
)

// levels collects what is read off at each scrape, rather than counted as it happens.
type levels struct {
	meter    dispatch.Meter
	lateness map[string]time.Duration

	mu        sync.Mutex
	last      engine.Levels
	restoring map[int32]int64
}

func newLevels(job *plan.Job) *levels {
	l := &levels{lateness: map[string]time.Duration{}, restoring: map[int32]int64{}}
	for _, source := range job.Sources {
		l.lateness[source.Name] = source.Lateness
		l.last.Sources = append(l.last.Sources, engine.SourceLevels{Name: source.Name})
	}
	return l
}

// Meter is for the engine's workers.
func (l *levels) Meter() *dispatch.Meter { return &l.meter }

// Measured replaces the last levels.
func (l *levels) Measured(now engine.Levels) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = now
}

// Restoring records what is left of a shard's replay.
func (l *levels) Restoring(shard int32, left int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.restoring[shard] = left
}

func (l *levels) snapshot() (last engine.Levels, toRestore int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, left := range l.restoring {
		toRestore += left
	}
	return l.last, toRestore
}

// Describe says nothing, which lets series come and go.
func (*levels) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (l *levels) Collect(out chan<- prometheus.Metric) {
	last, toRestore := l.snapshot()
	gauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
	}
	gauge("weir_inactive", "1 while another version of the job does the work, else 0.", oneIf(last.Inactive))
	gauge("weir_standby", "The earlier name of weir_inactive.", oneIf(last.Inactive))
	var warm, lag float64
	for _, standby := range last.Standbys {
		warm, lag = warm+oneIf(standby.Warm), lag+float64(standby.Lag)
	}
	gauge("weir_standby_shards", "Shards of other instances that this one keeps a copy of.", float64(len(last.Standbys)))
	gauge("weir_standby_warm_shards", "Those of them that keep up with the changelog.", warm)
	gauge("weir_standby_lag_records", "Offsets of the changelog that those copies have yet to read.", lag)
	gauge("weir_shards", "Shards that the job has.", float64(last.Shards))
	gauge("weir_assigned_shards", "Shards that this instance works on.", float64(last.AssignedShards))
	gauge("weir_shuffle_queued_bytes", "Shuffle messages that wait for this instance's shards.", float64(last.InboxBytes))
	gauge("weir_state_disk_bytes", "Size of the state's files.", float64(last.DiskBytes))
	gauge("weir_state_unsaved_bytes", "Memory held by changes that are committed to Kafka and not yet saved to disk.", float64(last.UnsavedBytes))
	gauge("weir_restore_lag_records", "Offsets of the changelog that are left to replay.", float64(toRestore))
	gauge("weir_dispatcher_workers", "Workers in the pool.", float64(l.meter.Workers()))
	gauge("weir_dispatcher_busy_workers", "Workers that have a task.", float64(l.meter.Busy()))
	gauge("weir_dispatcher_queued_tasks", "Tasks that wait for a worker.", float64(l.meter.Queued()))
	out <- prometheus.MustNewConstMetric(
		prometheus.NewDesc("weir_dispatcher_busy_seconds_total", "Time spent on tasks, summed over the workers.", nil, nil),
		prometheus.CounterValue, l.meter.Worked().Seconds())
	for _, source := range last.Sources {
		l.collectSource(out, source)
	}
	for _, backfill := range last.Backfills {
		collectBackfill(out, backfill)
	}
}

func collectBackfill(out chan<- prometheus.Metric, b engine.Backfill) {
	gauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, []string{nodeLabel}, nil), prometheus.GaugeValue, value, b.Node)
	}
	gauge("weir_backfill_records", "Offsets of history that the node's backfill covers, in the whole job.", float64(b.Total))
	gauge("weir_backfill_remaining_records", "Offsets that the node's backfill has yet to read, in the whole job.", float64(b.Left))
	if b.TimeLeft >= 0 {
		gauge("weir_backfill_remaining_seconds", "The time until the node has caught up, at the pace of the last 30 s.", b.TimeLeft.Seconds())
	}
}

func (l *levels) collectSource(out chan<- prometheus.Metric, s engine.SourceLevels) {
	gauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, []string{"source"}, nil), prometheus.GaugeValue, value, s.Name)
	}
	gauge("weir_source_partitions", "Partitions of the source's topic.", float64(s.Partitions))
	gauge("weir_source_assigned_partitions", "Partitions that this instance reads.", float64(s.Assigned))
	gauge("weir_source_idle_partitions", "Partitions of this instance that are idle, and hold no window open.", float64(s.Idle))
	gauge("weir_source_lag_records", "Offsets not yet read in this instance's partitions.", float64(s.Lag))
	gauge("weir_source_lateness_seconds", "The source's lateness, by which its watermark trails its newest record.", l.lateness[s.Name].Seconds())
	// A zero in its place would read as a delay of decades.
	if !s.Watermark.IsZero() {
		gauge("weir_source_watermark_timestamp_seconds", "The lowest watermark of this instance's partitions that are not idle, as Unix time.",
			float64(s.Watermark.UnixMilli())/1000)
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
