package send_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/connect/send"
	"github.com/weir/weir/internal/connect/send/alertmanager"
	"github.com/weir/weir/internal/connect/send/gauges"
	"github.com/weir/weir/internal/connect/send/postgres"
	"github.com/weir/weir/internal/connect/send/slack"
	"github.com/weir/weir/internal/connect/send/webhook"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/topology"
)

const source = `
name: shop
sources:
  sales: {fields: {ts: time, shop: string, item: string, n: int, price: decimal(2)}, time: ts}
`

// A rig runs the senders of a job's node "out", and writes that node's topic itself.
type rig struct {
	*testing.T
	ctx     context.Context
	job     *plan.Job
	out     *plan.Output
	options send.Options
	cluster *kafka.Cluster
	client  *kgo.Client
	log     lockedText

	backfilling atomic.Bool
}

type lockedText struct {
	sync.Mutex
	text []byte
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

func (l *lockedText) String() string {
	l.Lock()
	defer l.Unlock()
	return string(l.text)
}

// newRig takes the job's nodes, and the value of ${URL}.
func newRig(t *testing.T, nodes, url string) *rig {
	return newRigOn(t, kafkatest.Brokers(t), kafkatest.Prefix(t), nodes, url)
}

func newRigOn(t *testing.T, brokers []string, prefix, nodes, url string) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx}
	r.options = send.Options{
		Options: relay.Options{
			Conn: []kgo.Opt{kgo.SeedBrokers(brokers...)}, Prefix: prefix,
			SessionTimeout: 6 * time.Second, Logger: slog.New(slog.NewTextHandler(&r.log, nil)),
		},
		Backfilling: func(string) bool { return r.backfilling.Load() },
		Rejected:    func(string, record.Reason, int64) {},
		RejectRecord: func(reject record.Reject, _ int) ([]byte, []byte, []kgo.RecordHeader) {
			return nil, fmt.Appendf(nil, "%s %s %.40s", reject.Reason, reject.Error, reject.Value), nil
		},
	}
	var err error
	r.cluster, err = kafka.Connect(ctx, r.options.Conn, r.options.Logger)
	r.must(err)
	t.Cleanup(r.cluster.Close)
	r.edit(nodes, url)
	_, err = r.cluster.EnsureTopic(ctx, r.options.Prefix+"shop.rejects", kafka.Rejects, 1)
	r.must(err)
	r.createTopic()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.log.String())
		}
	})
	return r
}

func (r *rig) edit(nodes, url string) {
	r.Helper()
	var err error
	r.job, err = topology.Parse("job.yaml", []byte(source+nodes), func(name string) (string, bool) {
		return map[string]string{"URL": url, "TOKEN": "t0ps3cr3t-token\n"}[name], true
	})
	r.must(err)
	r.out = r.job.Outputs[slices.IndexFunc(r.job.Outputs, func(out *plan.Output) bool { return out.Node == "out" })]
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) topic() string { return r.options.Prefix + r.out.Topic }

