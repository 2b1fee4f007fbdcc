package ingest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/embedded"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/topology"
)

const job = `
name: edge
sources:
  json: {ingest: true, fields: {a: int}}
  csv: {ingest: true, format: csv, fields: {a: int, b: string}}
  text: {ingest: true, format: text, listen: "127.0.0.1:0"}
  avro: {ingest: true, format: avro, fields: {a: int}}
  closed: {fields: {a: int}}
streams:
  cells: {from: csv}
`

type rig struct {
	*testing.T
	*Gateway
	cluster *kafka.Cluster
	read    map[string]int64
}

func newRig(t *testing.T, brokers []string, ackTimeout time.Duration) *rig {
	return newRigFor(t, Senders{}, brokers, ackTimeout)
}

func newRigFor(t *testing.T, senders Senders, brokers []string, ackTimeout time.Duration) *rig {
	plan, err := topology.Parse("job", []byte(job), nil)
	if err != nil {
		t.Fatal(err)
	}
	o := Options{
		Conn: []kgo.Opt{kgo.SeedBrokers(brokers...)}, Prefix: kafkatest.Prefix(t), AckTimeout: ackTimeout, Senders: senders,
		Logger: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
	}
	r := &rig{T: t, read: map[string]int64{}}
	r.cluster, err = kafka.Connect(t.Context(), o.Conn, o.Logger)
	r.must(err)
	t.Cleanup(r.cluster.Close)
	for _, source := range plan.Sources {
		_, err = r.cluster.EnsureTopic(t.Context(), o.Prefix+source.Topic, kafka.Input, 1)
		r.must(err)
	}
	r.Gateway, err = Open(plan, o)
	r.must(err)
	t.Cleanup(r.Close)
	<-r.connected
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) post(source, body, header string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	request.SetPathValue("source", source)
	if name, value, ok := strings.Cut(header, ": "); ok {
		request.Header.Set(name, value)
	}
	r.ServeHTTP(response, request)
	return response
}

// news returns what has come to a source's topic since the last call.
func (r *rig) news(source string) (values []string) {
	partition := kafka.Partition{Topic: r.Prefix + source}
	end, err := r.cluster.Stable(r.Context(), partition)
	r.must(err)
	r.must(fetch.Replay(r.Context(), r.cluster, partition, r.read[source], end, func(b *record.Batch) error {
		for _, value := range b.Values {
			values = append(values, string(value))
		}
		return nil
	}))
	r.read[source] = end
	return values
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text) // a buffer does not fail
	_ = w.Close()
	return out.String()
}

func TestBodies(t *testing.T) {
	r := newRig(t, kafkatest.Brokers(t), 0)
	const gz, one, two = "Content-Encoding: gzip", `{"a":1}`, `{"a":2}`
	var many []string
	for i := range 2*windowRecords + 5 {
		many = append(many, fmt.Sprint(i))
	}
	for _, c := range []struct {
		name, source, body, header string
		status                     int
		want                       []string
	}{
		{"one record", "json", one + "\n", "", 200, []string{one}},
		{"one record over lines", "json", "{\n \"a\": 1\n}", "", 200, []string{"{\n \"a\": 1\n}"}},
		{"lines", "json", one + "\r\n\r\n" + two, "", 200, []string{one, two}},
		{"an array", "json", "[" + one + ",\n " + two + "]", "", 200, []string{one, two}},
		{"an empty array", "json", "[]", "", 200, nil},
		{"a byte order mark", "json", "\uFEFF" + one, "", 200, []string{one}},
		{"gzip", "json", zipped(one + "\n" + two), gz, 200, []string{one, two}},
		{"a broken line is for the source to reject", "json", one + "\n{oops\n" + two, "", 200, []string{one, "{oops", two}},
		{"a row", "csv", "1,x\n", "", 200, []string{"1,x"}},
		{"a header in another order", "csv", "B,A\n\"x\ny\",1\nz,2\n", "", 200, []string{"1,\"x\ny\"", "2,z"}},
		{"more than a window", "text", strings.Join(many, "\n"), "", 200, many},
		{"a binary record is not cut", "avro", "\x00\n\x01\n", "", 200, []string{"\x00\n\x01\n"}},

		{"a source that does not ask", "closed", one, "", 404, nil},
		{"nothing", "json", "", "", 400, nil},
		{"an array cut short", "json", "[" + one + "," + two, "", 400, nil},
		{"gzip cut short", "json", zipped(one + "\n" + two)[:20], gz, 400, nil},
		{"not gzip", "json", one, gz, 400, nil},
		{"gzip unannounced", "text", zipped("line"), "", 415, nil},
		{"another encoding", "json", one, "Content-Encoding: br", 415, nil},
		{"a form", "json", one, "Content-Type: multipart/form-data; boundary=x", 415, nil},
		{"JSON for Avro", "avro", one, "Content-Type: application/json", 415, nil},
		{"a large body", "text", strings.Repeat("line\n", maxBodyBytes/4), "", 413, nil},
		{"a body that inflates", "text", zipped(strings.Repeat("line\n", maxBodyBytes/4)), gz, 413, nil},
	} {
		response := r.post(c.source, c.body, c.header)
		if accepted := fmt.Sprintf(`{"accepted":%d`, len(c.want)); response.Code != c.status || !strings.HasPrefix(response.Body.String(), accepted) {
			t.Errorf("%s: %d %s", c.name, response.Code, response.Body)
		}
		if got := r.news(c.source); !slices.Equal(got, c.want) {
			t.Errorf("%s: the topic got %.200q, want %.200q", c.name, fmt.Sprint(got), fmt.Sprint(c.want))
		}
	}
	if !r.queue.TryAcquire(leastQueueBytes) {
		t.Error("finished requests still hold a part of the queue")
	}
}

