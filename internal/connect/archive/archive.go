// Package archive copies the rows of written nodes into files, each row exactly once.
//
// It is a destination of package relay. For each run of offsets it
//
//  1. commits an intent, the run's bounds and layout, as the metadata of the group's offset;
//  2. notes the intent in the store;
//  3. writes the run's files, which are named after its first offset;
//  4. notes that the run is done, and commits its end.
//
// The group fences step 1, so a run's bounds are decided once. Whoever takes over after that, or wakes up
// late, can only write the same files again. The note outlives the group's offsets, which Kafka forgets.
package archive

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// A run is held in memory. These bound its size as JSON.
const leastRunBytes, mostRunBytes = 4 << 20, 128 << 20

// Options say how the topics and the stores are reached.
type Options struct {
	relay.Options
	Memory int64 // of the whole process
	S3     S3Options
}

func runBytes(memory int64, archives int) int {
	return int(min(max(memory/32/int64(archives), leastRunBytes), mostRunBytes))
}

// An archiver keeps one node's archive.
type archiver struct {
	out      *plan.Output
	place    string
	store    store
	runBytes int
	rows     prometheus.Counter
}

// Routes returns a route for the archive of each output.
func Routes(job string, outputs []*plan.Output, o Options) (routes []relay.Route, _ error) {
	metrics := promauto.With(o.Metrics)
	counter := func(name, help string) *prometheus.CounterVec {
		return metrics.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"node"})
	}
	rows := counter("weir_archive_rows_total", "Rows written to archives.")
	failures := counter("weir_archive_failures_total", "Attempts that failed, and are made again.")
	lost := counter("weir_archive_lost_offsets_total", "Offsets that retention deleted before they were archived, and that --skip-lost passed over.")
	lag := metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "weir_archive_lag_records", Help: "Offsets not yet archived in this instance's partitions.",
	}, []string{"node"})

	for _, out := range outputs {
		store, err := openStore(out, o.S3)
		if err != nil {
			return nil, fmt.Errorf("the archive of %s: %w", out.Node, err)
		}
		routes = append(routes, relay.Route{
			Destination: &archiver{
				out: out, store: store, runBytes: runBytes(o.Memory, len(outputs)),
				place: fmt.Sprintf("%016x", plan.Fingerprint(out.Archive.To)), rows: rows.WithLabelValues(out.Node),
			},
			Name: "the archive of " + out.Node, Topic: o.Prefix + out.Topic, Group: o.Prefix + job + "." + out.Node + ".archive",
			Sharing: relay.ByPartition, Every: out.Archive.Every, LossStopsJob: true,
			Failures: failures.WithLabelValues(out.Node), Lost: lost.WithLabelValues(out.Node), Lag: lag.WithLabelValues(out.Node),
		})
	}
	return routes, nil
}

// Owns implements relay.Destination.
func (a *archiver) Owns(offset kafka.Offset, topic kafka.Topic) bool {
	last, ok, _ := decodeIntent([]byte(offset.Metadata), 0)
	return ok && last.Topic == relay.TopicID(topic) && last.Place == a.place
}

// Failed implements relay.Destination. The group's offsets hold intents, and nothing else.
func (*archiver) Failed(context.Context, *relay.Term, error) {}
