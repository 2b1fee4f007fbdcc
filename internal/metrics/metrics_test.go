package metrics

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/kafkatest"
	"github.com/weir/weir/internal/plan"
)

func newMetrics() *Metrics {
	return New(&plan.Job{
		Name: "api", Sources: []*plan.Source{{Name: "calls"}},
		Nodes: []plan.Node{{Name: "calls"}, {Name: "totals"}}, Outputs: []*plan.Output{{Node: "totals"}},
	}, "v1")
}

func TestSeriesExistFromTheStartAndAreInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	m := newMetrics()
	families, err := m.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	ours := 0
	for _, family := range families {
		if name := family.GetName(); strings.HasPrefix(name, "weir_") {
			ours++
			if !strings.Contains(string(manual), "| `"+name+"` |") {
				t.Errorf("the manual lacks %s", name)
			}
		}
	}
	if listed := strings.Count(string(manual), "\n| `weir_") - 1; listed != ours { // less weir_kafka_*
		t.Errorf("the manual lists %d metrics, and %d exist", listed, ours)
	}
	if got := testutil.CollectAndCount(m.rejected); got != 10 {
		t.Errorf("%d series of rejects, want one for each node and reason", got)
	}
}

func TestProgress(t *testing.T) {
	m := newMetrics()
	if got := testutil.ToFloat64(m.watermark); got != 0 {
		t.Errorf("no watermark is shown as %v", got)
	}
	m.Progress("calls", 7, time.UnixMilli(1_500))
	if lag, watermark := testutil.ToFloat64(m.lag), testutil.ToFloat64(m.watermark); lag != 7 || watermark != 1.5 {
		t.Errorf("lag %v, watermark %v", lag, watermark)
	}
}

func TestClientsShareKafkaSeries(t *testing.T) {
	m := newMetrics()
	hooks, brokers := m.KafkaHooks(), kgo.SeedBrokers(kafkatest.Brokers(t)...)
	for range 2 {
		client, err := kgo.NewClient(hooks, brokers)
		if err != nil {
			t.Fatal(err)
		}
		if err := client.Ping(t.Context()); err != nil {
			t.Error(err)
		}
		client.Close()
	}
	if n, err := testutil.GatherAndCount(m.registry, "weir_kafka_read_bytes_total"); err != nil || n == 0 {
		t.Errorf("%d series outlive their clients, error %v", n, err)
	}
	if problems, err := testutil.GatherAndLint(m.registry); err != nil || len(problems) > 0 {
		t.Errorf("names break Prometheus's conventions: %v, %v", problems, err)
	}
}