func (r *rig) createTopic() {
	_, err := r.cluster.EnsureOutput(r.ctx, r.topic(), r.out.Updates, r.out.Window, 2)
	r.must(err)
	r.client, err = kgo.NewClient(append(slices.Clip(r.options.Conn), kgo.DefaultProduceTopic(r.topic()), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	r.must(err)
	r.Cleanup(r.client.Close)
}

func (r *rig) recreateTopic() {
	r.must(r.cluster.DeleteJob(r.ctx, r.options.Prefix+"none", r.topic()))
	r.createTopic()
}

// write takes records as "KEY => VALUE". Either may be missing, and marks such as "final" may come first.
func (r *rig) write(rows ...string) {
	r.Helper()
	records := make([]*kgo.Record, len(rows))
	for i, row := range rows {
		rec := &kgo.Record{}
		for _, mark := range []string{"final", "backfill"} {
			if rest, marked := strings.CutPrefix(row, mark+" "); marked {
				row, rec.Headers = rest, append(rec.Headers, kgo.RecordHeader{Key: "weir-" + mark, Value: []byte("true")})
			}
		}
		if key, value, keyed := strings.Cut(row, " =>"); keyed {
			row, rec.Key, rec.Partition = strings.TrimSpace(value), []byte(key), int32(crc32.ChecksumIEEE([]byte(key))%2)
		}
		if records[i] = rec; row != "" {
			rec.Value = []byte(row)
		}
	}
	r.must(r.client.ProduceSync(r.ctx, records...).FirstErr())
}

// expire deletes all that the topic holds.
func (r *rig) expire() {
	ends, err := r.cluster.StableOffsets(r.ctx, r.topic())
	r.must(err)
	r.must(r.cluster.Trim(r.ctx, ends))
}

// An instance is the senders of one process.
type instance struct {
	*relay.Relays
	metrics *prometheus.Registry
	gauges  http.Handler
}

func (r *rig) start() instance {
	o, exporter, metrics := r.options, gauges.New(r.job), prometheus.NewRegistry()
	o.Metrics = metrics
	o.Openers = map[plan.TargetKind]send.Opener{
		plan.Webhook: webhook.Open, plan.Slack: slack.Open, plan.Alertmanager: alertmanager.Open, plan.Postgres: postgres.Open, plan.Prometheus: exporter.Open,
	}
	in := instance{relay.Start(send.Routes(r.job, o), o.Options), metrics, exporter.Handler()}
	r.Cleanup(in.Close)
	return in
}

func (in instance) metric(name string) (sum float64) {
	families, _ := in.metrics.Gather() // without them, the sum is wrong
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == name {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return sum
}

// drain sends all that the topic holds, on an instance of its own.
func (r *rig) drain() {
	r.Helper()
	in := r.start()
	r.must(in.Finish(r.ctx))
	in.Close()
}

// await waits for some lines, and equal expects them now.
func (r *rig) await(got func() []string, want ...string) {
	r.Helper()
	for !slices.Equal(got(), want) && r.ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
	r.equal(got(), want...)
}

func (r *rig) equal(got []string, want ...string) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.Fatalf("got\n%.3000s\nwant\n%.3000s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for ; !holds(); time.Sleep(20 * time.Millisecond) {
		if r.ctx.Err() != nil {
			r.Fatal("waited in vain for " + what)
		}
	}
}

// awaitError waits until the first target's group tells of an error with that text, and returns all of it.
func (r *rig) awaitError(part string) (text string) {
	r.Helper()
	r.until("the error "+part, func() bool {
		text = r.lastError()
		return strings.Contains(text, part)
	})
	return text
}

func (r *rig) lastError() string {
	r.Helper()
	offsets, err := r.cluster.LastCommitted(r.ctx, r.options.Prefix+r.out.Targets()[0].Group(r.job, r.out))
	r.must(err)
	return send.ProgressAt(offsets[kafka.Partition{Topic: r.topic()}]).Error
}

func (r *rig) rejects() (rejects []string) {
	p := kafka.Partition{Topic: r.options.Prefix + "shop.rejects"}
	end, err := r.cluster.Stable(r.ctx, p)
	r.must(err)
	r.must(fetch.Replay(r.ctx, r.cluster, p, 0, end, func(b *record.Batch) error {
		for _, value := range b.Values {
			rejects = append(rejects, string(value))
		}
		return nil
	}))
	return rejects
}

// A receiver is an HTTP server that notes its requests.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	requests []request
}

type request struct {
	*http.Request
	body   string
	at     time.Time
	status int
}

// newReceiver answers 200 if answer is nil.
func newReceiver(t *testing.T, answer func(http.Header, request) (status int, body string)) *receiver {
	s := &receiver{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body) // the test compares it
		got, said := request{in, string(body), time.Now(), http.StatusOK}, "ok"
		s.mu.Lock()
		if answer != nil {
			got.status, said = answer(w.Header(), got)
		}
		s.requests = append(s.requests, got)
		s.mu.Unlock()
		w.WriteHeader(got.status)
		_, _ = io.WriteString(w, said)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *receiver) all() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// taken returns the bodies that it answered with success.
func (s *receiver) taken() (bodies []string) {
	for _, r := range s.all() {
		if r.status == http.StatusOK {
			bodies = append(bodies, r.body)
		}
	}
	return bodies
}

func (s *receiver) sorted() []string { return slices.Sorted(slices.Values(s.taken())) }

// alertNodes are a report and an alert on it, whose send is to follow.
const alertNodes = `
reports:
  minutes: {from: sales, by: [shop], window: 1m, columns: {sold: sum(n)}}
alerts:
  out:
    from: minutes
    when: sold > 5
    send: `

func alertRow(shop, state string, sold int) string {
	return fmt.Sprintf(`{"shop":%s} => {"window_start":"2025-03-01T09:00:00Z","window_end":"2025-03-01T09:01:00Z","shop":%[1]s,"sold":%d,"alert_state":%q}`, shop, sold, state)
}

const totalsNodes = `
reports:
  out:
    from: sales
    by: [shop]
    columns: {sold: sum(n)}
    send: `

func total(shop string, sold int) string {
	return fmt.Sprintf(`{"shop":%s} => {"shop":%[1]s,"sold":%d}`, shop, sold)
}

func gone(shop string) string { return `{"shop":` + shop + `} =>` }

const streamNodes = `
streams:
  out:
    from: sales
    steps: [{select: [item, n]}]
    send: `
