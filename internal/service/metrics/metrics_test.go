package metrics

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/topology"
)

func newMetrics(t *testing.T) *Metrics {
	t.Helper()
	job, err := topology.Parse("job", []byte(`
name: api
sources: {calls: {fields: {ms: int}, lateness: 5s}}
reports: {totals: {from: calls, columns: {calls: count(*)}}}
`), os.LookupEnv)
	if err != nil {
		t.Fatal(err)
	}
	return New(job, "test-", "v1")
}

func scrape(handler http.Handler) string {
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return reply.Body.String()
}

func TestManualListsExactlyTheMetricsAndTheirLabels(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	listed, quoted := map[string][]string{}, regexp.MustCompile(`\w+`)
	for _, row := range regexp.MustCompile("(?m)^\\| (`weir_[^|]*)\\|([^|]*)").FindAllStringSubmatch(string(manual), -1) {
		for _, name := range quoted.FindAllString(row[1], -1) {
			listed[name] = slices.Sorted(slices.Values(append(quoted.FindAllString(row[2], -1), jobLabel)))
		}
	}

	m := newMetrics(t)
	m.Handler(func() error { return nil })
	m.Measured(engine.Levels{Sources: []engine.SourceLevels{{Name: "calls", Watermark: time.Now()}}, Backfills: []engine.Backfill{{Node: "totals", TimeLeft: time.Second}}})
	hooks := m.brokerHooks()
	client, err := kgo.NewClient(kgo.SeedBrokers(kafkatest.Brokers(t)...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	hooks.OnNewClient(client)
	for _, err := range []error{nil, io.EOF} {
		hooks.OnBrokerConnect(kgo.BrokerMetadata{}, 0, nil, err)
		hooks.OnBrokerE2E(kgo.BrokerMetadata{}, 0, kgo.BrokerE2E{WriteErr: err})
		hooks.OnBrokerE2E(kgo.BrokerMetadata{}, 0, kgo.BrokerE2E{ReadErr: err})
	}
	hooks.OnBrokerDisconnect(kgo.BrokerMetadata{}, nil)

	families, err := m.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		if name := family.GetName(); strings.HasPrefix(name, "weir_") {
			var labels []string
			for _, label := range family.GetMetric()[0].GetLabel() {
				labels = append(labels, label.GetName())
			}
			if !slices.Equal(labels, listed[name]) {
				t.Errorf("%s has the labels %v, and in the manual %v", name, labels, listed[name])
			}
			delete(listed, name)
		}
	}
	if len(listed) > 0 {
		t.Errorf("the manual has metrics that do not exist: %v", listed)
	}
	if problems, err := testutil.GatherAndLint(m.registry); err != nil || len(problems) > 0 {
		t.Errorf("names break Prometheus's conventions: %v, %v", problems, err)
	}
}

func TestSeriesFollowTheService(t *testing.T) {
	m, unready := newMetrics(t), errors.New("starting")
	handler := m.Handler(func() error { return unready })
	expect := func(lines ...string) {
		t.Helper()
		text := scrape(handler)
		for _, line := range lines {
			if !strings.Contains(text, "\n"+line+"\n") {
				t.Errorf("no line %s", line)
			}
		}
	}
	expect(`weir_ready{job_name="test-api"} 0`,
		`weir_source_lateness_seconds{job_name="test-api",source="calls"} 5`,
		`weir_records_rejected_total{job_name="test-api",job_node="totals",reason="late"} 0`)

	unready = nil
	m.Measured(engine.Levels{Sources: []engine.SourceLevels{{Name: "calls", Lag: 7, Watermark: time.UnixMilli(1_500)}}})
	m.Restoring(0, 100)
	m.Restoring(1, 20)
	m.Restoring(0, 3)
	expect(`weir_ready{job_name="test-api"} 1`, `weir_restore_lag_records{job_name="test-api"} 23`,
		`weir_source_lag_records{job_name="test-api",source="calls"} 7`,
		`weir_source_watermark_timestamp_seconds{job_name="test-api",source="calls"} 1.5`)

	m.Measured(engine.Levels{Sources: []engine.SourceLevels{{Name: "calls"}}})
	if strings.Contains(scrape(handler), "weir_source_watermark_timestamp_seconds") {
		t.Error("a watermark outlives its partitions")
	}
}

func TestClientsShareKafkaSeries(t *testing.T) {
	m := newMetrics(t)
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
}
