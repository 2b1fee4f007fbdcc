package ingest

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/topology"
)

func TestWaitsForATopicThatItMayNotCreate(t *testing.T) {
	t.Parallel()
	r, fake := &rig{T: t}, kfake.MustCluster(kfake.NumBrokers(1))
	t.Cleanup(fake.Close)
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	plan, err := topology.Parse("job", []byte("{name: edge, sources: {clicks: {ingest: true, fields: {a: int}}}, streams: {all: {from: clicks}}}"), nil)
	r.must(err)
	r.Gateway, err = Open(plan, Options{
		Conn: []kgo.Opt{kgo.SeedBrokers(fake.ListenAddrs()...)}, Logger: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
	})
	r.must(err)
	t.Cleanup(r.Close)
	for r.failure.Load() == nil {
		time.Sleep(time.Millisecond)
	}
	if got := r.post("clicks", `{"a":1}`, ""); got.Code != http.StatusServiceUnavailable || !strings.Contains(got.Body.String(), "creating topic clicks") {
		t.Errorf("before the topic exists: %d %s", got.Code, got.Body)
	}

	r.must(fake.CreateTopic("clicks", 1, nil))
	<-r.connected
	if got := r.post("clicks", `{"a":1}`, ""); got.Code/100 != 2 || fake.PartitionInfo("clicks", 0).HighWatermark != 1 {
		t.Errorf("once it exists: %d %s", got.Code, got.Body)
	}
}