func TestRecordTooLargeForTheTopicRefusesItsWholeRequest(t *testing.T) {
	r := newRig(t, kafkatest.Brokers(t), 0)
	r.inlets["text"].maxValue = 5
	for _, body := range []string{"too long", "fine\ntoo long"} {
		if response := r.post("text", body, ""); response.Code != 413 || r.news("text") != nil {
			t.Errorf("%q: %d %s", body, response.Code, response.Body)
		}
	}
}

func TestOverload(t *testing.T) {
	r := newRig(t, kafkatest.Brokers(t), 0)
	r.must(r.queue.Acquire(t.Context(), leastQueueBytes-requestOverhead))
	response := r.post("text", strings.Repeat("line\n", 10_000), "")
	if response.Code != 429 || response.Header().Get("Retry-After") == "" || r.news("text") != nil {
		t.Errorf("%d %v %s", response.Code, response.Header(), response.Body)
	}
	r.queue.Release(leastQueueBytes - requestOverhead)
	if response := r.post("text", strings.Repeat(strings.Repeat("x", 1023)+"\n", maxBodyBytes/1024), ""); response.Code != 200 {
		t.Errorf("the largest body does not fit an empty queue: %d %s", response.Code, response.Body)
	}
}

func TestNoSuccessWithoutKafka(t *testing.T) {
	broker, err := embedded.Start(0)
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t, []string{broker.Addr()}, time.Second)
	broker.Close()
	if response := r.post("text", "line", ""); response.Code != 503 || response.Header().Get("Retry-After") == "" {
		t.Errorf("%d %s", response.Code, response.Body)
	}
}

// sendLines writes to the listener, and waits until Weir has closed the connection.
func (r *rig) sendLines(parts ...string) {
	conn, err := net.Dial("tcp", r.Listening("text").String())
	r.must(err)
	defer func() { _ = conn.Close() }()
	for _, part := range parts {
		_, _ = io.WriteString(conn, part) // Weir may have hung up
	}
	_ = conn.(*net.TCPConn).CloseWrite()
	_, _ = io.ReadAll(conn)
}

func TestLines(t *testing.T) {
	r := newRig(t, kafkatest.Brokers(t), 0)
	long := strings.Repeat("x", maxLineBytes)
	r.sendLines("\uFEFFone\r\ntw", "o\n\n", long+"\r\n", long+long+"\n", "GET / HTTP/1.1\nlast")
	if got, want := r.news("text"), []string{"one", "two", long, "GET / HTTP/1.1", "last"}; !slices.Equal(got, want) {
		t.Errorf("got %.20q, want %.20q", got, want)
	}
	if dropped := testutil.ToFloat64(r.refused.WithLabelValues("text", string(tooLarge))); dropped != 1 {
		t.Errorf("%v lines counted as too large", dropped)
	}
	for _, path := range []string{"/", "/" + long + long} {
		r.sendLines("POST " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\nfrom a web page\n")
		if got := r.news("text"); got != nil {
			t.Errorf("an HTTP request gave %.20q", got)
		}
	}
}

func TestCloseProducesTheLinesThatHaveArrived(t *testing.T) {
	r := newRig(t, kafkatest.Brokers(t), 0)
	conn, err := net.Dial("tcp", r.Listening("text").String())
	r.must(err)
	defer func() { _ = conn.Close() }()
	_, err = io.WriteString(conn, "one\ntwo\nhal")
	r.must(err)
	r.Close()
	if got := r.news("text"); !slices.Equal(got, []string{"one", "two"}) {
		t.Errorf("got %q", got)
	}
}
